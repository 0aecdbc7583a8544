package broker

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"golang.org/x/sync/semaphore"

	"github.com/klamm-io/klamm/internal/kafka"
	"github.com/klamm-io/klamm/internal/marker"
	"github.com/klamm-io/klamm/internal/metadata"
	"github.com/klamm-io/klamm/internal/txn"
	"github.com/klamm-io/klamm/internal/wire"
)

// transactionAPIs lists the APIs of transactions.
func (b *Broker) transactionAPIs() []wire.API {
	return []wire.API{
		wire.Typed(0, 5, b.addPartitionsToTxn),
		wire.Typed(0, 4, b.addOffsetsToTxn),
		wire.Typed(0, 5, b.endTxn),
		wire.Typed(0, 2, b.writeTxnMarkers),
		wire.Typed(0, 6, b.txnOffsetCommit),
		wire.Typed(0, 0, b.describeTransactions),
		wire.Typed(0, 2, b.listTransactions),
	}
}

// startTransactions makes the coordinator, and the two ends of its markers' way.
func (b *Broker) startTransactions() {
	b.markers = marker.NewWriter(b.replicas, b.groups.WriteMarker)
	sender := marker.NewSender(marker.SenderOptions{Self: b.cfg.NodeID, Peers: b.peers, Local: b.markers.Write, Logger: b.logger})
	b.transactions = txn.New(txn.Options{
		Config: b.cfg.Transactions, Logger: b.logger, NewProducerID: b.nextProducerID, Publish: sender.Publish,
		BumpsEpoch: func() bool {
			return b.controller.Image().FeatureLevel(metadata.TransactionVersion) >= kafka.BumpingVersion
		},
	})
	b.checkBudget = semaphore.NewWeighted(b.checkBudgetBytes())
}

func producerOf(id int64, epoch int16) txn.Producer {
	return txn.Producer{ID: kafka.ProducerID(id), Epoch: kafka.ProducerEpoch(epoch)}
}

// fencingCode is the code of a coordinator's error for a client that may be from
// before PRODUCER_FENCED (KIP-588).
func fencingCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return kafka.Code(err)
}
