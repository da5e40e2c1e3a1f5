package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// durable holds if the final change log has every value that a client was told
// of, as its writer or as a reader, at the revision that the client was told; and
// if the final store is what that log leads to.
func durable(h *history.History) (acknowledged int, _ error) {
	log := changeLog(h.End.Changes)
	logged := make(map[history.Cell]bool)
	for _, e := range log {
		logged[history.Cell{Key: e.Key, Value: string(e.Value), Revision: e.Revision}] = true
	}
	for _, op := range h.Ops {
		for _, cell := range op.Acknowledged() {
			if cell.Revision = op.Revision; cell.Value != "" && !logged[cell] {
				return 0, fmt.Errorf("the write of %s is lost: %v", cell.Key, op)
			}
			acknowledged++
		}
		for _, cell := range op.Read {
			if cell.Value != "" && !logged[cell] {
				return 0, fmt.Errorf("what was read from %s is lost: %v", cell.Key, op)
			}
		}
	}
	stored := make(map[string]api.Item)
	for _, item := range h.End.Store.Items {
		stored[item.Key] = item
	}
	if err := itemsDiffer(stored, log.at(h.End.Store.Revision).items); err != nil {
		return 0, fmt.Errorf("the final store is not what its change log leads to: %w", err)
	}
	return acknowledged, nil
}

// appliedOnce holds if every revision that changes keys is one whole branch of an
// op of its own, and not of one whose caller was told that it failed. Only the
// deletion of a leased key needs no op. The keys of the etcd API have a judge of their own.
func appliedOnce(h *history.History) (applied int, _ error) {
	authors := make(map[string]int) // by value
	acknowledged := make(map[uint64][]int)
	leased := make(map[string]bool)
	var unknown []int
	for i, op := range h.Ops {
		if op.Leased {
			leased[op.Then[0].Key] = true
		}
		for _, cell := range slices.Concat(op.Then, op.Else) {
			authors[cell.Value] = i
		}
		if op.Outcome == history.Unknown {
			unknown = append(unknown, i)
		} else {
			acknowledged[op.Revision] = append(acknowledged[op.Revision], i)
		}
	}

	s, spent := newState(), make(map[int]bool)
	// The deletions that no op was told of are matched last, as several ops may fit each.
	var orphans [][]int
	for events := range changeLog(h.End.Changes).where(ownKey).revisions() {
		revision := events[0].Revision
		fits := func(i int) bool {
			op := h.Ops[i]
			if op.Outcome == history.Unknown {
				return s.writes(op.Then, events) || s.writes(op.Else, events)
			}
			return op.Revision == revision && s.writes(op.Acknowledged(), events)
		}
		if put := slices.IndexFunc(events, func(e api.Event) bool { return e.Type == api.EventPut }); put >= 0 {
			switch i, known := authors[string(events[put].Value)]; {
			case !known:
				return 0, fmt.Errorf("nobody wrote %s", spell(events[put]))
			case spent[i]:
				return 0, fmt.Errorf("revision %d applies a second time %v", revision, h.Ops[i])
			case !fits(i):
				return 0, fmt.Errorf("revision %d, with %s, is not what the caller was told of %v", revision, spell(events[put]), h.Ops[i])
			default:
				spent[i] = true
			}
		} else if lapse := len(events) == 1 && leased[events[0].Key]; !lapse && !slices.ContainsFunc(acknowledged[revision], fits) {
			suspects := slices.DeleteFunc(slices.Clone(unknown), func(i int) bool { return !fits(i) })
			if orphans = append(orphans, suspects); !matchable(orphans) {
				return 0, fmt.Errorf("no op is left to account for %s", spell(events[0]))
			}
		}
		s.apply(events...)
		applied++
	}
	return applied, nil
}

func ownKey(e api.Event) bool {
	return e.Key != "" && !strings.HasPrefix(e.Key, "/"+history.EtcdFolder) && !strings.HasPrefix(e.Key, "/"+history.MutexFolder)
}

// writes reports whether writing the cells gives exactly these events.
func (s *state) writes(cells []history.Cell, events []api.Event) bool {
	effective := slices.DeleteFunc(slices.Clone(cells), func(c history.Cell) bool {
		_, exists := s.items[c.Key]
		return c.Value == "" && !exists
	})
	return slices.EqualFunc(effective, events, func(c history.Cell, e api.Event) bool {
		return c.Key == e.Key && c.Value == string(e.Value)
	})
}

// matchable reports whether each list can be given an element of its own.
func matchable(lists [][]int) bool {
	holders := make(map[int]int)
	var assign func(list int, tried map[int]bool) bool
	assign = func(list int, tried map[int]bool) bool {
		for _, element := range lists[list] {
			if tried[element] {
				continue
			}
			tried[element] = true
			if holder, taken := holders[element]; !taken || assign(holder, tried) {
				holders[element] = list
				return true
			}
		}
		return false
	}
	for list := range lists {
		if !assign(list, map[int]bool{}) {
			return false
		}
	}
	return true
}
