package httpapi

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

// keyOr chooses between the two things that one route does, by whether ?key= is there.
func keyOr(one, many handler) handler {
	return func(ctx context.Context, c *call) error {
		if !c.query.Has("key") {
			return many(ctx, c)
		}
		for _, name := range []string{"prefix", "limit", "after", "all"} {
			c.require(!c.query.Has(name), "key names one key, so %s cannot go with it", name)
		}
		return one(ctx, c)
	}
}

func putKey(ctx context.Context, c *call) error {
	op := &pb.Op{Kind: pb.Op_PUT, Key: c.key(), Value: c.body, Lease: c.lease()}
	if c.query.Has("ttl") {
		ttl, err := time.ParseDuration(c.query.Get("ttl"))
		c.require(err == nil && ttl > 0, `ttl is %.100q; give a duration such as "30s"`, c.query.Get("ttl"))
		op.Ttl = int64(ttl)
	}
	return change(ctx, c, c.conditional(op), func(r *pb.Result) api.WriteResult {
		c.setETag(r.Revision)
		return api.WriteResult{Revision: r.Revision}
	})
}

func deleteKey(ctx context.Context, c *call) error {
	if c.flag("forget", false) {
		return c.deleteMany(ctx, &pb.Command{Op: &pb.Command_Forget{Forget: &pb.Forget{Key: c.key()}}})
	}
	return change(ctx, c, c.conditional(&pb.Op{Kind: pb.Op_DELETE, Key: c.key()}), (*pb.Result).Deletion)
}

// conditional returns the command of one operation, on the conditions in the request's headers.
func (c *call) conditional(op *pb.Op) *pb.Command {
	txn := &pb.Txn{Then: []*pb.Op{op}}
	for _, tag := range c.r.Header.Values("If-Match") {
		condition := &pb.Condition{Key: op.Key, Test: &pb.Condition_Exists{Exists: true}}
		if tag != "*" {
			revision, err := strconv.ParseUint(strings.Trim(tag, `"`), 10, 64)
			c.require(err == nil, `If-Match is %.100q; give one revision, as in "42", or *`, tag)
			condition.Test = &pb.Condition_Revision{Revision: revision}
		}
		txn.Conditions = append(txn.Conditions, condition)
	}
	for _, tag := range c.r.Header.Values("If-None-Match") {
		c.require(tag == "*", "If-None-Match is %.100q; a write takes only *", tag)
		txn.Conditions = append(txn.Conditions, &pb.Condition{Key: op.Key, Test: &pb.Condition_Exists{Exists: false}})
	}
	return txnCommand(txn)
}

func deletePrefix(ctx context.Context, c *call) error {
	c.require(c.query.Has("prefix"), "name what to delete: a key in the path, ?key= or ?prefix=")
	prefix := c.parsed(api.ParseFolder(c.query.Get("prefix")))
	c.require(c.flag("all", false) || prefix != "/", "the prefix / deletes every key; add all=true if that is meant")
	if c.flag("forget", false) {
		return c.deleteMany(ctx, &pb.Command{Op: &pb.Command_Forget{Forget: &pb.Forget{Prefix: prefix}}})
	}
	return c.deleteMany(ctx, &pb.Command{Op: &pb.Command_DeletePrefix{DeletePrefix: &pb.DeletePrefix{Prefix: prefix}}})
}

func (c *call) deleteMany(ctx context.Context, cmd *pb.Command) error {
	c.require(c.r.Header["If-Match"] == nil && c.r.Header["If-None-Match"] == nil,
		"a prefix cannot be deleted on a condition, nor a history erased; use a transaction")
	return change(ctx, c, cmd, func(r *pb.Result) api.DeleteResult {
		return api.DeleteResult{Revision: r.Revision, Deleted: int(r.Changed)}
	})
}

func getKey(ctx context.Context, c *call) error {
	key, at := c.key(), c.moment("revision")
	view, err := c.read(ctx, service.Key(key))
	if err != nil {
		return err
	}
	revision := at.in(view, fsm.Scope{Key: key})
	item, found, err := view.ItemAt(revision, key)
	if err != nil {
		return err
	}
	if !found {
		return api.ErrNotFound.Errorf("the key %q does not exist at revision %d", key, revision)
	}
	if err := c.request.Reserve(ctx, len(item.Value)); err != nil {
		return err
	}
	c.setETag(item.Revision)
	return c.send("application/octet-stream", item.Value)
}

func listKeys(ctx context.Context, c *call) error {
	prefix, after, limit, at := c.prefix(), c.optionalKey("after"), c.limit(), c.moment("revision")
	view, err := c.read(ctx, service.Keys(prefix))
	if err != nil {
		return err
	}
	list := api.List{Revision: at.in(view, fsm.Scope{Prefix: prefix})}
	items, err := view.ItemsAt(list.Revision, prefix, after, service.PageLimit(limit)+1)
	if err != nil {
		return err
	}
	if list.Items, list.More, err = service.Page(ctx, c.request, items, limit, itemSize); err != nil {
		return err
	}
	if c.r.Header.Get("Accept") == pb.ListContentType {
		return c.sendBinary(pb.ListContentType, pb.NewList(list))
	}
	return reply(c, list)
}

// revisionOr returns the revision that was asked for, or else the view's.
func revisionOr(asked *uint64, view *fsm.View) uint64 { return *cmp.Or(asked, new(view.Revision())) }

func itemSize(item api.Item) int { return len(item.Key) + len(item.Value) }

func (c *call) setETag(revision uint64) { c.w.Header().Set("ETag", `"`+formatRevision(revision)+`"`) }
