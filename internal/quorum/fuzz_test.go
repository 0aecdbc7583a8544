package quorum

import (
	"reflect"
	"testing"

	"github.com/klamm-io/klamm/internal/kafka"
)

func FuzzWhatOtherNodesSend(f *testing.F) {
	r := newRoster([]member{{raftID: 7, nodeID: 1, address: "a:1", voter: true}}, "cluster").with(member{raftID: 8, nodeID: 2}).withRemoved(2, true)
	f.Add(r.encode())
	f.Add(answer{stamp: stamp{group: r.group, from: r.members[0]}, expects: []kafka.NodeID{1}, founders: r.founders, refusal: "no"}.appendTo(nil))
	f.Add([]byte{0, 0, 0, 8, 8, 8, 16, 2, 24, 1, 32, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		if r, _, err := decodeRoster(data); err == nil {
			if again, rest, err := decodeRoster(r.encode()); err != nil || len(rest) > 0 || !reflect.DeepEqual(again, r) {
				t.Errorf("%+v came back as %+v, %v", r, again, err)
			}
		}
		if a, err := decodeAnswer(data); err == nil {
			if again, err := decodeAnswer(a.appendTo(nil)); err != nil || !reflect.DeepEqual(again, a) {
				t.Errorf("%+v came back as %+v, %v", a, again, err)
			}
		}
		messages, _ := decodeMessages(data, 1, 2)
		for _, m := range messages {
			if m.GetFrom() != 1 || m.GetTo() != 2 {
				t.Errorf("%v was let through", m)
			}
		}
	})
}
