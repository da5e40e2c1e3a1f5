package httpapi

import (
	"cmp"
	"context"
	"iter"
	"net/http"
	"strconv"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// keyOr chooses between the two things that one route does, by whether ?key= is there.
func keyOr(one, many handler) handler {
	return func(ctx context.Context, c *call) error {
		if !c.query.Has("key") {
			return many(ctx, c)
		}
		for _, name := range []string{"prefix", "limit", "after", "all"} {
			if c.query.Has(name) {
				return api.ErrInvalid.Errorf("key names one key, so %s cannot go with it", name)
			}
		}
		return one(ctx, c)
	}
}

func putKey(ctx context.Context, c *call) error {
	key, keyErr := c.key()
	lease, leaseErr := c.lease()
	if err := cmp.Or(keyErr, leaseErr, api.CheckValue(key, c.body)); err != nil {
		return err
	}
	result, err := c.writeOne(ctx, &pb.Op{Kind: pb.Op_PUT, Key: key, Value: c.body, Lease: lease})
	if err != nil {
		return err
	}
	setETag(c.w, result.Revision)
	return reply(c, api.WriteResult{Revision: result.Revision})
}

func deleteKey(ctx context.Context, c *call) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	result, err := c.writeOne(ctx, &pb.Op{Kind: pb.Op_DELETE, Key: key})
	if err != nil {
		return err
	}
	return reply(c, result.Deletion())
}

// writeOne commits one operation, on the conditions in the request's headers.
func (c *call) writeOne(ctx context.Context, op *pb.Op) (*pb.Result, error) {
	txn := &pb.Txn{Then: []*pb.Op{op}}
	require := func(test *pb.Condition) {
		test.Key = op.Key
		txn.Conditions = append(txn.Conditions, test)
	}
	for _, tag := range c.r.Header.Values("If-Match") {
		revision, err := strconv.ParseUint(strings.Trim(tag, `"`), 10, 64)
		switch {
		case tag == "*":
			require(&pb.Condition{Test: &pb.Condition_Exists{Exists: true}})
		case err == nil:
			require(&pb.Condition{Test: &pb.Condition_Revision{Revision: revision}})
		default:
			return nil, api.ErrInvalid.Errorf(`If-Match is %.100q; give one revision, as in "42", or *`, tag)
		}
	}
	for _, tag := range c.r.Header.Values("If-None-Match") {
		if tag != "*" {
			return nil, api.ErrInvalid.Errorf("If-None-Match is %.100q; a write takes only *", tag)
		}
		require(&pb.Condition{Test: &pb.Condition_Exists{Exists: false}})
	}
	return c.write(ctx, txnCommand(txn))
}

func deletePrefix(ctx context.Context, c *call) error {
	if !c.query.Has("prefix") {
		return api.ErrInvalid.Errorf("name what to delete: a key in the path, ?key= or ?prefix=")
	}
	prefix, prefixErr := api.ParseFolder(c.query.Get("prefix"))
	all, allErr := c.flag("all", false)
	switch err := cmp.Or(prefixErr, allErr); {
	case err != nil:
		return err
	case prefix == "/" && !all:
		return api.ErrInvalid.Errorf("the prefix / deletes every key; add all=true if that is meant")
	case c.r.Header["If-Match"] != nil || c.r.Header["If-None-Match"] != nil:
		return api.ErrInvalid.Errorf("a prefix cannot be deleted on a condition; use a transaction")
	}
	result, err := c.write(ctx, &pb.Command{Op: &pb.Command_DeletePrefix{DeletePrefix: &pb.DeletePrefix{Prefix: prefix}}})
	if err != nil {
		return err
	}
	return reply(c, api.DeleteResult{Revision: result.Revision, Deleted: int(result.Changed)})
}

func getKey(ctx context.Context, c *call) error {
	key, err := c.key()
	if err != nil {
		return err
	}
	view, revision, err := c.readAt(ctx)
	if err != nil {
		return err
	}
	item, found, err := view.ItemAt(revision, key)
	if err != nil {
		return err
	}
	if !found {
		return api.ErrNotFound.Errorf("the key %q does not exist at revision %d", key, revision)
	}
	setETag(c.w, item.Revision)
	c.w.Header().Set("Content-Type", "application/octet-stream")
	c.w.Header().Set("Content-Length", strconv.Itoa(len(item.Value)))
	_, _ = c.w.Write(item.Value) // It fails only if the caller has gone.
	return nil
}

func listKeys(ctx context.Context, c *call) error {
	after, afterErr := c.afterKey()
	limit, limitErr := c.limit()
	if err := cmp.Or(afterErr, limitErr); err != nil {
		return err
	}
	_, revision, items, err := c.readItems(ctx, after)
	if err != nil {
		return err
	}
	first, more := page(items, limit, itemSize)
	return reply(c, api.List{Revision: revision, Items: first, More: more})
}

// readAt is read for a route that takes ?revision=. Without one, the revision is the view's.
func (c *call) readAt(ctx context.Context) (*fsm.View, uint64, error) {
	revision, err := c.number("revision")
	if err != nil {
		return nil, 0, err
	}
	view, err := c.read(ctx)
	if err != nil {
		return nil, 0, err
	}
	if revision == nil {
		return view, view.Revision(), nil
	}
	return view, *revision, nil
}

// readItems returns the items that ?prefix= and ?revision= select.
func (c *call) readItems(ctx context.Context, after string) (*fsm.View, uint64, iter.Seq[api.Item], error) {
	prefix, err := c.prefix()
	if err != nil {
		return nil, 0, nil, err
	}
	view, revision, err := c.readAt(ctx)
	if err != nil {
		return nil, 0, nil, err
	}
	items, err := view.ItemsAt(revision, prefix, after)
	return view, revision, items, err
}

func itemSize(item api.Item) int { return len(item.Key) + len(item.Value) }

func setETag(w http.ResponseWriter, revision uint64) {
	w.Header().Set("ETag", `"`+formatRevision(revision)+`"`)
}
