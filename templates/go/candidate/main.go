// The candidate: an insertion sort, which is easy to beat.
package main

import (
	"encoding/json"
	"log"
	"os"
)

func sort(numbers []int) {
	for end := range numbers {
		for place := end; place > 0 && numbers[place-1] > numbers[place]; place-- {
			numbers[place-1], numbers[place] = numbers[place], numbers[place-1]
		}
	}
}

// A call brings its arguments on stdin, as in [[3,1,2]], and takes its answer from stdout.
func main() {
	var arguments [1][]int
	if err := json.NewDecoder(os.Stdin).Decode(&arguments); err != nil {
		log.Fatal(err)
	}
	sort(arguments[0])
	if err := json.NewEncoder(os.Stdout).Encode(arguments[0]); err != nil {
		log.Fatal(err)
	}
}
