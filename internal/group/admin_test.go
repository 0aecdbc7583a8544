package group

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/coordinator/coordinatortest"
)

func (f *fixture) listIs(states, types []string, want string) {
	f.Helper()
	groups, err := f.c.List(f.Context(), states, types)
	f.err(err, nil)
	var got []string
	for _, g := range groups {
		got = append(got, g.Group+":"+g.GroupState)
	}
	is(f, strings.Join(got, " "), want)
}

func TestListFiltersByStateAndType(t *testing.T) {
	script(t, func(f *fixture) {
		simple := f.consumer("simple")
		simple.group = "a"
		simple.commit("t", 1, nil)
		f.stable(f.consumer("member"))
		f.listIs(nil, nil, "a:Empty g:Stable")
		f.listIs([]string{" STABLE ", "nonsense"}, []string{"Classic"}, "g:Stable")
		f.listIs(nil, []string{"consumer"}, "")
	})
}

func TestGroupsGoWithTheirPartition(t *testing.T) {
	script(t, func(f *fixture) {
		f.c.Lead(0, 2, f.log)
		f.c.Lead(1, 2, coordinatortest.NewLog(maxBatchBytes))
		odd, even := f.consumer("odd"), f.consumer("even")
		even.group = "h"
		f.stable(odd)
		f.stable(even)
		f.listIs(nil, nil, "g:Stable h:Stable")

		f.c.Resign(1)
		f.listIs(nil, nil, "h:Stable")
		even.heartbeat(nil)
		odd.heartbeat(kerr.NotCoordinator)
		f.err(odd.sendLeave(), kerr.NotCoordinator)
		_, err := f.c.Describe(f.Context(), "g")
		f.err(err, kerr.NotCoordinator)
	})
}
