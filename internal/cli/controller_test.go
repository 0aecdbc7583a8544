//go:build unix

package cli

import (
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// awaitReady returns the address of a node once it serves.
func (p *process) awaitReady(t *testing.T) string {
	t.Helper()
	p.stderr.await(t, "msg=ready")
	return regexp.MustCompile(`msg=ready address=(\S+)`).FindStringSubmatch(p.stderr.String())[1]
}

func TestBrokersJoinAControllerFromZooKeepersFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	writeFile(t, filepath.Join(dir, "zookeeper.properties"), "dataDir=zookeeper-data\r\nclientPort=0\r\nmaxClientCnxns=0\r\n")
	controller := newProcess(t, dir, "controller", "zookeeper.properties")
	controller.start(t)
	writeFile(t, filepath.Join(dir, "server.properties"),
		freePort+"\nbroker.id=1\nnum.io.threads=8\nzookeeper.connect="+controller.awaitReady(t)+"\n")
	startBroker := func(data string) *process {
		p := newProcess(t, dir, "server", "server.properties", "--override", "log.dirs="+data)
		p.start(t)
		return p
	}
	stop := func(p *process) {
		t.Helper()
		if p.signal(t, syscall.SIGTERM); p.status() != 0 || !strings.Contains(p.stderr.String(), "msg=stopped") {
			t.Errorf("status %d:\n%s", p.status(), p.stderr.String())
		}
	}

	broker := startBroker("first")
	if _, stdout, stderr := runAlone(t, "topics", "create", "a", "--bootstrap-server", broker.awaitReady(t)); !strings.Contains(stdout, "Created") {
		t.Errorf("%s%s", stdout, stderr)
	}
	twin := startBroker("second")
	if status, got := twin.status(), twin.stderr.String(); status != exitFailure || !strings.Contains(got, "another broker with the id 1") || strings.Count(got, "\n") != 1 {
		t.Errorf("a duplicate id: status %d, %q", status, got)
	}
	stop(broker)
	stop(controller)

	waiting := startBroker("first")
	waiting.stderr.await(t, "waiting for an active controller")
	stop(waiting)
}
