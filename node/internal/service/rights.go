package service

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// A right returns api.ErrForbidden unless a token's scope has it. The admin has every right.
type right func(*api.Token) error

func anyToken(*api.Token) error { return nil }

func adminOnly(t *api.Token) error {
	return api.ErrForbidden.Errorf("the token %q may not do this; it needs the admin token", t.Name)
}

// readKeys is the right to read a key, or every key under a prefix.
func readKeys(prefix string) right {
	return func(t *api.Token) error { return forbidUnless(t.Reads(prefix), t, "read", prefix, t.Read, t.Write) }
}

func writeKeys(prefix string) right {
	return func(t *api.Token) error { return forbidUnless(t.Writes(prefix), t, "write", prefix, t.Write) }
}

func readType(typ string) right {
	return func(t *api.Token) error {
		return forbidUnless(t.ReadsType(typ), t, "read the entities of type", typ, t.ReadTypes, t.WriteTypes)
	}
}

func writeType(typ string) right {
	return func(t *api.Token) error {
		return forbidUnless(t.WritesType(typ), t, "write the entities of type", typ, t.WriteTypes)
	}
}

// readTypeOrAny is readType, or with "" the right to read some type.
func readTypeOrAny(typ string) right {
	if typ != "" {
		return readType(typ)
	}
	return func(t *api.Token) error {
		if len(t.ReadTypes)+len(t.WriteTypes) == 0 {
			return api.ErrForbidden.Errorf("the token %q may read no entity type; use one that was created with --read-type", t.Name)
		}
		return nil
	}
}

func haveWorkers(t *api.Token) error {
	if len(t.WriteTypes) == 0 {
		return api.ErrForbidden.Errorf("the token %q may write no entity type, so it can have no worker; use one that was created with --write-type", t.Name)
	}
	return nil
}

// runTxn counts both branches, so that a refusal says nothing of the conditions.
func runTxn(txn *pb.Txn) right {
	return func(t *api.Token) error {
		mayTest := func(c *pb.Condition) error {
			if fence := c.GetFence(); fence != nil {
				return readType(fence.Entity.GetType())(t)
			}
			if compare := c.GetCompare(); compare != nil {
				return eachSpan(compare.Keys, readKeys)(t)
			}
			return readKeys(c.Key)(t)
		}
		mayDo := func(op *pb.Op) error {
			switch op.Kind {
			case pb.Op_GET:
				return readKeys(op.Key)(t)
			case pb.Op_RANGE:
				return eachSpan(op.Range.GetKeys(), readKeys)(t)
			case pb.Op_DELETE_RANGE:
				return eachSpan(op.Range.GetKeys(), writeKeys)(t)
			case pb.Op_TXN:
				return runTxn(op.Txn)(t)
			}
			return writeKeys(op.Key)(t)
		}
		return cmp.Or(checkEach("if", txn.Conditions, mayTest), checkEach("then", txn.Then, mayDo), checkEach("else", txn.Otherwise, mayDo))
	}
}

// eachSpan is a right to every key that an interval could hold.
func eachSpan(keys *pb.Interval, toPrefix func(string) right) right {
	var rights []right
	for _, span := range keys.Spans() {
		rights = append(rights, toPrefix(Interval{span.From, span.To}.Prefix()))
	}
	return allOf(rights...)
}

func allOf(rights ...right) right {
	return func(t *api.Token) (err error) {
		for _, needed := range rights {
			err = cmp.Or(err, needed(t))
		}
		return err
	}
}

func forbidUnless(allowed bool, t *api.Token, verb, object string, scope ...[]string) error {
	if allowed {
		return nil
	}
	return api.ErrForbidden.Errorf("the token %q may not %s %.200q; its scope for that is %.300s",
		t.Name, verb, object, cmp.Or(strings.Join(slices.Concat(scope...), ", "), "empty"))
}

// Visible leaves out what is of an entity type that the caller may not read.
func Visible[T any](r *Request, all iter.Seq[T], typeOf func(T) string) iter.Seq[T] {
	scope := r.caller.Scope()
	return func(yield func(T) bool) {
		for v := range all {
			if scope.ReadsType(typeOf(v)) && !yield(v) {
				return
			}
		}
	}
}

// VisibleItems yields, in order, the keys that the caller may read and that sort after the given one.
func (r *Request) VisibleItems(view *fsm.View, after string) iter.Seq[api.Item] {
	scope := r.caller.Scope()
	prefixes := slices.Concat(scope.Read, scope.Write)
	slices.Sort(prefixes)
	return func(yield func(api.Item) bool) {
		last := after // One prefix may lie under another.
		for _, prefix := range prefixes {
			for item := range view.Items(prefix, last) {
				if last = item.Key; !yield(item) {
					return
				}
			}
		}
	}
}
