package cli

import (
	"errors"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/klammtest"
)

// numbered returns the lines from first up to, but not including, end.
func numbered(first, end int) string {
	var lines strings.Builder
	for i := first; i < end; i++ {
		lines.WriteString(strconv.Itoa(i) + "\n")
	}
	return lines.String()
}

func TestWhereAConsumerStarts(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", numbered(0, 5))
	s.prints("consume a --exit-at-end", "")
	s.prints("consume a --from-beginning --max-messages 0", "")
	s.prints("consume a --partition 0 --offset 3 --exit-at-end", "3\n4\n")
	s.prints("consume a --partition 0 --offset earliest --max-messages 2", "0\n1\n")
	s.fails("consume a --partition 0 --offset 6", "", "offset 6 is outside a-0, which runs from 0 to 5")
	s.fails("consume b --exit-at-end", "", `topic "b" does not exist`)
}

func TestConsumerMayStartBeforeItsTopicAndFollowsIt(t *testing.T) {
	s := newShell(t)
	j := s.start("consume a", nil, nil)
	j.stderr.await(t, "waiting for it")
	s.feed("produce a", "first\n")
	j.stdout.await(t, "first\n")

	s.ok("topics alter a --partitions 2")
	s.feed("produce a --partition 1", "new partition\n")
	j.stdout.await(t, "new partition\n")

	s.cluster.Restart()
	s.feed("produce a", "restarted\n")
	j.stdout.await(t, "restarted\n")

	s.ok("topics delete a")
	if j.wait() != exitFailure || j.stdout.String() != "first\nnew partition\nrestarted\n" {
		t.Errorf("status %d, %q, %q", j.wait(), j.stdout.String(), j.stderr.String())
	}
}

func TestGroupResumesAfterWhatWasPrinted(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", numbered(0, 10))
	s.prints("consume a --group g --from-beginning --max-messages 3", numbered(0, 3))
	s.prints("consume a --group g --from-beginning --max-messages 2", numbered(3, 5))

	j := s.start("consume a --group g", nil, nil)
	j.stdout.await(t, numbered(5, 10))
	j.interrupt()
	j.endsQuietly(t)
	s.shows("groups describe g", "State: Empty", "a 0 10 10 0 0 - -")
}

func TestGroupThatReadNothingStillKeepsItsPlace(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", "old\n")
	s.prints("consume a --group g --exit-at-end", "")
	s.feed("produce a", "new\n")
	s.prints("consume a --group g --exit-at-end", "new\n")
}

// shortPipe takes room bytes, and then fails.
type shortPipe struct {
	room int
	err  error
}

func (p *shortPipe) Write(data []byte) (int, error) {
	n := min(len(data), p.room)
	if p.room -= n; n < len(data) {
		return n, p.err
	}
	return n, nil
}

func TestFailedOutputCommitsOnlyWholeLines(t *testing.T) {
	s := newShell(t)
	s.feed("produce a", numbered(0, 20_000))
	j := s.start("consume a --group g --from-beginning", nil, &shortPipe{len(numbered(0, 9000)) + 4, io.ErrClosedPipe})
	j.endsQuietly(t)

	j = s.start("consume a --group g", nil, &shortPipe{len(numbered(9000, 9002)), errors.New("disk full")})
	if j.wait() != exitFailure || !strings.Contains(j.stderr.String(), "cannot write the output: disk full") {
		t.Errorf("status %d, %q", j.wait(), j.stderr.String())
	}
	s.prints("consume a --group g --exit-at-end", numbered(9002, 20_000))
}

func TestMembersShareATopicWithoutGapsOrRepeats(t *testing.T) {
	s := newShell(t)
	s.ok("topics create a --partitions 2")
	produce := func(first int) {
		s.feed("produce a --partition 0", numbered(first, first+10))
		s.feed("produce a --partition 1", numbered(first+10, first+20))
	}
	var one, two *job
	printed := func() []string { return strings.Fields(one.stdout.String() + two.stdout.String()) }

	produce(0)
	one = s.start("consume a --group g --from-beginning", nil, nil)
	one.stdout.await(t, "19\n")
	two = s.start("consume a --group g --from-beginning", nil, nil)
	eventually(t, "two members", func() bool { return strings.Contains(s.ok("groups describe g"), "State: Stable\nMembers: 2") })
	produce(20)
	eventually(t, "both to read", func() bool { return len(printed()) >= 40 && two.stdout.String() != "" })
	one.interrupt()
	one.endsQuietly(t)
	produce(40)
	eventually(t, "one to read for both", func() bool { return len(printed()) >= 60 })

	if got, want := slices.Sorted(slices.Values(printed())), slices.Sorted(strings.FieldsSeq(numbered(0, 60))); !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestExitAtEndWhenCompactionHasRemovedTheLastRecord(t *testing.T) {
	s := newShell(t, klammtest.WithConfig("log.cleaner.backoff.ms", "10"), klammtest.WithConfig("log.retention.check.interval.ms", "10"))
	s.ok("topics create a --config cleanup.policy=compact --config delete.retention.ms=0 --config max.compaction.lag.ms=1 --config segment.ms=1")
	s.feed("produce a --key-separator , --null-marker -", "kept,1\ngone,2\ngone,-\n")
	eventually(t, "compaction", func() bool { return s.ok("consume a --from-beginning --exit-at-end") == "1\n" })
	s.prints("consume a --group g --from-beginning --exit-at-end", "1\n")
	s.shows("groups describe g", "a 0 3 3 0 0 - -")
}
