package service

import (
	"cmp"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Interval is the keys from From up to To, which is left out. An empty To is no
// bound. Keys have their leading slash here, and the bounds may be any bytes.
type Interval struct{ From, To string }

// OneKey returns the interval of a key.
func OneKey(key string) Interval { return Interval{key, key + "\x00"} }

// Under returns the interval of the keys that start with a prefix.
func Under(prefix string) Interval { return Interval{prefix, prefix + "\xff"} } // No key holds that byte.

// Contains says whether the key is in the interval.
func (i Interval) Contains(key string) bool { return i.From <= key && (i.To == "" || key < i.To) }

// Prefix returns a prefix, as long as it can tell, with which every key in the interval starts.
func (i Interval) Prefix() string {
	n := 0
	for n < min(len(i.From), len(i.To)) && i.From[n] == i.To[n] {
		n++
	}
	if n < len(i.From) && len(i.To) == n+1 && i.To[n] == i.From[n]+1 { // as from /a/b to /a0
		n++
	}
	return cmp.Or(i.From[:n], "/")
}

// A topic is a place in the index of subscriptions.
type topic struct {
	kind topicKind
	name string
}

type topicKind int

const (
	keyPrefix topicKind = iota
	allOwnership
	entityType
	owner
)

// Selection is the changes that wake a subscription.
type Selection struct {
	needs  right
	topics []topic
	keys   []Interval
}

// SelectKeys selects the keys in any of the intervals.
func SelectKeys(intervals ...Interval) Selection {
	s := Selection{keys: intervals}
	var rights []right
	for _, i := range intervals {
		if t := (topic{keyPrefix, i.Prefix()}); !slices.Contains(s.topics, t) {
			s.topics, rights = append(s.topics, t), append(rights, readKeys(t.name))
		}
	}
	s.needs = allOf(rights...)
	return s
}

// SelectSpans selects the keys of an interval of the etcd API.
func SelectSpans(spans []pb.Span) Selection {
	intervals := make([]Interval, len(spans))
	for i, span := range spans {
		intervals[i] = Interval{span.From, span.To}
	}
	return SelectKeys(intervals...)
}

// Select selects what a watch follows.
func Select(w api.Watch) Selection {
	t := topic{kind: allOwnership}
	switch {
	case w.Owner != "":
		t = topic{owner, w.Owner}
	case w.EntityType != "":
		t = topic{entityType, w.EntityType}
	case w.Ownership:
	case w.Key != "":
		return SelectKeys(OneKey(w.Key))
	default:
		return SelectKeys(Under(w.Prefix))
	}
	return Selection{needs: readType(cmp.Or(w.EntityType, api.AllTypes)), topics: []topic{t}}
}
