// Checks the candidate's sort, and scores it by the fuel that it burns.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
)

func main() {
	candidate, err := os.OpenFile("/dev/candidate", os.O_RDWR, 0)
	check(err)
	calls, replies := json.NewEncoder(candidate), json.NewDecoder(candidate)
	var fuel uint64
	for _, length := range []int{0, 1, 10, 500} {
		numbers := make([]int, length)
		for i := range numbers {
			// These follow from the mission's seed, which the candidate never sees.
			numbers[i] = rand.IntN(1000)
		}
		check(calls.Encode(map[string]any{"call": "sort", "args": []any{numbers}}))
		var reply struct {
			Ok    json.RawMessage
			Fuel  uint64
			Error string
		}
		check(replies.Decode(&reply))
		if reply.Error != "" {
			// Exiting with an error right after the candidate has failed puts the blame on it.
			os.Exit(1)
		}
		var answer []int
		slices.Sort(numbers)
		if json.Unmarshal(reply.Ok, &answer) != nil || !slices.Equal(answer, numbers) {
			fmt.Printf(`{"pass":false,"feedback":"A list of %d numbers came back wrong."}`+"\n", length)
			return
		}
		fuel += reply.Fuel
	}
	fmt.Printf(`{"pass":true,"score":%d}`+"\n", fuel)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
