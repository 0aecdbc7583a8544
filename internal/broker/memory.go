package broker

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/record"
)

// What the parts of a reply take while it is made, for the memory budget. Each is its
// structures, the slack of growing slices, and its encoded form.
const (
	producedEntryBytes  = 384
	recordErrorBytes    = 384
	fetchedEntryBytes   = 512
	describedTopicBytes = 1024
	describedEntryBytes = 256
	// maxRecordErrors bounds those of all partitions of a Produce reply.
	maxRecordErrors    = 2 * record.MaxListedRecords
	manySessionEntries = 256
)

// reserve sets aside the memory for the reply, for record errors, and for a batch that
// cannot be decompressed in pieces.
func (p *produce) reserve(workspace int) error {
	return p.client.Reserve((len(p.request.topics)+len(p.request.partitions))*producedEntryBytes + p.recordErrors*recordErrorBytes + workspace)
}

// countRecordErrors keeps as many of a partition's as the reply has room for.
func (p *produce) countRecordErrors(result *kmsg.ProduceResponseTopicPartition) {
	if len(result.ErrorRecords) == 0 {
		return
	}
	if p.recordErrors += len(result.ErrorRecords); p.recordErrors > maxRecordErrors || p.reserve(0) != nil {
		p.recordErrors, result.ErrorRecords = p.recordErrors-len(result.ErrorRecords), nil
	}
}

// workspace returns the most memory that checking one of the batches takes, beyond
// what the codecs keep.
func (p *produceRequest) workspace() (most int) {
	for i := range p.partitions {
		most = max(most, record.Workspace(p.partitions[i].records))
	}
	return most
}

// reserveFor sets aside the memory for the entries of a session, which is locked, if
// they are many: the request itself can be tiny.
func (f *fetch) reserveFor(s *session, entries []*sessionEntry) []*sessionEntry {
	if len(entries) <= manySessionEntries {
		return entries
	}
	entries = slices.Clone(entries)
	s.mu.Unlock()
	defer s.mu.Lock()
	if f.client.Reserve((len(f.items)+len(entries))*fetchedEntryBytes) != nil {
		return nil
	}
	return entries
}

// replyBytes returns the memory that encoding the reply takes.
func (f *fetch) replyBytes() int { return len(f.items)*fetchedEntryBytes + 2*f.copiedBytes() }

// copiedBytes returns how much of the reply's records and their lists is not sent from files.
func (f *fetch) copiedBytes() (copied int) {
	for i := range f.items {
		result := &f.items[i].result
		if copied += abortedEntryBytes * len(result.Aborted); result.Span.Length < sendFileBytes {
			copied += result.Span.Length
		}
	}
	return copied
}

// metadataBytes returns the memory that describing some topics takes, or all of them.
func metadataBytes(image *metadata.Image, all bool, names []string, ids []kafka.TopicID) int {
	partitions := 0
	count := func(t *metadata.Topic) {
		if t != nil {
			partitions = min(partitions+len(t.Partitions), image.PartitionCount())
		}
	}
	for _, name := range names {
		count(image.Topic(name))
	}
	for _, id := range ids {
		count(image.TopicByID(id))
	}
	if all {
		return image.TopicCount()*describedTopicBytes + image.PartitionCount()*describedEntryBytes
	}
	return (len(names)+len(ids))*describedTopicBytes + partitions*describedEntryBytes
}
