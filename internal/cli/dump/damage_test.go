package dump

import (
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
)

func groupRecord() (key, value []byte) {
	subscription := kmsg.ConsumerMemberMetadata{Version: 3, Topics: []string{"a"}}
	k := kmsg.GroupMetadataKey{Version: 2, Group: "g"}
	v := kmsg.GroupMetadataValue{Version: 3, ProtocolType: "consumer", Members: []kmsg.GroupMetadataValueMember{{MemberID: "m", Subscription: subscription.AppendTo(nil)}}}
	return k.AppendTo(nil), v.AppendTo(nil)
}

func TestEveryCutOfARecordIsRefused(t *testing.T) {
	key, value := groupRecord()
	groups := Groups(true)
	for end := range len(value) + 1 {
		if _, err := groups.decode(key, value[:end]); (err == nil) != (end == len(value)) {
			t.Errorf("%d of %d bytes give %v", end, len(value), err)
		}
	}
}

func TestEveryDamagedByteUnderTheChecksumIsFound(t *testing.T) {
	var builder record.Builder
	key, value := groupRecord()
	builder.Add(1, key, value)
	whole, random := builder.Build(), rand.New(rand.NewPCG(1, 2))
	path := filepath.Join(t.TempDir(), "0.log")
	dump := func(data []byte) error {
		if err := os.WriteFile(path, data, 0o600); err != nil {
			t.Fatal(err)
		}
		return File(t.Context(), io.Discard, path, Options{Records: true, Contents: true, Coordinator: new(Groups(true)), MaxBytes: -1, Notify: func(string) {}})
	}
	if err := dump(whole); err != nil {
		t.Fatal(err)
	}
	for at := range whole {
		damaged := slices.Clone(whole)
		damaged[at] ^= byte(1 + random.IntN(255))
		if err := dump(damaged); err == nil && at >= magicAt {
			t.Errorf("damage to byte %d is not found", at)
		}
		if err := dump(whole[:at]); err == nil && at > 0 {
			t.Errorf("a cut after %d bytes is not found", at)
		}
	}
}
