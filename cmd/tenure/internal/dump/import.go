package dump

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// batchBytes bounds the keys and values of one transaction. JSON at most doubles
// them, which stays well inside any cluster's limit, and other writers wait little.
const batchBytes = 1 << 20

// keyOverhead is what the quota counts for a key besides its name and its value.
const keyOverhead = 96

// Import makes a plan's changes in as many transactions as they need, and returns
// it with the revision of the last. It writes over whatever is there, but deletes
// a key only as it was read. After each transaction it reports how many changes are made.
func Import(ctx context.Context, c *client.Client, p Plan, progress func(made int), opts ...client.WriteOption) (Plan, error) {
	all := batches(p.Changes)
	if len(all) > 1 {
		if err := CheckImport(ctx, c, p, opts...); err != nil {
			return p, fmt.Errorf("nothing was imported: %w", err)
		}
	}
	made := 0
	for _, batch := range all {
		result, err := c.Txn(ctx, importTxn(batch), opts...)
		if err != nil {
			return p, fmt.Errorf("the import stopped at %q, with %d of %d changes made, and is safe to run again: %w", batch[0].Key, made, len(p.Changes), err)
		}
		made, p.Revision = made+len(batch), result.Revision
		progress(made)
	}
	return p, nil
}

// CheckImport returns the error that [Import] would stop with, and changes nothing.
func CheckImport(ctx context.Context, c *client.Client, p Plan, opts ...client.WriteOption) error {
	all := batches(p.Changes)
	// The cluster judges each transaction alone, and the quota goes by their sum.
	if err := checkQuota(ctx, c, all); err != nil {
		return err
	}
	opts = append(slices.Clip(opts), client.DryRun())
	for _, batch := range all {
		if _, err := c.Txn(ctx, importTxn(batch), opts...); err != nil && !errors.Is(err, api.ErrQuotaExceeded) {
			return err
		}
	}
	return nil
}

func checkQuota(ctx context.Context, c *client.Client, batches [][]api.Change) error {
	status, err := c.Status(ctx)
	if err != nil {
		return err
	}
	size := func(item *api.Item) int64 {
		if item == nil {
			return 0
		}
		return int64(keyOverhead + len(item.Key) + len(item.Value))
	}
	used, peak := status.Usage.StoreBytes, int64(0)
	for _, batch := range batches {
		before := used
		for _, change := range batch {
			used += size(change.After) - size(change.Before)
		}
		if used > before {
			peak = max(peak, used)
		}
	}
	if peak > status.Usage.QuotaBytes {
		return api.ErrQuotaExceeded.Errorf("the import would take the store to %d bytes, past its quota of %d; delete something, or raise it with tenure settings --quota-bytes",
			peak, status.Usage.QuotaBytes)
	}
	return nil
}

// batches parts changes into transactions. The deletes come last, so that a key is not missing before its successor is there.
func batches(changes []api.Change) (all [][]api.Change) {
	isDelete := func(change api.Change) bool { return change.After == nil }
	writes := slices.DeleteFunc(slices.Clone(changes), isDelete)
	deletes := slices.DeleteFunc(slices.Clone(changes), func(change api.Change) bool { return !isDelete(change) })
	size := 0
	for _, change := range append(writes, deletes...) {
		bytes := len(change.Key) + len(operation(change).Value)
		if len(all) == 0 || len(all[len(all)-1]) == api.MaxTxnOps || size+bytes > batchBytes {
			all, size = append(all, nil), 0
		}
		all[len(all)-1], size = append(all[len(all)-1], change), size+bytes
	}
	return all
}

func importTxn(batch []api.Change) (txn api.Txn) {
	for _, change := range batch {
		if txn.Then = append(txn.Then, operation(change)); change.After == nil {
			txn.If = append(txn.If, guard(change))
		}
	}
	return txn
}
