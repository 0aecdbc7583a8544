package txn

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/klamm-io/klamm/internal/kafka"
)

func TestAStartThatItsRetryHasOvertakenFencesNobody(t *testing.T) {
	run(t, func(f *fixture) {
		quick, controller := f.opts.NewProducerID, make(chan struct{})
		f.opts.NewProducerID = func(ctx context.Context) (kafka.ProducerID, error) {
			<-controller
			return quick(ctx)
		}
		abandoned := make(chan error, 1)
		go func() {
			_, err := f.tryInit(NoProducer())
			abandoned <- err
		}()
		synctest.Wait()

		f.opts.NewProducerID = quick
		p, err := f.tryInit(NoProducer())
		f.must(err)
		close(controller)
		f.wantErr("the first request", <-abandoned, kerr.CoordinatorLoadInProgress)
		f.must(f.Add(f.Context(), testID, p, []kafka.TopicPartition{{Topic: "t"}}, bumping))
		f.want("requests remembered", len(f.starts.latest), "0")
	})
}
