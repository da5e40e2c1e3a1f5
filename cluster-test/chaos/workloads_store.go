package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

const (
	groupsPrefix = "/groups/"
	keysPerGroup = 3
	// The search for a linearization grows with the length of a group's history,
	// and doubles with each unknown outcome in it. So a group is left at these limits.
	answersPerGroup  = 300
	unknownsPerGroup = 4
)

// groups says which few keys all clients are contending for.
type groups struct {
	mu                        sync.Mutex
	number, answers, unknowns int
}

func (g *groups) current() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.answers >= answersPerGroup || g.unknowns >= unknownsPerGroup {
		g.number, g.answers, g.unknowns = g.number+1, 0, 0
	}
	return g.prefix()
}

func (g *groups) prefix() string { return fmt.Sprintf("%s%d/", groupsPrefix, g.number) }

func (g *groups) count(op history.Op) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if op.Group != g.prefix() {
		return
	}
	switch op.Outcome {
	case history.Unknown:
		g.unknowns++
	case history.Done, history.Refused:
		g.answers++
	}
}

func keysOf(group string) (keys []string) {
	for i := range keysPerGroup {
		keys = append(keys, group+strconv.Itoa(i))
	}
	return keys
}

// writeKeys puts, deletes, compares and swaps, and runs transactions. Its
// conditions are what it last saw, so they hold about as often as not.
func writeKeys(ctx context.Context, a *actor) {
	seen := make(map[string]history.Cell)
	for a.pause(ctx, 120*time.Millisecond) {
		op := history.Op{Group: a.groups.current()}
		keys := keysOf(op.Group)
		a.random.Shuffle(len(keys), func(i, j int) { keys[i], keys[j] = keys[j], keys[i] })
		write := func(i int) history.Cell { return history.Cell{Key: keys[i], Value: a.value()} }
		expected := seen[keys[0]]
		expected.Key = keys[0]

		switch a.random.IntN(12) {
		case 0, 1:
			op.Then = []history.Cell{write(0)}
			op = a.put(op)
		case 2, 3:
			op.If, op.Then = []history.Cell{expected}, []history.Cell{write(0)}
			op = a.put(op)
		case 4, 5:
			op.If, op.Then, op.Else = []history.Cell{expected}, []history.Cell{write(0), write(1), {Key: keys[2]}}, []history.Cell{write(2)}
			op = a.txn(op)
		case 6:
			op = a.delete(op, keys[0])
		case 7:
			op = a.deleteGroup(op)
		case 8, 9:
			op = a.get(a.client, op, keys[0])
		default:
			op = a.list(a.client, op)
		}
		for _, cell := range op.Read {
			seen[cell.Key] = cell
		}
		for _, cell := range op.Acknowledged() {
			if seen[cell.Key] = (history.Cell{Key: cell.Key}); cell.Value != "" {
				seen[cell.Key] = history.Cell{Key: cell.Key, Value: cell.Value, Revision: op.Revision}
			}
		}
	}
}

// crowdOneClient makes many calls at once on one client, which sends them in
// batches. Each has keys of its own, so that the crowd does not widen the search.
func crowdOneClient(ctx context.Context, a *actor) {
	const callers, burstsPerGroup = 8, 6
	for burst := 0; a.pause(ctx, 800*time.Millisecond); burst++ {
		var calls sync.WaitGroup
		for caller := range callers {
			op := history.Op{Group: fmt.Sprintf("%s%s-%d-%d/", groupsPrefix, a.name, caller, burst/burstsPerGroup)}
			key, choice := keysOf(op.Group)[0], a.random.IntN(4)
			calls.Go(func() {
				switch choice {
				case 0:
					a.delete(op, key)
				case 1:
					a.get(a.client, op, key)
				default:
					op.Then = []history.Cell{{Key: key, Value: a.value()}}
					a.put(op)
				}
			})
		}
		calls.Wait()
	}
}

// readOneNode keeps asking one node, even while that is cut off or has just woken:
// other clients would have left it, and never see its stale answers.
func readOneNode(ctx context.Context, a *actor) {
	node := a.connect(callTimeout/4, a.Endpoints()[a.number])
	for a.pause(ctx, 100*time.Millisecond) {
		op := history.Op{Group: a.groups.current()}
		if a.random.IntN(2) == 0 {
			a.list(node, op)
		} else {
			a.get(node, op, pick(a.random, keysOf(op.Group)))
		}
	}
}

// do makes a call, and records it. A call is never cancelled, only timed out.
func (a *actor) do(kind string, op history.Op, call func(context.Context, *history.Op) error) history.Op {
	op.Client, op.Kind, op.Outcome, op.Call = a.name, kind, history.Done, a.record.Now()
	err := call(context.Background(), &op)
	op.Return = a.record.Now()
	switch {
	case err == nil:
	case errors.Is(err, api.ErrPreconditionFailed):
		op.Outcome = history.Refused
	case errors.Is(err, api.ErrOutcomeUnknown):
		op.Outcome, op.Error = history.Unknown, err.Error()
	default:
		op.Outcome, op.Error = history.Failed, err.Error()
	}
	a.record.Op(op)
	a.groups.count(op)
	return op
}

// put tests a revision, where the history has the value: as values are unique, the two agree.
func (a *actor) put(op history.Op) history.Op {
	kind, options := "put", []client.WriteOption(nil)
	if op.If != nil {
		kind, options = "compare-and-swap", append(options, client.IfRevision(op.If[0].Revision))
	}
	return a.do(kind, op, func(ctx context.Context, op *history.Op) (err error) {
		op.Revision, err = a.client.Put(ctx, op.Then[0].Key, []byte(op.Then[0].Value), options...)
		return err
	})
}

func (a *actor) delete(op history.Op, key string) history.Op {
	op.Then = []history.Cell{{Key: key}}
	return a.do("delete", op, func(ctx context.Context, op *history.Op) error {
		result, err := a.client.Delete(ctx, key)
		if op.Revision = result.Revision; err == nil && result.Deleted == 0 {
			op.Read = op.Then
		}
		return err
	})
}

func (a *actor) deleteGroup(op history.Op) history.Op {
	for _, key := range keysOf(op.Group) {
		op.Then = append(op.Then, history.Cell{Key: key})
	}
	return a.do("delete-prefix", op, func(ctx context.Context, op *history.Op) error {
		result, err := a.client.DeletePrefix(ctx, op.Group)
		op.Revision = result.Revision
		return err
	})
}

// txn reads the op's group, if it has one, before it writes.
func (a *actor) txn(op history.Op) history.Op {
	var txn api.Txn
	for _, cell := range op.If {
		if cell.Value == "" {
			txn.If = append(txn.If, api.IfExists(cell.Key, false))
		} else {
			txn.If = append(txn.If, api.IfValue(cell.Key, []byte(cell.Value)))
		}
	}
	if op.Fence != nil {
		txn.If = append(txn.If, api.IfToken(op.Fence.EntityID, op.Fence.FencingToken))
	}
	txn.Then, txn.Else = branch(op.Group, op.Then), branch(op.Group, op.Else)
	return a.do("txn", op, func(ctx context.Context, op *history.Op) error {
		result, err := a.client.Txn(ctx, txn)
		if op.Revision = result.Revision; !result.Succeeded {
			op.Outcome = history.Refused
		}
		for _, r := range result.Results {
			if r.Kind == api.OpGet {
				op.Read = append(op.Read, history.Cell{Key: r.Key, Value: string(r.Value), Revision: r.Revision})
			}
		}
		return err
	})
}

func branch(group string, writes []history.Cell) (ops []api.Op) {
	if group != "" && writes != nil {
		for _, key := range keysOf(group) {
			ops = append(ops, api.Get(key))
		}
	}
	for _, cell := range writes {
		if cell.Value == "" {
			ops = append(ops, api.Delete(cell.Key))
		} else {
			ops = append(ops, api.Put(cell.Key, []byte(cell.Value)))
		}
	}
	return ops
}

func (a *actor) get(c *client.Client, op history.Op, key string) history.Op {
	return a.do("get", op, func(ctx context.Context, op *history.Op) error {
		item, err := c.Get(ctx, key)
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return err
		}
		op.Read = []history.Cell{{Key: key, Value: string(item.Value), Revision: item.Revision}}
		return nil
	})
}

func (a *actor) list(c *client.Client, op history.Op) history.Op {
	return a.do("list", op, func(ctx context.Context, op *history.Op) error {
		list, err := c.List(ctx, op.Group, client.Page{})
		if err != nil {
			return err
		}
		op.Revision = list.Revision
		for _, item := range list.Items {
			op.Read = append(op.Read, history.Cell{Key: item.Key, Value: string(item.Value), Revision: item.Revision})
		}
		for _, key := range keysOf(op.Group) {
			if !slices.ContainsFunc(op.Read, func(c history.Cell) bool { return c.Key == key }) {
				op.Read = append(op.Read, history.Cell{Key: key})
			}
		}
		return nil
	})
}
