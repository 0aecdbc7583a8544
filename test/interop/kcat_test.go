//go:build interop

package interop

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func kcat(t *testing.T, input string, args ...string) []string {
	t.Helper()
	return outputLines(t, input, tools.Kcat, append([]string{"-b", subject.Addr}, args...)...)
}

func TestKcat(t *testing.T) {
	to, group := createTopic(t, subject, unique("kcat"), 2), unique("readers")
	long := strings.Repeat("compressible ", 100) + "end"
	var ends [2]int
	for range 2 {
		var want []string
		for _, c := range codecs {
			for partition := range ends {
				kcat(t, "key:"+long+"\n:no key\nno value:\n", "-P", "-t", to.name, "-p", strconv.Itoa(partition),
					"-K:", "-Z", "-H", "codec="+c.name, "-z", c.name)
				for _, record := range []string{"key:" + long, "NULL:no key", "no value:NULL"} {
					want = append(want, fmt.Sprintf("%d %d codec=%s %s", partition, ends[partition], c.name, record))
					ends[partition]++
				}
			}
		}
		got := kcat(t, "", "-G", group, "-X", "auto.offset.reset=earliest", "-X", "check.crcs=true", "-e", "-Z", "-f", `%p %o %h %k:%s\n`, to.name)
		sameList(t, "records", byPartition(got), byPartition(want))
		if committed := committedTotal(t, group); committed != ends[0]+ends[1] {
			t.Fatalf("the group committed %d records of %d", committed, ends[0]+ends[1])
		}
	}
	checkEveryCodecStored(t, to)

	sameList(t, "the last two records", kcat(t, "", "-C", "-t", to.name, "-p", "1", "-o", "-2", "-e", "-f", `%o\n`), []string{"28", "29"})
	sameList(t, "the offset at a time", kcat(t, "", "-Q", "-t", to.name+":0:1"), []string{to.name + " [0] offset 0"})
	if listing := kcat(t, "", "-L", "-t", to.name); !slices.Contains(listing, "partition 1, leader 1, replicas: 1, isrs: 1") {
		t.Errorf("the listing lacks partition 1: %q", listing)
	}
}

func TestKcatCreatesTopicOnFirstUse(t *testing.T) {
	name := unique("first-use")
	kcat(t, "all\n", "-P", "-t", name)
	kcat(t, "one\n", "-P", "-t", name, "-X", "acks=1")
	kcat(t, "none\n", "-P", "-t", name, "-X", "acks=0")
	sameList(t, "records", kcat(t, "", "-C", "-t", name, "-c", "3"), []string{"all", "one", "none"})
}
