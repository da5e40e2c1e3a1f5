package dump

import (
	"context"
	"errors"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// Check returns an error if the plan has too many changes for one transaction.
func (p Plan) Check() error {
	if len(p.Changes) > api.MaxLargeTxnOps {
		return api.ErrTooLarge.Errorf("%d keys would change, and one transaction holds %d; split the file", len(p.Changes), api.MaxLargeTxnOps)
	}
	return nil
}

// Apply makes the changes as one revision, unless a key that they touch has
// been written since the plan was made. As far as a transaction has room for
// conditions, that goes for the file's other keys too, so that two files applied
// at once do not leave a mixture.
func Apply(ctx context.Context, c *client.Client, p Plan, opts ...client.WriteOption) (Plan, error) {
	if err := p.Check(); err != nil {
		return p, err
	}
	var txn api.Txn
	for _, change := range p.Changes {
		txn.If, txn.Then = append(txn.If, guard(change)), append(txn.Then, operation(change))
	}
	for _, item := range p.Unchanged[:min(len(p.Unchanged), max(api.MaxTxnOps-len(txn.If), 0))] {
		txn.If = append(txn.If, api.IfRevision(item.Key, item.Revision))
	}
	result, err := c.Txn(ctx, txn, opts...)
	if errors.Is(err, api.ErrPreconditionFailed) {
		return p, fmt.Errorf("someone changed the store after it was compared, so nothing was applied; apply again to see the new difference: %w", err)
	}
	p.Revision = result.Revision
	return p, err
}
