package httpapi

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// access is what a route asks of its caller. The zero value asks for the admin.
type access struct {
	public bool
	// allows judges a token with a scope, by the request's path and query.
	allows func(*call) error
	// actsForName has the state machine refuse the token if {name} is a member, or another's worker.
	actsForName bool
}

var (
	admin    = access{}
	anyone   = access{public: true}
	anyToken = access{allows: func(*call) error { return nil }}

	// The keys that a request changes are judged as its command is made: see [caller.mayRun].
	byCommand = anyToken
	// readsKeys is for the key in the path, ?key= or ?prefix=.
	readsKeys = access{allows: (*call).mayReadKeys}
	// These are for {type}.
	readsType  = access{allows: func(c *call) error { return c.mayReadType(c.path.entity.Type) }}
	writesType = access{allows: func(c *call) error { return c.mayWriteType(c.path.entity.Type) }}
	// A route for which some type will do shows only the types that the caller may read.
	readsSomeType = access{allows: (*call).mayReadSomeType}
	// A route for which some type will do to begin with must then judge the one that it is given.
	writesSomeType = access{allows: (*call).mayWriteSomeType}
	// holds is for a token that can have workers.
	holds = access{allows: (*call).mayHold}

	snapshots = access{allows: (*call).maySnapshot}
	watches   = access{allows: (*call).mayWatch}
)

func (a access) forName() access {
	a.actsForName = true
	return a
}

// authorize judges a request whose caller is known.
func (c *call) authorize(needs access) error {
	switch {
	case c.token == nil:
		return nil
	case needs.allows == nil:
		return api.ErrForbidden.Errorf("the token %q may not use this route; it needs the admin token", c.token.Name)
	case needs.actsForName:
		c.actsFor = c.path.name
	}
	return needs.allows(c)
}

func (c *call) mayReadKeys() error {
	name := cmp.Or(c.query.Get("key"), c.query.Get("prefix"))
	if c.path.key != nil {
		name = *c.path.key
	}
	key, err := api.ParseKey(name)
	return cmp.Or(err, c.mayRead(key))
}

func (c *call) maySnapshot() error {
	items, itemsErr := c.flag("items", true)
	ownership, ownershipErr := c.flag("ownership", false)
	err := cmp.Or(itemsErr, ownershipErr)
	if ownership {
		err = cmp.Or(err, c.mayReadType(api.AllTypes))
	}
	if items || !ownership {
		err = cmp.Or(err, c.mayReadKeys())
	}
	return err
}

func (c *call) mayWatch() error {
	var w watcher
	if err := w.parse(c); err != nil {
		return err
	}
	if w.watch.FollowsOwnership() {
		return c.mayReadType(cmp.Or(w.watch.EntityType, api.AllTypes))
	}
	return c.mayRead(w.watch.Prefix)
}

func (c *call) mayReadSomeType() error {
	if entityType := c.query.Get("type"); entityType != "" {
		return c.mayReadType(entityType)
	}
	if len(c.token.ReadTypes)+len(c.token.WriteTypes) == 0 {
		return api.ErrForbidden.Errorf("the token %q may read no entity type; use one that was created with --read-type", c.token.Name)
	}
	return nil
}

func (c *call) mayWriteSomeType() error {
	if len(c.token.WriteTypes) == 0 {
		return api.ErrForbidden.Errorf("the token %q may write no entity type; use one that was created with --write-type", c.token.Name)
	}
	return nil
}

func (c *call) mayHold() error {
	if len(c.token.WriteTypes) == 0 {
		return api.ErrForbidden.Errorf("the token %q may write no entity type, so it can have no worker; use one that was created with --write-type", c.token.Name)
	}
	return nil
}

// mayRun judges the keys of a command. Any other command has been judged by its route.
func (who *caller) mayRun(cmd *pb.Command) error {
	if who.token == nil {
		return nil
	}
	switch op := cmd.Op.(type) {
	case *pb.Command_Txn:
		// Both branches count, so that a refusal says nothing of the conditions.
		return cmp.Or(checkEach("if", op.Txn.Conditions, who.mayTest), checkEach("then", op.Txn.Then, who.mayDo), checkEach("else", op.Txn.Otherwise, who.mayDo))
	case *pb.Command_DeletePrefix:
		return who.mayWrite(op.DeletePrefix.Prefix)
	case *pb.Command_Rollback:
		return who.mayWrite(cmp.Or(op.Rollback.Key, op.Rollback.Prefix))
	}
	return nil
}

func (who *caller) mayTest(condition *pb.Condition) error {
	if fence := condition.GetFence(); fence != nil {
		return who.mayReadType(fence.Entity.GetType())
	}
	return who.mayRead(condition.Key)
}

func (who *caller) mayDo(op *pb.Op) error {
	if op.Kind == pb.Op_GET {
		return who.mayRead(op.Key)
	}
	return who.mayWrite(op.Key)
}

func (who *caller) mayRead(key string) error {
	if who.token == nil || who.token.Reads(key) {
		return nil
	}
	return who.forbid("read", key, who.token.Read, who.token.Write)
}

func (who *caller) mayWrite(key string) error {
	if who.token == nil || who.token.Writes(key) {
		return nil
	}
	return who.forbid("write", key, who.token.Write)
}

func (who *caller) seesType(entityType string) bool {
	return who.token == nil || who.token.ReadsType(entityType)
}

func (who *caller) mayReadType(entityType string) error {
	if who.seesType(entityType) {
		return nil
	}
	return who.forbid("read the entities of type", entityType, who.token.ReadTypes, who.token.WriteTypes)
}

func (who *caller) mayWriteType(entityType string) error {
	if who.token == nil || who.token.WritesType(entityType) {
		return nil
	}
	return who.forbid("write the entities of type", entityType, who.token.WriteTypes)
}

func (who *caller) forbid(verb, object string, allowed ...[]string) error {
	return api.ErrForbidden.Errorf("the token %q may not %s %.200q; its scope for that is %.300s",
		who.token.Name, verb, object, cmp.Or(strings.Join(slices.Concat(allowed...), ", "), "empty"))
}

// visible leaves out what is of a type that the caller may not read.
func visible[T any](who *caller, all iter.Seq[T], typeOf func(T) string) iter.Seq[T] {
	return func(yield func(T) bool) {
		for v := range all {
			if who.seesType(typeOf(v)) && !yield(v) {
				return
			}
		}
	}
}
