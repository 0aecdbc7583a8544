package bulk

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/klammtest"
)

type rig struct {
	*testing.T
	*Writer
	cluster *klammtest.Cluster
	admin   *kadm.Client
	// lose is how many replies to Produce are still to be lost, and lost is called at each.
	lose    atomic.Int32
	lost    func()
	written int
}

func (g *rig) must(err error) {
	g.Helper()
	if err != nil {
		g.Fatal(err)
	}
}

// deafConn breaks where it would pass on the reply to a Produce.
type deafConn struct {
	net.Conn
	rig      *rig
	produces atomic.Bool
}

func (c *deafConn) Write(p []byte) (int, error) {
	c.produces.Store(kmsg.Key(binary.BigEndian.Uint16(p[4:])) == kmsg.Produce)
	return c.Conn.Write(p)
}

func (c *deafConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if c.produces.Load() && c.rig.lose.Add(-1) >= 0 {
		c.rig.lost()
		return 0, io.ErrUnexpectedEOF
	}
	return n, err
}

func start(t *testing.T, codec record.Codec, nodes int) *rig {
	t.Helper()
	t.Parallel()
	g := &rig{T: t, cluster: klammtest.Start(t, klammtest.WithNodes(nodes)), lost: func() {}}
	client, err := kgo.NewClient(kgo.SeedBrokers(g.cluster.Addrs()...), kgo.Dialer(func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, addr)
		return &deafConn{Conn: conn, rig: g}, err
	}))
	g.must(err)
	t.Cleanup(client.Close)
	g.admin = kadm.NewClient(client)
	g.Writer = NewWriter(client, Options{
		Codec: codec, Partitioner: kgo.UniformBytesPartitioner(500, true, true, nil), BatchBytes: 20_000, RequestTimeout: time.Minute, MetadataAge: time.Hour,
		Size: func(r *kgo.Record) int { return 100 + len(r.Key) + len(r.Value) },
	})
	return g
}

func (g *rig) create(partitions int32, settings map[string]*string) {
	_, err := g.admin.CreateTopic(g.Context(), partitions, int16(len(g.cluster.Addrs())), settings, "t")
	g.must(err)
}

// records makes new ones, of which every other has a key if keyed.
func (g *rig) records(count int, keyed bool) (records []*kgo.Record) {
	for range count {
		g.written++
		r := &kgo.Record{Topic: "t", Partition: -1, Value: fmt.Append(nil, g.written), Timestamp: time.Now(), Headers: []kgo.RecordHeader{{Key: "h"}}}
		if keyed && g.written%2 == 0 {
			r.Key = fmt.Append(nil, g.written%20)
		}
		records = append(records, r)
	}
	return records
}

// store sends again what is handed back, as a new topic's brokers may not know it yet.
func (g *rig) store(records []*kgo.Record) []*kgo.Record {
	g.Helper()
	for g.Write(g.Context(), records, g.noDoubt) != nil {
		if slices.ContainsFunc(records, func(r *kgo.Record) bool { return r.Partition >= 0 }) {
			g.Fatal("a part was handed back")
		}
		time.Sleep(firstPause)
	}
	return records
}

func TestStickyWritesKeepKeylessRecordsTogetherAndMoveOn(t *testing.T) {
	g := start(t, record.None, 1)
	g.opts.Sticky, g.opts.BatchBytes = true, 1<<20
	g.create(4, nil)
	keyless := map[int32]bool{}
	// The next partition is a random one: that one of four is never taken has a chance of 1 in 10¹².
	for range 100 {
		records := g.store(g.records(MinRecords, true))
		first := records[slices.IndexFunc(records, func(r *kgo.Record) bool { return r.Key == nil })].Partition
		keyless[first] = true
		for _, r := range records {
			want := first
			if r.Key != nil {
				want = int32(kgo.StickyKeyPartitioner(nil).ForTopic("t").Partition(r, 4))
			}
			if r.Partition != want {
				t.Fatalf("the record with the key %q is in partition %d, want %d", r.Key, r.Partition, want)
			}
		}
	}
	if len(keyless) != 4 {
		t.Errorf("records without keys went to %v", keyless)
	}
}

func (g *rig) noDoubt(r *kgo.Record, cause error) { g.Fatalf("%s: %v", r.Value, cause) }

// wantStored checks that the topic holds so many, and these where they say.
func (g *rig) wantStored(count int, records []*kgo.Record) {
	g.Helper()
	ends, err := g.admin.ListEndOffsets(g.Context(), "t")
	g.must(err)
	total := 0
	if ends.Each(func(end kadm.ListedOffset) { total += int(end.Offset) }); total != count {
		g.Fatalf("the topic has %d records, want %d", total, count)
	}
	reader, err := kgo.NewClient(kgo.SeedBrokers(g.cluster.Addrs()...), kgo.ConsumeTopics("t"))
	g.must(err)
	defer reader.Close()
	describe := func(r *kgo.Record) string {
		return fmt.Sprintf("%d %d %v %v %v %d", r.Partition, r.Offset, r.Key, r.Value, r.Headers, r.Timestamp.UnixMilli())
	}
	read := map[string]bool{}
	for len(read) < count {
		reader.PollFetches(g.Context()).EachRecord(func(r *kgo.Record) {
			if read[describe(r)] = true; r.Attrs.CompressionType() != uint8(g.opts.Codec) {
				g.Fatalf("a record has the codec %d", r.Attrs.CompressionType())
			}
		})
	}
	for _, r := range records {
		if !read[describe(r)] {
			g.Fatalf("%s is not at %d/%d", r.Value, r.Partition, r.Offset)
		}
	}
}

func TestRecordsAreWhereTheySayAndInOrder(t *testing.T) {
	for _, codec := range []record.Codec{record.None, record.LZ4} {
		t.Run(codec.String(), func(t *testing.T) {
			g := start(t, codec, 1)
			g.create(7, map[string]*string{"max.message.bytes": new("20000")})
			all := slices.Concat(g.store(g.records(3000, true)), g.store(g.records(MinRecords, true)), g.store(g.records(3000, false)))
			g.wantStored(len(all), all)
			next, byKey := map[int32]int64{}, kgo.StickyKeyPartitioner(nil).ForTopic("t")
			for _, r := range all {
				if r.Offset != next[r.Partition] || r.Key != nil && int(r.Partition) != byKey.Partition(r, 7) {
					t.Fatalf("%s is at %d/%d", r.Value, r.Partition, r.Offset)
				}
				next[r.Partition]++
			}
			if len(next) != 7 {
				t.Errorf("only these partitions have records: %v", next)
			}
		})
	}
}

func TestLostRepliesAndANewLeaderStoreNothingTwice(t *testing.T) {
	g := start(t, record.None, 3)
	g.create(1, nil)
	all := g.store(g.records(MinRecords, true))
	g.lose.Store(3)
	all = append(all, g.store(g.records(MinRecords, true))...)
	described, err := g.describe(t.Context(), "t", time.Hour)
	g.must(err)
	g.lost = func() { g.cluster.StopNode(int(described.leaders[0])) }
	g.lose.Store(1)
	all = append(all, g.store(g.records(MinRecords, true))...)
	g.wantStored(len(all), all)
}

func TestAWriteInDoubtDoesNotHideTheNext(t *testing.T) {
	g := start(t, record.None, 1)
	g.create(1, nil)
	g.store(g.records(MinRecords, true))
	ctx, cancel := context.WithCancel(t.Context())
	g.lost = cancel
	g.lose.Store(1)
	doubts := 0
	if left := g.Write(ctx, g.records(MinRecords, true), func(*kgo.Record, error) { doubts++ }); doubts != MinRecords || left != nil {
		t.Fatalf("%d are in doubt, and %d handed back", doubts, len(left))
	}
	g.wantStored(3*MinRecords, g.store(g.records(MinRecords, true)))
}

func TestWhatIsNotStoredIsHandedBackWithAllThatFollows(t *testing.T) {
	g := start(t, record.None, 1)
	handedBack := func(records []*kgo.Record, from int) {
		t.Helper()
		if left := g.Write(t.Context(), records, g.noDoubt); !slices.Equal(left, records[from:]) || left[0].Partition != -1 {
			t.Fatalf("%d of %d are handed back", len(left), len(records))
		}
	}
	handedBack(g.records(MinRecords, true), 0) // no topic
	g.create(1, nil)
	handedBack(g.records(MinRecords-1, true), 0)
	first := g.store(g.records(MinRecords, true))

	records := g.records(2000, true)
	second := g.fitting(records)
	records[second+1].Timestamp = time.Now().Add(1000 * time.Hour)
	handedBack(records, second)
	g.wantStored(2*MinRecords+second, slices.Concat(first, records[:second], g.store(g.records(MinRecords, true))))

	_, err := g.admin.DeleteTopic(t.Context(), "t")
	g.must(err)
	g.create(2, nil)
	g.wantStored(MinRecords, g.store(g.records(MinRecords, true)))
}
