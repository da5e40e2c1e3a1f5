package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"github.com/tenure/tenure/api"
)

func TestEveryBatchFitsATransaction(t *testing.T) {
	for _, size := range []int{0, 1000, 100_000, api.MaxValueBytes} {
		put := api.Change{Key: "/k", After: &api.Item{Value: bytes.Repeat([]byte(`"`), size)}}
		ops := importTxn(batches(slices.Repeat([]api.Change{put}, 2*api.MaxTxnOps))[0]).Then
		body, err := json.Marshal(api.Txn{Then: ops})
		if err != nil || len(ops) == 0 || len(ops) > api.MaxTxnOps || len(body) > api.MaxTxnBytes {
			t.Errorf("values of %d bytes: a batch has %d operations in %d bytes, %v", size, len(ops), len(body), err)
		}
	}
}

func TestPlanPastOneTransactionIsRefused(t *testing.T) {
	plan := Plan{Changes: make([]api.Change, api.MaxLargeTxnOps+1)}
	if _, err := Apply(t.Context(), nil, plan); !errors.Is(err, api.ErrTooLarge) {
		t.Errorf("got %v", err)
	}
}
