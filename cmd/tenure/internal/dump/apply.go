package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// Apply makes the changes as one revision, unless a key that they touch has been
// written since the plan was made. It returns the plan with that revision.
func Apply(ctx context.Context, c *client.Client, p Plan, opts ...client.WriteOption) (Plan, error) {
	if len(p.Changes) > api.MaxLargeTxnOps {
		return p, api.ErrTooLarge.Errorf("%d keys would change, and one revision holds %d; split the file", len(p.Changes), api.MaxLargeTxnOps)
	}
	result, err := c.Txn(ctx, p.transaction(), opts...)
	if errors.Is(err, api.ErrPreconditionFailed) {
		return p, fmt.Errorf("someone changed the store after it was compared, so nothing was applied; apply again to see the new difference: %w", err)
	}
	p.Revision = result.Revision
	return p, err
}

// CheckApply returns the error that [Apply] would, and changes nothing.
func CheckApply(ctx context.Context, c *client.Client, p Plan, opts ...client.WriteOption) error {
	_, err := Apply(ctx, c, p, append(slices.Clip(opts), client.DryRun())...)
	return err
}

// CheckInverse returns what would keep the plan's [Plan.Inverse] from being applied,
// such as its size or a rule. It tries writing the keys as they are, and changes nothing.
func CheckInverse(ctx context.Context, c *client.Client, p Plan) error {
	rewrite := Plan{Changes: make([]api.Change, len(p.Changes))}
	for i, change := range p.Changes {
		rewrite.Changes[i] = api.Change{Key: change.Key, Before: change.Before, After: change.Before}
	}
	return CheckApply(ctx, c, rewrite)
}

// transaction also guards the unchanged keys, as far as it has room, so that two
// files applied at once do not leave a mixture. They never make a small one large.
func (p Plan) transaction() (txn api.Txn) {
	// JSON at most doubles a key or a value.
	jsonBytes := func(key string, value []byte) int { return 64 + 2*(len(key)+len(value)) }
	size := 0
	for _, change := range p.Changes {
		op := operation(change)
		txn.If, txn.Then = append(txn.If, guard(change)), append(txn.Then, op)
		size += jsonBytes(op.Key, nil) + jsonBytes(op.Key, op.Value)
	}
	maxConditions, maxBytes := api.MaxTxnOps, api.MaxTxnBytes
	if len(txn.If) > maxConditions {
		maxConditions, maxBytes = api.MaxLargeTxnOps, api.MaxLargeTxnBytes
	}
	for _, item := range p.Unchanged {
		if size += jsonBytes(item.Key, nil); len(txn.If) >= maxConditions || size > maxBytes {
			break
		}
		txn.If = append(txn.If, api.IfRevision(item.Key, item.Revision))
	}
	return txn
}
