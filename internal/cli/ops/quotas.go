package ops

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// require fails if the cluster lacks an API that Apache Kafka has.
func (c *Cluster) require(ctx context.Context, api kmsg.Key, feature string) error {
	req := kmsg.NewPtrApiVersionsRequest()
	req.ClientSoftwareName, req.ClientSoftwareVersion = "klamm", "tools"
	resp, err := req.RequestWith(ctx, c.one)
	if err == nil {
		err = kerr.ErrorForCode(resp.ErrorCode)
	}
	if err != nil {
		return fmt.Errorf("cannot ask what the cluster serves: %w", err)
	}
	if !slices.ContainsFunc(resp.ApiKeys, func(k kmsg.ApiVersionsResponseApiKey) bool { return k.ApiKey == int16(api) }) {
		return fmt.Errorf("this cluster has no %s: Klamm does not serve them, and Apache Kafka does", feature)
	}
	return nil
}

// Quotas returns the quotas of the entities that have just the filter's parts.
func (c *Cluster) Quotas(ctx context.Context, filter []kadm.DescribeClientQuotaComponent) (kadm.DescribedClientQuotas, error) {
	if err := c.require(ctx, kmsg.DescribeClientQuotas, "quotas"); err != nil {
		return nil, err
	}
	quotas, err := c.admin.DescribeClientQuotas(ctx, true, filter)
	if err != nil {
		return nil, fmt.Errorf("cannot read the quotas: %w", err)
	}
	return quotas, nil
}

// AlterQuotas changes the quotas of one entity.
func (c *Cluster) AlterQuotas(ctx context.Context, change kadm.AlterClientQuotaEntry) error {
	if err := c.require(ctx, kmsg.AlterClientQuotas, "quotas"); err != nil {
		return err
	}
	results, err := c.admin.AlterClientQuotas(ctx, []kadm.AlterClientQuotaEntry{change})
	for _, r := range results {
		err = cmp.Or(err, explained(r.Err, r.ErrMessage))
	}
	if err != nil {
		return cannot("alter the quotas", err)
	}
	return nil
}

// Credentials describes those of the users that have SCRAM credentials, or all that do.
func (c *Cluster) Credentials(ctx context.Context, users ...string) (found []kadm.DescribedUserSCRAM, _ error) {
	results, err := c.admin.DescribeUserSCRAMs(ctx, users...)
	for _, r := range results.Sorted() {
		if !errors.Is(r.Err, kerr.ResourceNotFound) {
			found, err = append(found, r), cmp.Or(err, explained(r.Err, r.ErrMessage))
		}
	}
	if err != nil {
		return nil, cannot("read the credentials", err)
	}
	return found, nil
}

// AlterCredentials deletes and sets SCRAM credentials.
func (c *Cluster) AlterCredentials(ctx context.Context, unset []kadm.DeleteSCRAM, set []kadm.UpsertSCRAM) error {
	if err := c.require(ctx, kmsg.AlterUserSCRAMCredentials, "SCRAM credentials"); err != nil {
		return err
	}
	results, err := c.admin.AlterUserSCRAMs(ctx, unset, set)
	for _, r := range results {
		err = cmp.Or(err, explained(r.Err, r.ErrMessage))
	}
	if err != nil {
		return cannot("alter the credentials", err)
	}
	return nil
}
