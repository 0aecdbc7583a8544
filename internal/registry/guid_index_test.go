package registry

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheIndexOfGUIDsKeepsEachOnesDefinitionsInOrder(t *testing.T) {
	r, index, want := rand.New(rand.NewPCG(1, 2)), newGUIDIndex(), map[guid][]*definition{}
	all := []*definition{{id: 1}, {id: 2}, {id: 3}}
	for step := range 500 {
		g, d := guid{byte(r.IntN(2))}, all[r.IntN(len(all))]
		if r.IntN(2) == 0 && !slices.Contains(want[g], d) {
			index.add(g, d)
			want[g] = append(want[g], d)
		} else {
			index.drop(g, d)
			drop(want, g, d)
		}
		if !slices.Equal(index.find(g), want[g]) || len(index.first) != len(want) {
			t.Fatalf("step %d: %v, want %v", step, index.find(g), want[g])
		}
	}
}
