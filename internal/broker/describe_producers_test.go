package broker_test

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/record"
	"github.com/klamm-io/klamm/internal/wire/wiretest"
)

func TestDescribeProducersListsThemAndNamesWhatIsMissing(t *testing.T) {
	n := startDataNode(t)
	n.CreateTopic("t", 1)
	for _, p := range []record.Producer{{ID: 9, Epoch: 2}, {ID: 4}, {ID: 4, BaseSequence: 2}} {
		n.want("writing", "0", n.Produce("t", 0, wiretest.Batch(&p, "a", "b")).ErrorCode)
	}
	req := kmsg.NewPtrDescribeProducersRequest()
	req.Topics = []kmsg.DescribeProducersRequestTopic{
		{Topic: "t", Partitions: []int32{0, 1}}, {Topic: "missing", Partitions: []int32{0}}, {Topic: "a b", Partitions: []int32{0}},
	}
	var codes []int16
	var producers []string
	for _, topic := range n.Do(req).(*kmsg.DescribeProducersResponse).Topics {
		for _, partition := range topic.Partitions {
			codes = append(codes, partition.ErrorCode)
			for _, p := range partition.ActiveProducers {
				producers = append(producers, fmt.Sprint(p.ProducerID, p.ProducerEpoch, p.LastSequence, p.CoordinatorEpoch, p.CurrentTxnStartOffset))
			}
		}
	}
	n.want("the error codes", "[0 3 3 17]", codes)
	n.want("the producers", "[4 0 3 -1 -1 9 2 1 -1 -1]", producers)
}
