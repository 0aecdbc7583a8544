package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/klamm-io/klamm/connect"
)

func TestFlattenBoundsTheNamesThatItMakes(t *testing.T) {
	const leaves = 300
	long, inner := strings.Repeat("n", 64<<10), &connect.Schema{Type: connect.Struct}
	var members []connect.Entry
	for i := range leaves {
		members = append(members, connect.Pair(fmt.Sprint(i), connect.Value{}))
		inner.Fields = append(inner.Fields, connect.Field{Name: fmt.Sprint(i), Schema: &connect.Schema{Type: connect.Bool, Optional: true}})
	}
	outer := &connect.Schema{Type: connect.Struct, Fields: []connect.Field{{Name: long, Schema: inner}}}
	for _, v := range []connect.Value{
		connect.MapValue(connect.Pair(long, connect.MapValue(members...))),
		connect.StructValue(outer, connect.StructValue(inner, make([]connect.Value, leaves)...)),
	} {
		if _, err := chainOf(t, ".type=Flatten$Value").Apply(&connect.Record{Value: v}, nil); err == nil || !strings.Contains(err.Error(), "more than 16777216 bytes") {
			t.Errorf("a %s gives %v", v.Type(), err)
		}
	}
}

// Go reads each of the refused ones, but as something else than Java does.
func TestClassesInsideClassesAreRefused(t *testing.T) {
	for text, refused := range map[string]bool{
		`[a-z&&[^x]]+`: true, `[a-z&&b-d]`: true, `[a-c[x-z]]+`: true, `(?!x)[]a[b]]`: true,
		`[a\[]&&[b&]`: false, `\[a[b]`: false, `\Q[[&&\E[a]`: false, `[[:alpha:][:digit:]]+`: false, `[^]a][b]`: false,
		`[^[]+`: false, `([^.[]+)[a-z]`: false, `[][]`: false, // Java does not read these at all
	} {
		if _, err := compilePattern(text); (err != nil) != refused {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
