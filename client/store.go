package client

import (
	"bytes"
	"context"
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Put writes a key, and returns the revision of the write.
func (c *Client) Put(ctx context.Context, key string, value []byte, opts ...WriteOption) (uint64, error) {
	txn := sharedWrite(&pb.Op{Kind: pb.Op_PUT, Key: key, Value: value}, putWrite, opts)
	return share(ctx, &c.writes, txn, func(result *pb.Result) (uint64, error) {
		return result.Revision, nil
	}, func(e earlier) (uint64, error) {
		r := newWrite(http.MethodPut, "/v1/kv").key("key", key).writing(putWrite, opts).after(e)
		r.fail(api.CheckValue(key, value))
		r.body = bytes.Clone(value) // net/http may still read it after the call has returned
		result, err := call[api.WriteResult](ctx, c, r)
		return result.Revision, err
	})
}

// Get returns a key's value and the revision that wrote it, or [api.ErrNotFound].
func (c *Client) Get(ctx context.Context, key string, opts ...ReadOption) (api.Item, error) {
	txn := sharedRead(key, opts)
	return share(ctx, &c.reads, txn, func(result *pb.Result) (api.Item, error) {
		key, got := txn.Then[0].Key, result.Ops[0]
		if !got.Found {
			return api.Item{}, api.ErrNotFound.Errorf("the key %q does not exist at revision %d", key, result.Revision)
		}
		if got.Value == nil {
			got.Value = []byte{} // Empty is not absent.
		}
		return api.Item{Key: key, Value: got.Value, Revision: got.Revision}, nil
	}, func(e earlier) (api.Item, error) {
		return c.getAlone(ctx, newRead(http.MethodGet, "/v1/kv").key("key", key).reading(opts).after(e))
	})
}

func (c *Client) getAlone(ctx context.Context, r *request) (api.Item, error) {
	rep, err := c.send(ctx, r)
	if err != nil {
		return api.Item{}, err
	}
	// A proxy that compresses the value marks the tag as weak.
	tag := strings.TrimPrefix(rep.header.Get("ETag"), "W/")
	revision, err := strconv.ParseUint(strings.Trim(tag, `"`), 10, 64)
	if err != nil {
		return api.Item{}, api.ErrInvalid.Errorf("the reply of %s has no revision; check that it is a Tenure node", c.nodes.urls[rep.node])
	}
	return api.Item{Key: r.query.Get("key"), Value: rep.body, Revision: revision}, nil
}

// Delete deletes a key. It is no error if the key is absent.
func (c *Client) Delete(ctx context.Context, key string, opts ...WriteOption) (api.DeleteResult, error) {
	txn := sharedWrite(&pb.Op{Kind: pb.Op_DELETE, Key: key}, keyWrite, opts)
	return share(ctx, &c.writes, txn, func(result *pb.Result) (api.DeleteResult, error) {
		return result.Deletion(), nil
	}, func(e earlier) (api.DeleteResult, error) {
		return call[api.DeleteResult](ctx, c, newWrite(http.MethodDelete, "/v1/kv").key("key", key).writing(keyWrite, opts).after(e))
	})
}

// DeletePrefix deletes every key under a prefix, which must end in a slash. It
// refuses the prefix "/": see [Client.DeleteAll].
func (c *Client) DeletePrefix(ctx context.Context, prefix string, opts ...WriteOption) (api.DeleteResult, error) {
	return call[api.DeleteResult](ctx, c, newWrite(http.MethodDelete, "/v1/kv").folder(prefix).writing(anyWrite, opts))
}

// DeleteAll deletes every key in the store.
func (c *Client) DeleteAll(ctx context.Context, opts ...WriteOption) (api.DeleteResult, error) {
	return call[api.DeleteResult](ctx, c, newWrite(http.MethodDelete, "/v1/kv").folder("/").flag("all", true).writing(anyWrite, opts))
}

// List returns one page of the keys that start with a prefix.
func (c *Client) List(ctx context.Context, prefix string, page Page, opts ...ReadOption) (api.List, error) {
	return callWith(ctx, c, listRequest(prefix, page, opts), decodeList)
}

func listRequest(prefix string, page Page, opts []ReadOption) *request {
	r := newRead(http.MethodGet, "/v1/kv").key("prefix", prefix).page(page).reading(opts)
	r.header.Set("Accept", pb.ListContentType)
	return r
}

func decodeList(rep *reply) (api.List, error) {
	if rep.header.Get("Content-Type") != pb.ListContentType {
		return decodeJSON[api.List](rep)
	}
	var list pb.List
	err := proto.Unmarshal(rep.body, &list)
	return list.API(), err
}

// Items ranges over all keys that start with a prefix, in order and as they
// were at one revision. It holds one page at a time. An error is its last
// element: [api.ErrCompacted] if the loop is so slow that the revision is no
// longer kept, or if another cluster has taken this one's place.
func (c *Client) Items(ctx context.Context, prefix string, opts ...ReadOption) iter.Seq2[api.Item, error] {
	return func(yield func(api.Item, error) bool) {
		page, pinned := Page{}, opts
		for {
			r := listRequest(prefix, page, pinned)
			list, err := callWith(ctx, c, r, decodeList)
			if err != nil {
				yield(api.Item{}, err)
				return
			}
			for _, item := range list.Items {
				if !yield(item, nil) {
					return
				}
				page.After = item.Key
			}
			if !list.More || len(list.Items) == 0 {
				return
			}
			pinned = append(slices.Clip(opts), AtRevision(list.Revision), InCluster(r.answeredBy))
		}
	}
}

// Txn applies a transaction as one revision. If a condition fails and txn.Else
// is nil, the error is [api.ErrPreconditionFailed].
func (c *Client) Txn(ctx context.Context, txn api.Txn, opts ...WriteOption) (api.TxnResult, error) {
	r := withJSON(newWrite(http.MethodPost, "/v1/txn"), txn).writing(anyWrite, opts)
	for _, condition := range txn.If {
		r.check(condition.Key)
	}
	for _, op := range slices.Concat(txn.Then, txn.Else) {
		r.check(op.Key)
	}
	if len(r.body) > api.MaxLargeTxnBytes {
		r.fail(api.ErrTooLarge.Errorf("the transaction is %d bytes long as JSON; the limit is %d, so split it", len(r.body), api.MaxLargeTxnBytes))
	}
	return call[api.TxnResult](ctx, c, r)
}
