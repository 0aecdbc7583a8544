package quorum

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/klamm-io/klamm/internal/kafka"
)

const (
	rosterVersion = 0
	maxMembers    = 16 // voters and observers together
	maxRemoved    = 64
)

var errBadRoster = errors.New("its list of members is malformed")

// member is one life of a node: a node that loses its log comes back as another.
type member struct {
	raftID  uint64
	nodeID  kafka.NodeID
	address string
	voter   bool
}

// roster says who the group is. The log holds it whole, in each snapshot and in
// each entry that changes it. Its slices are never written to.
type roster struct {
	// group is drawn at the founding. It tells apart logs that have one cluster id.
	group     uint64
	clusterID string
	founders  []member
	members   []member
	// removed lost their vote on request, and no configuration gives it back.
	removed []kafka.NodeID
}

// randomID is neither zero nor one of the ids that Raft keeps for itself.
func randomID() uint64 { return 1 + rand.Uint64N(1<<63) }

// founding returns the roster as it was in the first snapshot.
func (r roster) founding() roster {
	return roster{group: r.group, clusterID: r.clusterID, founders: r.founders, members: r.founders}
}

func (r roster) find(match func(member) bool) (member, bool) {
	if i := slices.IndexFunc(r.members, match); i >= 0 {
		return r.members[i], true
	}
	return member{}, false
}

func (r roster) member(raftID uint64) (member, bool) {
	return r.find(func(m member) bool { return m.raftID == raftID })
}

func (r roster) voters() []member {
	return slices.DeleteFunc(slices.Clone(r.members), func(m member) bool { return !m.voter })
}

func (r roster) soleVoter(raftID uint64) bool {
	voters := r.voters()
	return len(voters) == 1 && voters[0].raftID == raftID
}

// with adds a member, or changes the one that has its Raft id.
func (r roster) with(m member) roster {
	r = r.without(m)
	r.members = append(r.members, m)
	slices.SortStableFunc(r.members, func(a, b member) int { return int(a.nodeID) - int(b.nodeID) })
	return r
}

func (r roster) without(m member) roster {
	r.members = slices.DeleteFunc(slices.Clone(r.members), func(o member) bool { return o.raftID == m.raftID })
	return r
}

func (r roster) withRemoved(id kafka.NodeID, removed bool) roster {
	r.removed = slices.DeleteFunc(slices.Clone(r.removed), func(o kafka.NodeID) bool { return o == id })
	if removed {
		r.removed = append(r.removed[max(0, len(r.removed)+1-maxRemoved):], id)
	}
	return r
}

func (r roster) directory(m member) (id DirectoryID) {
	binary.BigEndian.PutUint64(id[:], r.group>>1) // so that its text never starts with a dash
	binary.BigEndian.PutUint64(id[8:], m.raftID)
	return id
}

func (r roster) confState() *raftpb.ConfState {
	state := new(raftpb.ConfState)
	for _, m := range r.members {
		if m.voter {
			state.Voters = append(state.Voters, m.raftID)
		} else {
			state.Learners = append(state.Learners, m.raftID)
		}
	}
	return raftpb.EnsureConfState(state)
}

// changeTo returns the change that tells Raft of next. The two may differ in the
// standing of at most one member, so that their majorities overlap.
func (r roster) changeTo(next roster) (*raftpb.ConfChange, error) {
	change := &raftpb.ConfChange{Type: raftpb.ConfChangeUpdateNode.Enum(), Context: next.encode()}
	changes := 0
	note := func(kind raftpb.ConfChangeType, m member) {
		change.Type, change.NodeId = &kind, &m.raftID
		changes++
	}
	for _, m := range r.members {
		if _, stays := next.member(m.raftID); !stays {
			note(raftpb.ConfChangeRemoveNode, m)
		}
	}
	for _, m := range next.members {
		switch was, ok := r.member(m.raftID); {
		case m.voter && !was.voter:
			note(raftpb.ConfChangeAddNode, m)
		case !m.voter && (was.voter || !ok):
			note(raftpb.ConfChangeAddLearnerNode, m)
		}
	}
	if changes > 1 || next.group != r.group {
		return nil, errBadRoster
	}
	return change, nil
}

// after returns the roster that an entry of Raft's own sets, and the change to it.
func (r roster) after(entry *raftpb.Entry) (roster, *raftpb.ConfChange, error) {
	stored := new(raftpb.ConfChange)
	if entry.GetType() != raftpb.EntryConfChange || proto.Unmarshal(entry.GetData(), stored) != nil {
		return r, nil, errBadRoster
	}
	next, _, err := decodeRoster(stored.GetContext())
	if err != nil {
		return r, nil, err
	}
	change, err := r.changeTo(next)
	return next, change, err
}

func (r roster) encode() []byte {
	buf := kbin.AppendInt64(kbin.AppendInt16(nil, rosterVersion), int64(r.group))
	buf = kbin.AppendString(buf, r.clusterID)
	buf = appendList(appendList(buf, r.founders, appendMember), r.members, appendMember)
	return appendList(buf, r.removed, appendNodeID)
}

// decodeRoster also returns what follows the roster.
func decodeRoster(data []byte) (_ roster, rest []byte, _ error) {
	in := &kbin.Reader{Src: data}
	if version := in.Int16(); version != rosterVersion {
		return roster{}, nil, newerFormat(int(version), rosterVersion)
	}
	r := roster{group: uint64(in.Int64()), clusterID: in.String()}
	r.founders, r.members, r.removed = readList(in, readMember), readList(in, readMember), readList(in, readNodeID)
	if !in.Ok() || r.group == 0 || !validMembers(r.founders) || !validMembers(r.members) {
		return roster{}, nil, errBadRoster
	}
	return r, in.Src, nil
}

func validMembers(members []member) bool {
	seen := make(map[uint64]bool)
	for _, m := range members {
		if m.raftID == 0 || m.raftID > 1<<63 || seen[m.raftID] {
			return false
		}
		seen[m.raftID] = true
	}
	return len(members) <= maxMembers && slices.ContainsFunc(members, func(m member) bool { return m.voter })
}

func appendMember(buf []byte, m member) []byte {
	buf = appendNodeID(kbin.AppendInt64(buf, int64(m.raftID)), m.nodeID)
	return kbin.AppendBool(kbin.AppendString(buf, m.address), m.voter)
}

func readMember(in *kbin.Reader) member {
	return member{raftID: uint64(in.Int64()), nodeID: readNodeID(in), address: in.String(), voter: in.Bool()}
}

func appendNodeID(buf []byte, id kafka.NodeID) []byte { return kbin.AppendInt32(buf, int32(id)) }
func readNodeID(in *kbin.Reader) kafka.NodeID         { return kafka.NodeID(in.Int32()) }

func appendList[T any](buf []byte, items []T, appendItem func([]byte, T) []byte) []byte {
	buf = append(buf, byte(len(items)))
	for _, item := range items {
		buf = appendItem(buf, item)
	}
	return buf
}

func readList[T any](in *kbin.Reader, read func(*kbin.Reader) T) (items []T) {
	for range uint8(in.Int8()) {
		items = append(items, read(in))
	}
	return items
}
