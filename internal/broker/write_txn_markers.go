package broker

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/klamm-io/klamm/internal/wire"
)

// writeTxnMarkers ends transactions in partitions, for a coordinator or for an
// operator who aborts one by hand.
//
// v2 says whether the marker's epoch was raised for it (KIP-1228).
func (b *Broker) writeTxnMarkers(ctx context.Context, _ *wire.Client, req *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	return b.markers.Write(ctx, req)
}
