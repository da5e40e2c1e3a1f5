package dump

import (
	"context"
	"fmt"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// batchBytes bounds the keys and values of one transaction. JSON at most doubles
// them, which stays well inside the API's limit, and other writers wait little.
const batchBytes = 1 << 20

// Import writes items in as many transactions as they need, and returns the
// revision of the last. After each it reports how many items are written.
func Import(ctx context.Context, c *client.Client, items []api.Item, progress func(written int)) (revision uint64, err error) {
	for written := 0; written < len(items); {
		ops := nextBatch(items[written:])
		result, err := c.Txn(ctx, api.Txn{Then: ops})
		if err != nil {
			return 0, fmt.Errorf("the import stopped at %q, with %d of %d keys written, and is safe to run again: %w", ops[0].Key, written, len(items), err)
		}
		written, revision = written+len(ops), result.Revision
		progress(written)
	}
	return revision, nil
}

func nextBatch(items []api.Item) (ops []api.Op) {
	size := 0
	for _, item := range items {
		size += len(item.Key) + len(item.Value)
		if len(ops) == api.MaxTxnOps || (len(ops) > 0 && size > batchBytes) {
			break
		}
		ops = append(ops, api.Put(item.Key, item.Value))
	}
	return ops
}
