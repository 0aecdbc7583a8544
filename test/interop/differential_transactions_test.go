//go:build interop

package interop

import (
	"math"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// strangeProducer is an id that no server has handed out.
const strangeProducer = 987_654_321

// dealings are the transactions of a sequence.
type dealings struct {
	*logs
	crowd     *crowd
	producers []*dealer
	// lowered says that transaction.version is below 2.
	lowered bool
}

// A dealer is the client behind one transactional id.
type dealer struct {
	name string
	producerIdentity
	former producerIdentity
	// current is what the coordinator has.
	current producerIdentity
	// bumps says that it follows transaction.version=2.
	bumps bool
	open  bool
	added []place // by name
	// bumpedFrom ended the last transaction, if that was by EndTxn v5.
	bumpedFrom producerIdentity
}

func transactionsTheme(s *sequence) rules {
	s.poolTopics("a", "b")
	s.provideTopics(nil)
	lowered := s.oneIn(4)
	if lowered {
		s.restoreFeaturesAtEnd()
		s.tellIn(s.versionIn(kmsg.UpdateFeatures, 1, math.MaxInt16), featureRequest(transactionVersion, pick[int16](s, 0, 1), safeDowngrade))
		s.catchUp()
	}
	classic := s.oneIn(2)
	d := &dealings{logs: newLogs(s), crowd: newCrowd(s, "g", classic, !classic), lowered: lowered}
	d.crowd.clients, d.crowd.assignor = d.crowd.clients[:2], "range"
	for _, name := range []string{"x", "y"} {
		unknown := producerIdentity{strangeProducer, 0}
		d.producers = append(d.producers, &dealer{name: name + s.mark, producerIdentity: unknown, former: unknown})
	}
	by := func(step func(*dealer)) func() {
		return func() {
			if p := pick(s, d.producers...); p.id == strangeProducer && !s.oneIn(4) {
				d.initProducer(p)
			} else {
				step(p)
			}
		}
	}
	return rules{
		moves: []move{
			{10, by(d.initProducer)}, {12, by(d.addPartitions)}, {40, by(d.produceIn)}, {5, by(d.addOffsets)}, {20, by(d.commitIn)},
			{28, by(d.end)}, {6, by(d.writeMarker)}, {4, by(d.timeOut)}, {4, d.retry}, {3, d.describeTransactions}, {6, d.listTransactions},
			{3, d.produce}, {24, d.fetch}, {6, d.listOffsets}, {1, d.deleteRecords}, {1, s.disturbTopics},
			{12, d.crowd.act}, {3, d.crowd.commit}, {12, d.crowd.fetchOffsets}, {1, d.crowd.deleteOffsets}, {1, d.crowd.deleteGroups},
		},
		look: d.look,
	}
}

func (d *dealings) describeRequest() *kmsg.DescribeTransactionsRequest {
	return &kmsg.DescribeTransactionsRequest{TransactionalIDs: []string{d.producers[0].name, d.producers[1].name}}
}

func (d *dealings) awaitMarkers() {
	d.await("the markers to be written", func(side *side) bool {
		return !slices.ContainsFunc(peek[*kmsg.DescribeTransactionsResponse](side, 0, d.describeRequest()).TransactionStates,
			func(t kmsg.DescribeTransactionsResponseTransactionState) bool {
				return strings.HasPrefix(t.State, "Prepare") || t.State == "Ongoing" && t.TimeoutMillis == 1
			})
	})
}

func (d *dealings) look() {
	d.awaitMarkers()
	for i, t := range view[*kmsg.DescribeTransactionsResponse](d.sequence, d.describeRequest()).TransactionStates {
		p := d.producers[i]
		p.open, p.added, p.current = t.State == "Ongoing", nil, producerIdentity{t.ProducerID, t.ProducerEpoch}
		for _, added := range t.Topics {
			p.added = append(p.added, place{topic{name: added.Topic}, added.Partitions})
		}
	}
	view[kmsg.Response](d.sequence, producersRequest(d.everywhere()))
	stable := offsetsRequest(d.everywhere(), func() int64 { return latest })
	stable.IsolationLevel = 1
	view[kmsg.Response](d.sequence, stable)
	d.viewEnds()
	d.crowd.look()
}

func (p *dealer) becomes(id int64, epoch int16) {
	p.former, p.producerIdentity = p.producerIdentity, producerIdentity{id, epoch}
}

// zombies are the flaws that make a request come from another producer than the current one.
func (d *dealings) zombies(p *dealer) flaws {
	other := d.producers[0]
	if other.name == p.name {
		other = d.producers[1]
	}
	return flaws{
		"former epoch":             func() { p.producerIdentity = p.former },
		"past epoch":               func() { p.epoch-- },
		"future epoch":             func() { p.epoch += pick[int16](d.sequence, 1, 2) },
		"unknown producer":         func() { p.id = strangeProducer },
		"another's producer id":    func() { p.producerIdentity = other.producerIdentity },
		"unknown transactional id": func() { p.name = "missing" + d.mark },
		"empty transactional id":   func() { p.name = "" },
		"the other protocol":       func() { p.bumps = !p.bumps },
	}
}

// versionFor picks among the versions of the client's protocol, of which the newer starts at since.
func (d *dealings) versionFor(p *dealer, api kmsg.Key, first, since int16) int16 {
	if p.bumps {
		return d.versionIn(api, since, math.MaxInt16)
	}
	return d.versionIn(api, first, since-1)
}

func (d *dealings) initProducer(p *dealer) {
	as := *p
	if p.id == strangeProducer || d.oneIn(2) {
		as.producerIdentity = producerIdentity{-1, -1}
	}
	timeoutMillis := pick[int32](d.sequence, longMillis, longMillis-1)
	choices := flaws{
		"bad timeout":            func() { timeoutMillis = pick[int32](d.sequence, 0, -1, longMillis+1) },
		"empty transactional id": func() { as.name = "" },
		"former epoch":           func() { as.producerIdentity = p.former },
		"future epoch":           func() { as.producerIdentity = producerIdentity{p.id, p.epoch + 2} },
		"unknown producer":       func() { as.producerIdentity = producerIdentity{strangeProducer, p.epoch} },
		"an id alone":            func() { as.producerIdentity = producerIdentity{p.id, -1} },
	}
	d.spoil(choices)
	if p.open && as.id == p.current.id && as.epoch != p.current.epoch && as.epoch != -1 {
		d.flaws = nil
		return // Kafka would abort the transaction before it refuses
	}
	if p.open {
		d.allowChange() // the abort may fence the very producer that asked
		if d.lowered && as.producerIdentity == p.current {
			d.flaws = append(d.flaws, "aborting below level 2")
		}
	}
	d.initAs(p, as, timeoutMillis)
}

func (d *dealings) initAs(p *dealer, as dealer, timeoutMillis int32) int16 {
	resp := ask[*kmsg.InitProducerIDResponse](d.sequence, &kmsg.InitProducerIDRequest{
		TransactionalID: &as.name, TransactionTimeoutMillis: timeoutMillis, ProducerID: as.id, ProducerEpoch: as.epoch,
	})
	if resp.ErrorCode == 0 {
		p.becomes(resp.ProducerID, resp.ProducerEpoch)
		p.bumps = d.oneIn(2)
	}
	return resp.ErrorCode
}

// recoverFrom has a client that finds itself fenced start again.
func (d *dealings) recoverFrom(p *dealer, spoiled bool, code int16) {
	if !spoiled && (code == kerr.ProducerFenced.Code || code == kerr.InvalidProducerEpoch.Code) {
		d.initAs(p, dealer{name: p.name, producerIdentity: producerIdentity{-1, -1}}, longMillis)
	}
}

func (d *dealings) addPartitions(p *dealer) {
	as := *p
	d.spoil(d.zombies(&as))
	d.add(&as, d.places(), d.oneIn(3))
}

// add asks as a client up to v3, and from v4 as another broker would.
func (d *dealings) add(p *dealer, places []place, verifyOnly bool) {
	req := &kmsg.AddPartitionsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch}
	batched := kmsg.AddPartitionsToTxnRequestTransaction{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, VerifyOnly: verifyOnly}
	for _, place := range places {
		req.Topics = append(req.Topics, kmsg.AddPartitionsToTxnRequestTopic{Topic: place.name, Partitions: place.partitions})
		batched.Topics = append(batched.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic{Topic: place.name, Partitions: place.partitions})
	}
	req.Transactions = append(req.Transactions, batched)
	d.tell(req)
}

func (d *dealings) produceIn(p *dealer) {
	to, partition := d.somePartition()
	if !p.bumps && !includes(p.added, to.name, partition) && !d.oneIn(8) {
		d.add(p, []place{{to, []int32{partition}}}, false)
	}
	as := *p
	name, attributes, misnumbered := &as.name, int16(transactionalBit), false
	choices := d.zombies(&as)
	choices["no transactional id"] = func() { name = nil }
	choices["out of order"] = func() { misnumbered = true }
	choices["outside the transaction"] = func() { attributes = 0 }
	d.spoil(choices)
	b := d.nextBatch(to, partition, as.producerIdentity)
	b.Attributes = b.Attributes&^zstdCodec | attributes
	if misnumbered {
		d.misnumber(&b, to, partition)
	}
	d.write(d.versionFor(&as, kmsg.Produce, firstBatchVersion, 12), to, partition, b, name)
}

func (d *dealings) addOffsets(p *dealer) {
	as, group := *p, d.crowd.name
	choices := d.zombies(&as)
	choices["no group id"] = func() { group = "" }
	d.spoil(choices)
	d.tell(&kmsg.AddOffsetsToTxnRequest{TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch, Group: group})
}

func (d *dealings) commitIn(p *dealer) {
	if !p.bumps && !d.oneIn(8) {
		d.tell(&kmsg.AddOffsetsToTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Group: d.crowd.name})
	}
	as, m := *p, d.crowd.committer()
	d.spoil(pick(d.sequence, d.crowd.impostors(&m), d.zombies(&as)))
	req := &kmsg.TxnOffsetCommitRequest{
		TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch,
		Group: m.group, Generation: m.generation, MemberID: m.id, InstanceID: m.instance,
	}
	for _, place := range d.places() {
		wanted := kmsg.TxnOffsetCommitRequestTopic{Topic: place.name, TopicID: place.id}
		for _, partition := range place.partitions {
			wanted.Partitions = append(wanted.Partitions, kmsg.TxnOffsetCommitRequestTopicPartition{
				Partition: partition, Offset: d.dice.Int64N(100), LeaderEpoch: pick[int32](d.sequence, -1, 0), Metadata: d.crowd.someMetadata(),
			})
		}
		req.Topics = append(req.Topics, wanted)
	}
	d.tellIn(d.versionFor(&as, kmsg.TxnOffsetCommit, 0, 5), req)
}

func (d *dealings) end(p *dealer) {
	if !p.open && !d.oneIn(3) {
		d.produceIn(p)
		return
	}
	as := *p
	spoiled := d.spoil(d.zombies(&as))
	req := &kmsg.EndTxnRequest{TransactionalID: as.name, ProducerID: as.id, ProducerEpoch: as.epoch, Commit: d.oneIn(2)}
	var fenced []string
	if as.epoch == p.current.epoch-1 && as.producerIdentity != p.bumpedFrom {
		fenced = []string{"fenced by one epoch"}
	}
	d.flaws = append(d.flaws, fenced...)
	resp := askIn[*kmsg.EndTxnResponse](d.sequence, d.versionFor(&as, kmsg.EndTxn, 0, 5), req)
	if resp.ErrorCode == 0 && as.producerIdentity == p.current && (p.open || req.Version >= 5) {
		if p.bumpedFrom = (producerIdentity{}); req.Version >= 5 {
			p.bumpedFrom = p.current
		}
	}
	if resp.ErrorCode == 0 && req.Version >= 5 && as.name == p.name {
		p.becomes(resp.ProducerID, resp.ProducerEpoch)
	}
	if resp.ErrorCode == 0 && d.oneIn(4) {
		d.awaitMarkers()
		req.Commit = req.Commit != d.oneIn(3)
		d.flaws = append([]string{"again"}, fenced...)
		if resp := askIn[*kmsg.EndTxnResponse](d.sequence, req.Version, req); resp.ErrorCode == 0 && req.Version >= 5 && resp.ProducerEpoch != p.epoch {
			p.becomes(resp.ProducerID, resp.ProducerEpoch)
		}
	}
	d.recoverFrom(p, spoiled, resp.ErrorCode)
}

// timeOut leaves a transaction to the coordinator, and then has its client come back.
func (d *dealings) timeOut(p *dealer) {
	fresh := dealer{name: p.name, producerIdentity: producerIdentity{-1, -1}}
	if p.open || d.initAs(p, fresh, 1) != 0 {
		return
	}
	d.add(p, d.everywhere(), false)
	d.awaitMarkers()
	view[kmsg.Response](d.sequence, d.describeRequest())
	if d.flaws = []string{"after the timeout"}; d.lowered {
		d.flaws = append(d.flaws, "fenced by one epoch")
	}
	d.tellIn(d.versionFor(p, kmsg.EndTxn, 0, 5), &kmsg.EndTxnRequest{TransactionalID: p.name, ProducerID: p.id, ProducerEpoch: p.epoch, Commit: d.oneIn(2)})
	d.awaitMarkers()
	d.flaws = append(d.flaws, "after the timeout")
	if d.initAs(p, *p, longMillis) != 0 {
		d.initAs(p, fresh, longMillis)
	}
}

// writeMarker does what an operator does to a hanging transaction. Only a
// stranger's marker gets a later epoch, as that would stop the coordinator's for good.
func (d *dealings) writeMarker(p *dealer) {
	marker := kmsg.WriteTxnMarkersRequestMarker{
		ProducerID: p.id, ProducerEpoch: p.epoch, Committed: d.oneIn(4),
		CoordinatorEpoch: pick[int32](d.sequence, 0, 0, -1), TransactionVersion: pick[int8](d.sequence, 0, 1, 2),
	}
	d.spoil(flaws{
		"past epoch": func() { marker.ProducerEpoch = max(p.epoch-1, 0) },
		"unknown producer": func() {
			marker.ProducerID, marker.ProducerEpoch, marker.CoordinatorEpoch = strangeProducer+1, pick[int16](d.sequence, 0, 1, 2), pick[int32](d.sequence, 0, 1, 2)
		},
	})
	for _, place := range d.places() {
		marker.Topics = append(marker.Topics, kmsg.WriteTxnMarkersRequestMarkerTopic{Topic: place.name, Partitions: place.partitions})
	}
	d.tell(&kmsg.WriteTxnMarkersRequest{Markers: []kmsg.WriteTxnMarkersRequestMarker{marker}})
}

func (d *dealings) describeTransactions() {
	d.tell(&kmsg.DescribeTransactionsRequest{TransactionalIDs: some(d.sequence, d.producers[0].name, d.producers[1].name, "missing"+d.mark, "")})
}

func (d *dealings) listTransactions() {
	req := &kmsg.ListTransactionsRequest{DurationFilterMillis: pick[int64](d.sequence, -1, -1, -1, 2*longMillis)}
	if d.oneIn(2) {
		req.StateFilters = some(d.sequence, "Empty", "Ongoing", "CompleteCommit", "CompleteAbort", "PrepareCommit", "Dead", "ongoing", "nonsense")
	}
	if d.oneIn(3) {
		req.ProducerIDFilters = some(d.sequence, d.producers[0].id, d.producers[1].id, strangeProducer)
	}
	if d.oneIn(2) {
		req.TransactionalIDPattern = new(pick(d.sequence, "x.*", "x", "", "[xy]-.*", "(?i)Y.*", "("))
	}
	d.tell(req)
}
