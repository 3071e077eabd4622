// Asks the candidate to colour random graphs, and scores how many colours it needs.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"slices"
)

type params struct {
	Graphs, Nodes int
	Density       float64
}

func main() {
	var request struct{ Params params }
	text, err := os.ReadFile("/request.json")
	check(err)
	check(json.Unmarshal(text, &request))
	check(json.NewEncoder(os.Stdout).Encode(judge(request.Params)))
}

func judge(params params) map[string]any {
	candidate, err := os.OpenFile("/dev/candidate", os.O_RDWR, 0)
	check(err)
	calls, replies := json.NewEncoder(candidate), json.NewDecoder(candidate)
	var total, fuel uint64
	for range params.Graphs {
		neighbours := randomGraph(params)
		check(calls.Encode(map[string]any{"call": "colour", "args": []any{neighbours}}))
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
		count, err := countColours(neighbours, reply.Ok)
		if err != nil {
			return map[string]any{"pass": false, "feedback": err.Error()}
		}
		total += uint64(count)
		fuel += reply.Fuel
	}
	return map[string]any{"pass": true, "score": total, "metrics": map[string]any{"fuel": fuel}}
}

// The graph follows from the mission's seed, which the candidate never sees.
func randomGraph(params params) [][]int {
	neighbours := make([][]int, params.Nodes)
	for node := range neighbours {
		neighbours[node] = []int{}
		for other := range node {
			if rand.Float64() < params.Density {
				neighbours[node] = append(neighbours[node], other)
				neighbours[other] = append(neighbours[other], node)
			}
		}
	}
	return neighbours
}

func countColours(neighbours [][]int, answer json.RawMessage) (int, error) {
	var colours []int
	if json.Unmarshal(answer, &colours) != nil || len(colours) != len(neighbours) {
		return 0, fmt.Errorf("the answer is not a list of %d whole numbers", len(neighbours))
	}
	for node, others := range neighbours {
		for _, other := range others {
			if colours[node] == colours[other] {
				return 0, fmt.Errorf("the neighbours %d and %d have the same colour", node, other)
			}
		}
	}
	slices.Sort(colours)
	return len(slices.Compact(colours)), nil
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
