package ownership

import (
	"iter"

	"github.com/tenure/tenure/api"
)

// A runner is a member or a worker, as the elections of one type see it.
type runner struct {
	Contender
	incarnation *incarnation // nil unless it is alive
	drained     bool
	capacity    int     // 0 is no limit
	queuedFor   *entity // the last entity in whose own queue it was met
}

func (r *runner) available() bool { return r.incarnation != nil && !r.drained }

func (r *runner) hasRoom() bool { return r.capacity == 0 || r.Load < r.capacity }

func (r *runner) canTake() bool { return r.available() && r.hasRoom() }

// obstacle completes the sentence "it cannot take an entity, because it is", or returns "".
func (r *runner) obstacle() string {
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

// A field is the runners of one type. It looks each up in the table once, and
// from then on keeps its load by itself. So thousands of elections cost little
// more than a walk over the pool each, and a plan can move load that the table does not.
type field struct {
	table    *Table
	typ      string
	strategy api.Strategy
	rule     rule
	byName   map[string]*runner
	pooled   []*runner // the available, in the pool's order; nil until needed
}

// fields makes each type's field when it is first needed.
type fields struct {
	table  *Table
	byType map[string]*field
}

func (t *Table) newField(typ string) *field {
	strategy := t.Policy(typ).Strategy
	return &field{table: t, typ: typ, strategy: strategy, rule: t.rule(strategy), byName: map[string]*runner{}}
}

func (fs *fields) of(typ string) *field {
	if fs.byType == nil {
		fs.byType = map[string]*field{}
	}
	if fs.byType[typ] == nil {
		fs.byType[typ] = fs.table.newField(typ)
	}
	return fs.byType[typ]
}

// shift follows a change that the table has made to two loads. Runners that have not been looked up need none.
func (fs *fields) shift(typ, from, to string) {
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

func (f *field) runner(name string) *runner {
	r := f.byName[name]
	if r == nil {
		s, _ := f.table.seat(name, f.typ)
		l := f.table.load(name, f.typ)
		r = &runner{
			Contender:   Contender{Name: name, Weight: max(s.Weight, 1), Load: l.owned + l.coming},
			incarnation: f.table.eligible(name), drained: f.table.drained(name), capacity: s.Capacity,
		}
		f.byName[name] = r
	}
	return r
}

func (f *field) pool() []*runner {
	if f.pooled == nil {
		p, _ := f.table.pools.Get(f.typ)
		f.pooled = make([]*runner, 0, len(p.names))
		for _, name := range p.names {
			if r := f.runner(name); r.available() {
				f.pooled = append(f.pooled, r)
			}
		}
	}
	return f.pooled
}

// contenders yields those that could take the entity: its own queue, and behind that the pool.
func (f *field) contenders(e *entity) iter.Seq[*runner] {
	return func(yield func(*runner) bool) {
		if !e.wanted() {
			return
		}
		for _, c := range e.queue {
			r := f.runner(c.name)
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
func (f *field) winner(e *entity) (*incarnation, api.Strategy) {
	if name := e.bearer(); name != "" {
		// The entity does not stand in its own way.
		r := f.runner(name)
		r.Load--
		defer func() { r.Load++ }()
		if name == e.successor && r.canTake() && f.table.stands(e, name) {
			return r.incarnation, ""
		}
	}
	if f.table.moratorium.wait > 0 {
		return nil, "" // without the strategy, which a program that only restores a backup may lack
	}
	if r := f.rule(e.id, f.contenders(e)); r != nil {
		return r.incarnation, f.strategy
	}
	return nil, ""
}
