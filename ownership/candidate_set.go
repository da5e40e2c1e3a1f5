package ownership

import (
	"iter"

	"github.com/tenure/tenure/api"
)

// A candidate is a member or a worker, as the elections of one type see it.
type candidate struct {
	Contender
	incarnation *incarnation // nil unless it is alive
	drained     bool
	capacity    int     // 0 is no limit
	queuedFor   *entity // the last entity in whose own queue it was met
}

func (r *candidate) available() bool { return r.incarnation != nil && !r.drained }

func (r *candidate) hasRoom() bool { return r.capacity == 0 || r.Load < r.capacity }

func (r *candidate) canTake() bool { return r.available() && r.hasRoom() }

// obstacle completes the sentence "it cannot take an entity, because it is", or returns "".
func (r *candidate) obstacle() string {
	switch {
	case r.incarnation == nil:
		return string(api.Unreachable)
	case r.drained:
		return "drained"
	case !r.hasRoom():
		return "at capacity"
	}
	return ""
}

// candidateSet holds the candidates for one entity type. It looks each up once, and
// from then on keeps its load by itself. So thousands of elections cost little
// more than a walk over the pool each, and a plan can move load that the table does not.
type candidateSet struct {
	table    *Table
	typ      string
	strategy api.Strategy
	chooser  chooser
	byName   map[string]*candidate
	pooled   []*candidate // the available, in the pool's order; nil until needed
}

// candidateSets makes each type's set when it is first needed.
type candidateSets struct {
	table  *Table
	byType map[string]*candidateSet
}

func (t *Table) newCandidateSet(typ string) *candidateSet {
	strategy := t.Policy(typ).Strategy
	return &candidateSet{table: t, typ: typ, strategy: strategy, chooser: t.chooser(strategy), byName: map[string]*candidate{}}
}

func (fs *candidateSets) of(typ string) *candidateSet {
	if fs.byType == nil {
		fs.byType = map[string]*candidateSet{}
	}
	if fs.byType[typ] == nil {
		fs.byType[typ] = fs.table.newCandidateSet(typ)
	}
	return fs.byType[typ]
}

// shift follows a change that the table has made to two loads. Runners that have not been looked up need none.
func (fs *candidateSets) shift(typ, from, to string) {
	f := fs.byType[typ]
	if f == nil {
		return
	}
	if r := f.byName[from]; r != nil {
		r.Load--
	}
	if r := f.byName[to]; r != nil {
		r.Load++
	}
}

func (f *candidateSet) candidate(name string) *candidate {
	r := f.byName[name]
	if r == nil {
		s, _ := f.table.poolEntry(name, f.typ)
		l := f.table.load(name, f.typ)
		r = &candidate{
			Contender:   Contender{Name: name, Weight: max(s.Weight, 1), Load: l.owned + l.coming},
			incarnation: f.table.eligible(name), drained: f.table.drained(name), capacity: s.Capacity,
		}
		f.byName[name] = r
	}
	return r
}

func (f *candidateSet) pool() []*candidate {
	if f.pooled == nil {
		p, _ := f.table.pools.Get(f.typ)
		f.pooled = make([]*candidate, 0, len(p.names))
		for _, name := range p.names {
			if r := f.candidate(name); r.available() {
				f.pooled = append(f.pooled, r)
			}
		}
	}
	return f.pooled
}

// contenders yields those that could take the entity: its own queue, and behind that the pool.
func (f *candidateSet) contenders(e *entity) iter.Seq[*candidate] {
	return func(yield func(*candidate) bool) {
		if !e.wanted() {
			return
		}
		for _, c := range e.queue {
			r := f.candidate(c.name)
			if r.queuedFor = e; r.canTake() && !yield(r) {
				return
			}
		}
		for _, r := range f.pool() {
			if r.queuedFor != e && r.hasRoom() && !yield(r) {
				return
			}
		}
	}
}

// winner returns who would own the entity if it were free, or nil, and what chose it.
func (f *candidateSet) winner(e *entity) (*incarnation, api.Strategy) {
	if name := e.countsFor(); name != "" {
		// The entity does not stand in its own way.
		r := f.candidate(name)
		r.Load--
		defer func() { r.Load++ }()
		if name == e.successor && r.canTake() && f.table.isCandidate(e, name) {
			return r.incarnation, ""
		}
	}
	if f.table.moratorium.wait > 0 {
		return nil, "" // without the strategy, which a program that only restores a backup may lack
	}
	if r := f.chooser(e.id, f.table.declinesOf(e).without(f.contenders(e))); r != nil {
		return r.incarnation, f.strategy
	}
	return nil, ""
}
