package ownership

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
)

// Strategy is an embedder's own way to choose owners.
//
// Every replica calls it as it applies the log, and again whenever it replays
// that. All must get the same answer for ever, so Choose may depend on nothing
// but its arguments, and a strategy that is to choose differently needs a new name.
type Strategy interface {
	// Name is what a policy calls it. It is spelt as a member's name is.
	Name() api.Strategy
	// Choose returns the index of the entity's next owner. There is at least one
	// contender, and they are in the order of the queue. If it panics, or the
	// index is out of range, the first is chosen.
	//
	// It holds up the log while it runs, and may be called from several goroutines at once.
	Choose(entity api.EntityID, contenders []Contender) int
}

// Contender is a candidate that is alive, is not drained, and has room.
type Contender struct {
	Name string
	// Weight is that of its place in the pool, or else 1.
	Weight int
	// Load counts the entities of the type that it owns, or that are being handed over to it.
	Load int
}

// ErrMissingStrategy means that the cluster uses a strategy that this replica
// was not given. The replica must stop, or it would choose other owners than the rest.
var ErrMissingStrategy = errors.New("start the node from a program that has it in node.Config.Strategies")

// CheckStrategies returns an [*api.Error] unless a member can have these strategies.
func CheckStrategies(custom []Strategy) error {
	if slices.Contains(custom, nil) {
		return api.ErrInvalid.Errorf("a strategy is nil")
	}
	return checkStrategyNames(StrategyNames(custom))
}

// StrategyNames returns what a member with these strategies announces.
func StrategyNames(custom []Strategy) (names []string) {
	for _, s := range custom {
		names = append(names, string(s.Name()))
	}
	return names
}

func checkStrategyNames(given []string) error {
	if len(given) > maxStrategies {
		return api.ErrInvalid.Errorf("%d strategies are too many; the limit is %d", len(given), maxStrategies)
	}
	for i, name := range given {
		if err := names.Check(name); err != nil {
			return err
		}
		if builtin[api.Strategy(name)] != nil || slices.Contains(given[:i], name) {
			return api.ErrInvalid.Errorf("two strategies are named %q; rename yours", name)
		}
	}
	return nil
}

// A strategySet is the names of a member's own strategies, parted by spaces.
type strategySet string

func newStrategySet(names []string) strategySet { return strategySet(strings.Join(names, " ")) }

func (s strategySet) names() []string { return strings.Fields(string(s)) }

func (s strategySet) has(name api.Strategy) bool {
	return builtin[name] != nil || slices.Contains(s.names(), string(name))
}

// checkShared refuses a strategy unless every member has announced it.
func (t *Table) checkShared(name api.Strategy) error {
	var lacking []string
	known := builtin[name] != nil
	for _, m := range t.members.Scan {
		switch {
		case m.removed != 0:
		case m.strategies.has(name):
			known = true
		default:
			lacking = append(lacking, m.name)
		}
	}
	if !known {
		return api.ErrInvalid.Errorf("there is no strategy %.40q; choose one of %q", name, slices.Sorted(maps.Keys(builtin)))
	}
	if lacking != nil {
		return api.ErrConflict.Errorf("the members %q lack the strategy %q; restart them with it, or remove them", lacking, name)
	}
	return nil
}

// checkHasStrategies refuses a member that lacks a strategy in use.
func (t *Table) checkHasStrategies(m member) error {
	for _, p := range t.policies.Scan {
		if !m.strategies.has(p.Strategy) {
			return api.ErrInvalid.Errorf("%v", missingStrategy(p))
		}
	}
	return nil
}

// CheckPolicies returns an [ErrMissingStrategy] if a policy names a strategy that the table was not given.
func (t *Table) CheckPolicies() error {
	for _, p := range t.policies.Scan {
		if err := t.checkLocal(p); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) checkLocal(p api.Policy) error {
	if t.chooser(p.Strategy) == nil {
		return missingStrategy(p)
	}
	return nil
}

func missingStrategy(p api.Policy) error {
	return fmt.Errorf("this node has no strategy %.40q, which a policy for %q names; %w", p.Strategy, p.Type, ErrMissingStrategy)
}

// chooser is a strategy as elections call it. It returns nil only if there are no candidates.
type chooser func(id api.EntityID, candidates iter.Seq[*candidate]) *candidate

var builtin = map[api.Strategy]chooser{
	api.StrategyFirst:       first,
	api.StrategyLeastLoaded: leastLoaded,
}

// chooser returns nil if the table has no such strategy.
func (t *Table) chooser(name api.Strategy) chooser {
	for _, s := range t.custom {
		if s.Name() == name {
			return func(id api.EntityID, candidates iter.Seq[*candidate]) *candidate {
				return callStrategy(s, id, slices.Collect(candidates))
			}
		}
	}
	return builtin[name]
}

func first(_ api.EntityID, candidates iter.Seq[*candidate]) *candidate {
	for r := range candidates {
		return r
	}
	return nil
}

// leastLoaded chooses the candidate that, with one more entity, has the fewest for its weight.
func leastLoaded(_ api.EntityID, candidates iter.Seq[*candidate]) (best *candidate) {
	for r := range candidates {
		if best == nil || (r.Load+1)*best.Weight < (best.Load+1)*r.Weight {
			best = r
		}
	}
	return best
}

// callStrategy survives a panic, which would otherwise stop every node at the same entry, at every start.
func callStrategy(s Strategy, id api.EntityID, candidates []*candidate) (chosen *candidate) {
	if len(candidates) == 0 {
		return nil
	}
	defer func() {
		if recover() != nil {
			chosen = candidates[0]
		}
	}()
	contenders := make([]Contender, len(candidates))
	for i, r := range candidates {
		contenders[i] = r.Contender
	}
	return candidates[s.Choose(id, contenders)]
}
