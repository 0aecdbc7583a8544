//go:build interop

package parity

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestStorage(t *testing.T) {
	const (
		id       = "S2xhbW1zLXJlZmVyZWUtMQ"
		combined = "process.roles=broker,controller\nlisteners=PLAINTEXT://127.0.0.1:1,CONTROLLER://127.0.0.1:2\n"
		dynamic  = "controller.quorum.bootstrap.servers=127.0.0.1:2,127.0.0.1:3\n"
	)
	// Klamm writes no such records, so it does not print them.
	withoutRecords := func(output string) string {
		return strings.Replace(masked(`Bootstrap metadata: .*\n`)(output), "…", "", 1)
	}
	for _, node := range []struct{ settings, flags string }{
		{combined + "controller.quorum.voters=1@127.0.0.1:2\n", "--release-version 3.9"},
		{combined + dynamic, "--standalone"},
		{combined + dynamic, "--no-initial-controllers"},
		{combined + dynamic, "--initial-controllers 1@127.0.0.1:2:" + id + ",2@127.0.0.1:3:ISBpxwpySb2I3859YkWEmw"},
		{"process.roles=broker\nlisteners=PLAINTEXT://127.0.0.1:1\n" + dynamic, ""},
	} {
		data := filepath.Join(t.TempDir(), "data")
		config := " --config " + file(t, fmt.Sprintf("%snode.id=1\ncontroller.listener.names=CONTROLLER\nlog.dirs=%s/a,%[2]s/b\n", node.settings, data))
		format := "format --cluster-id " + id + " " + node.flags
		life := func(run func(*testing.T, string, string) result) (all string) {
			check(t, os.RemoveAll(data))
			for _, step := range []string{"info", format, "info", format, format + " --ignore-formatted"} {
				r := run(t, "kafka-storage "+step+config, "")
				all += fmt.Sprintf("%sstatus %d\n", r.stdout, r.status)
			}
			return all
		}
		// Java formats the directories in the order of a hash map.
		equal(t, life(runOurs), life(runJava), withoutRecords, masked(`directory.id=[\w-]{22}`), sorted)
	}

	lines := []string{"random-uuid", "version-mapping", "feature-dependencies -f metadata.version=21 -f group.version=1 -f eligible.leader.replicas.version=1"}
	for _, release := range strings.Fields("3.3 3.4 3.5 3.6-IV1 3.7.1 3.8 3.9 4.0-IV1 4.0 4.1 4.2-IV0 4.2 4.3 4.4-IV0 4.4") {
		lines = append(lines, "version-mapping -r "+release)
	}
	for _, line := range lines {
		line = "kafka-storage " + line
		equal(t, runOurs(t, line, "").output(t), runJava(t, line, "").output(t), masked(`^[\w-]{22}\n$`))
	}
}
