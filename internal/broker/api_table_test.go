package broker_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

var update = flag.Bool("update", false, "rewrite the table of APIs in docs/compatibility.md")

func TestTheAPITableInTheDocsIsWhatANodeAdvertises(t *testing.T) {
	const (
		path  = "../../docs/compatibility.md"
		begin = "<!-- Generated: go test ./internal/broker -run APITable -update -->\n"
		end   = "<!-- End of the generated part -->\n"
	)
	apis := startAdminNode(t).send(0, &kmsg.ApiVersionsRequest{}).(*kmsg.ApiVersionsResponse).ApiKeys
	cell := func(i int) string {
		if i >= len(apis) {
			return " | |"
		}
		return fmt.Sprintf(" %s | %d–%d |", kmsg.NameForKey(apis[i].ApiKey), apis[i].MinVersion, apis[i].MaxVersion)
	}
	var table strings.Builder
	table.WriteString("\n| API | Versions | API | Versions |\n|---|---|---|---|\n")
	rows := (len(apis) + 1) / 2
	for i := range rows {
		table.WriteString("|" + cell(i) + cell(i+rows) + "\n")
	}

	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, rest, _ := strings.Cut(string(page), begin)
	_, tail, _ := strings.Cut(rest, end)
	want := head + begin + table.String() + "\n" + end + tail
	if *update {
		err = os.WriteFile(path, []byte(want), 0o644)
	} else if string(page) != want {
		t.Errorf("%s is stale: run this test with -update", path)
	}
	if err != nil {
		t.Fatal(err)
	}
}
