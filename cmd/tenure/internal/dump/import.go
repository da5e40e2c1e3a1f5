package dump

import (
	"context"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// batchSize bounds the changes of one transaction, and their keys and values.
type batchSize struct{ changes, bytes int }

// importBatch stays well inside the limits of any cluster, and has other writers wait little.
var importBatch = batchSize{1000, 1 << 20}

// Import makes a plan's changes in as many transactions as they need, the deletes
// last. It writes over whatever is there, but deletes a key only as it was read.
// After each transaction it reports how many changes are made.
func Import(ctx context.Context, c *client.Client, p Plan, progress func(made int), opts ...client.WriteOption) (Plan, error) {
	changes := writesFirst(p.Changes)
	for made := 0; made < len(changes); {
		txn := nextBatch(changes[made:], importBatch)
		result, err := c.Txn(ctx, txn, opts...)
		if err != nil {
			return p, fmt.Errorf("the import stopped at %q, with %d of %d changes made, and is safe to run again: %w", txn.Then[0].Key, made, len(changes), err)
		}
		made, p.Revision = made+len(txn.Then), result.Revision
		progress(made)
	}
	return p, nil
}

func writesFirst(changes []api.Change) (writes []api.Change) {
	var deletes []api.Change
	for _, change := range changes {
		if change.After == nil {
			deletes = append(deletes, change)
		} else {
			writes = append(writes, change)
		}
	}
	return append(writes, deletes...)
}

func nextBatch(changes []api.Change, limit batchSize) (txn api.Txn) {
	size := 0
	for _, change := range changes {
		op := operation(change)
		size += len(op.Key) + len(op.Value)
		if len(txn.Then) == limit.changes || (len(txn.Then) > 0 && size > limit.bytes) {
			break
		}
		if txn.Then = append(txn.Then, op); op.Kind == api.OpDelete {
			txn.If = append(txn.If, guard(change))
		}
	}
	return txn
}
