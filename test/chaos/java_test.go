//go:build interop && unix

package chaos

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/klamm-io/klamm/test/harness"
)

func TestJavaClientLosesNothingAcknowledged(t *testing.T) {
	const name = "java" // the topic's and the group's
	tools, err := harness.FindTools()
	check(t, err)
	tr := beginTrial(t, harness.NewKlammCluster)
	createTopic(t, tr.cluster, name)
	cmd := exec.Command(tools.Kafka, "java", "testdata/Steady.java", strings.Join(tr.cluster.Addrs(), ","), name, fmt.Sprint(partitions))
	input, err := cmd.StdinPipe()
	check(t, err)
	java, err := harness.StartProcess(t.Context(), cmd)
	check(t, err)
	defer func() {
		java.Kill()
		if log := java.Stderr(); t.Failed() {
			t.Logf("the Java client's log ends:\n%s", log[max(0, len(log)-4000):])
		}
	}()

	tr.awaitOthers = func(ctx context.Context) {
		// Of these, all but the 12 in flight have been written since, to every partition.
		const enough = 50
		acked, read := strings.Count(java.Stdout(), "acked"), 0
		for ; read < acked+enough; time.Sleep(10 * time.Millisecond) {
			if !java.Running() || ctx.Err() != nil {
				t.Fatalf("the Java client stands still after writing %d records and reading %d", strings.Count(java.Stdout(), "acked"), read)
			}
			read = strings.Count(java.Stdout(), "read")
		}
	}
	// The JVM first compiles the program, which takes long on a busy machine.
	starting, cancel := context.WithTimeout(t.Context(), 5*patience)
	defer cancel()
	launched := time.Now()
	tr.awaitOthers(starting)
	t.Logf("the Java client took %s to start", time.Since(launched).Round(time.Second))
	tr.inflictAll()
	check(t, input.Close())
	select {
	case <-java.Exited():
		check(t, java.Wait())
	case <-patiently(t).Done():
		t.Fatal("the Java client does not finish")
	}
	tr.end()

	// The only writer's n-th record belongs at offset n.
	counts := map[string]*[partitions]int64{"acked": {}, "read": {}}
	for line := range strings.Lines(java.Stdout()) {
		var verb string
		var partition, offset, number int64
		_, err := fmt.Sscan(line, &verb, &partition, &offset, &number)
		check(t, err)
		if due := counts[verb][partition]; offset != due || number != due {
			t.Fatalf("%q comes where record %d should", line, due)
		}
		counts[verb][partition]++
	}
	admin := kadm.NewClient(newClient(t, tr.cluster))
	ends, err := admin.ListEndOffsets(patiently(t), name)
	check(t, err)
	commits, err := admin.FetchOffsets(patiently(t), name)
	check(t, err)
	for partition := range int32(partitions) {
		acked, read, end, commit := counts["acked"][partition], counts["read"][partition], ends[name][partition].Offset, commits[name][partition].At
		if read != acked || end != acked || commit != acked {
			t.Errorf("partition %d: %d records were acknowledged, %d read, %d stored and %d committed", partition, acked, read, end, commit)
		}
	}
	t.Logf("Java wrote %v records", *counts["acked"])
}
