package node_test

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/internal/memnet"
	"github.com/klamm-io/klamm/internal/vfs"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

const (
	twoDirs     = "log.dirs=/a,/b"
	metadataLog = "/a/__cluster_metadata/metadata.raft"
)

// usedDisk has a stopped node 1, with partition 0 of topic t in /a and 1 in /b.
func usedDisk(t *testing.T) *vfs.Mem {
	mem := vfs.NewMem()
	use(t, mem)
	return mem
}

func use(t *testing.T, mem *vfs.Mem) {
	f := start(t, mem, twoDirs, "node.id=1")
	f.CreateTopic("t", 2)
	f.Do(wiretest.ProduceRequest("t", -1, wiretest.Batch(nil, "in a"), wiretest.Batch(nil, "in b")))
	f.stop()
}

func TestUnfitDirectoriesAreRefusedUntouched(t *testing.T) {
	identity := func(version, cluster string) string {
		return "version=" + version + "\ncluster.id=" + cluster + "\nnode.id=1\ndisk.id=d\n"
	}
	for name, c := range map[string]struct{ setting, file, content, want string }{
		"another node":          {setting: "node.id=2", want: "belongs to node 1"},
		"another cluster":       {file: "klamm.properties", content: identity("1", "other"), want: "belongs to cluster other"},
		"a newer format":        {file: "klamm.properties", content: identity("2", "c"), want: "format version 2"},
		"a damaged identity":    {file: "klamm.properties", content: "version=1", want: "is damaged"},
		"Apache Kafka":          {file: "meta.properties", want: "is Apache Kafka's"},
		"another order":         {setting: "log.dirs=/b,/a", want: "metadata is in /a"},
		"metadata gone missing": {setting: "log.dirs=/c,/b", want: "/c, which should hold the cluster's metadata"},
	} {
		t.Run(name, func(t *testing.T) {
			mem, settings := usedDisk(t), []string{"log.dirs=/a,/b,/new,/c"}
			if c.file != "" {
				must(t, mem.Mkdir("/c"))
				must(t, vfs.ReplaceFile(mem, "/c/"+c.file, []byte(c.content)))
			} else {
				settings = append(settings, c.setting)
			}
			mem.SetHook(func(op vfs.Op) error {
				if op.Mutates() {
					t.Errorf("%s %s", op.Kind, op.Path)
				}
				return nil
			})
			_, err := tryStart(t, new(memnet.Network), mem, settings...)
			wantError(t, err, c.want)
		})
	}
}

func TestASecondNodeGetsNeitherTheDirectoryNorThePort(t *testing.T) {
	mem, other := vfs.NewMem(), vfs.NewMem()
	f := start(t, mem)
	_, err := tryStart(t, new(memnet.Network), mem)
	wantError(t, err, "/a is locked")
	_, err = tryStart(t, f.network, other)
	wantError(t, err, "already in use")
	entries, _ := other.List("/")
	want(t, "what a node with no port wrote", entries, "[]")

	f.stop()
	f, err = tryStart(t, f.network, mem)
	must(t, err)
	f.stop()
}

func TestPartitionsOfAMissingDirectoryWaitForIt(t *testing.T) {
	mem := usedDisk(t)
	must(t, mem.Rename("/b", "/unmounted"))
	for range 2 {
		f := start(t, mem, twoDirs)
		want(t, "the partition that is there", f.Values("t", 0), "[in a]")
		want(t, "KAFKA_STORAGE_ERROR", f.Produce("t", 1, wiretest.Batch(nil, "x")).ErrorCode, "56")
		f.stop()
	}
	must(t, mem.RemoveAll("/b"))
	must(t, mem.Rename("/unmounted", "/b"))
	want(t, "the partition that is back", start(t, mem, twoDirs).Values("t", 1), "[in b]")
}

func TestATopicDeletedWhileItsDirectoryWasAwayStaysDeleted(t *testing.T) {
	mem := usedDisk(t)
	f := start(t, mem, "log.dirs=/a")
	f.DeleteTopic("t")
	f.CreateTopic("t", 2)
	f.stop()
	want(t, "records", start(t, mem, twoDirs).Values("t", 1), "[]")
}

func TestALoneNodeWithPartitionsAndNoMetadataIsRefusedUntouched(t *testing.T) {
	mem := usedDisk(t)
	must(t, mem.RemoveAll(metadataLog))
	mem.SetHook(func(op vfs.Op) error {
		if op.Mutates() {
			t.Errorf("%s %s", op.Kind, op.Path)
		}
		return nil
	})
	_, err := tryStart(t, new(memnet.Network), mem, twoDirs)
	wantError(t, err, "/a holds partitions, such as t-0, but the metadata that explains them is missing")
}

func TestPartitionsThatOldMetadataDoesNotExplainAreSetAsideOnlyOnRequest(t *testing.T) {
	mem := vfs.NewMem()
	start(t, mem, twoDirs).stop()
	beforeTheTopic, err := vfs.ReadFile(mem, metadataLog, 1<<20)
	must(t, err)
	use(t, mem)
	must(t, vfs.ReplaceFile(mem, metadataLog, beforeTheTopic))
	_, err = tryStart(t, new(memnet.Network), mem, twoDirs)
	wantError(t, err, "metadata is older than t-0 in /a")

	must(t, errors.Join(mem.Remove("/a/metadata.reached"), mem.Remove("/b/metadata.reached")))
	f := start(t, mem, twoDirs)
	f.CreateTopic("t", 2)
	want(t, "records of the namesake", f.Values("t", 0), "[]")
	f.stop()
	want(t, "kept in /a", treeHolds(t, mem, "/a/set-aside", "in a"), "true")
	want(t, "kept in /b", treeHolds(t, mem, "/b/set-aside", "in b"), "true")
}

func treeHolds(t *testing.T, mem *vfs.Mem, path, text string) bool {
	entries, err := mem.List(path)
	if err != nil {
		data, err := vfs.ReadFile(mem, path, 1<<20)
		must(t, err)
		return strings.Contains(string(data), text)
	}
	for _, e := range entries {
		if treeHolds(t, mem, filepath.Join(path, e.Name), text) {
			return true
		}
	}
	return false
}
