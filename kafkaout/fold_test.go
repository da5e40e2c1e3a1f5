package kafkaout

import (
	"bytes"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/tenure/tenure/api"
)

// Whatever a topic holds, the removals that it calls for can be published, and leave nothing behind.
func FuzzRetainedRecords(f *testing.F) {
	f.Add([]byte(`{"type":"PUT","key":"/a","value":"x"}` + "\n" + `{"type":"PUT","key":"b"}` + "\nnull\nhello"))
	f.Add([]byte(`{"type":"CANDIDATE_ADDED","entity_type":"t","entity_id":"1","candidate":"n1"}` + "\n" +
		`{"type":"OWNER_RELEASING","entity_type":"t","entity_id":"2","owner":"n1"}` + "\n" + `{"type":"MEMBER_CHANGED","name":"n1"}`))
	f.Add([]byte(`{"type":"POOL_JOINED","entity_type":"t","candidate":"n1"}` + "\n" +
		`{"type":"ENTITY_DECLARED","entity_type":"t","entity_id":"1"}` + "\n" + `{"type":"DRAIN_STARTED","name":"n1"}`))
	f.Fuzz(func(t *testing.T, topic []byte) {
		keys, held := staleKeys{belongs: func(string) bool { return false }, alive: map[string]bool{}}, newOwnershipFold()
		for value := range bytes.Lines(topic) {
			keys.fold(nil, value)
			held.fold(nil, value)
		}
		removals := held.removals(newOwnershipFold(), "t", func(api.Event) bool { return true })
		for key := range keys.alive {
			removals = append(removals, api.Event{Type: api.EventDelete, Key: key})
		}
		for _, e := range removals {
			value, err := e.MarshalJSON()
			if key := e.RecordKey(); err != nil || key == "" || len(key)+len(value) > api.MaxRecordBytes {
				t.Fatalf("%+v cannot be published: %v", e, err)
			}
			keys.fold(nil, value)
			held.fold(nil, value)
		}
		if len(keys.alive)+len(held.entities)+len(held.members)+len(held.workers)+len(held.drains) > 0 {
			t.Fatalf("%v and %+v are left", keys.alive, held)
		}
	})
}

func TestRemovalsAndRestatementGiveTheTruth(t *testing.T) {
	id, name := rapid.SampledFrom([]string{"1", "2"}), rapid.SampledFrom([]string{"a", "b", "c", "d"})
	table := rapid.Custom(func(t *rapid.T) []api.Event {
		s := newStore("", api.Feed{})
		for range rapid.IntRange(0, 8).Draw(t, "steps") {
			id, name := id.Draw(t, "id"), name.Draw(t, "name")
			s.commit(joins(id, name), owns(id, name), rapid.SampledFrom([]api.Event{member(name, api.Alive), worker(name, api.Unreachable)}).Draw(t, "holder"))
		}
		return slices.Collect(s.newest().OwnershipEvents())
	})
	rapid.Check(t, func(t *rapid.T) {
		old, now := table.Draw(t, "old"), table.Draw(t, "now")
		held, truth, got, want := newOwnershipFold(), newOwnershipFold(), state{}, state{}
		for _, e := range old {
			held.apply(e)
		}
		for _, e := range now {
			truth.apply(e)
			want.fold(e)
		}
		for _, e := range slices.Concat(old, held.removals(truth, "t", func(api.Event) bool { return true }), now) {
			got.fold(e)
		}
		if !maps.Equal(got, want) {
			t.Fatalf("a consumer ends with %v, want %v", got, want)
		}
		if needless := truth.removals(truth, "t", func(api.Event) bool { return true }); len(needless) > 0 {
			t.Fatalf("a fold that is right gets %v", needless)
		}
	})
}

func TestAResyncPutsPoolsDeclarationsAndDrainsRight(t *testing.T) {
	seat := func(name string) api.Event {
		return api.Event{Type: api.EventPoolJoined, EntityType: "t", Candidate: name}
	}
	declared := func(id string) api.Event {
		return api.Event{Type: api.EventEntityDeclared, EntityType: "t", EntityID: id}
	}
	drained := func(name string) api.Event { return api.Event{Type: api.EventDrainStarted, Name: name} }
	held, truth := newOwnershipFold(), newOwnershipFold()
	for _, e := range []api.Event{seat("a"), seat("b"), seat("c"), declared("1"), declared("2"), declared("3"), drained("a"), drained("b")} {
		held.apply(e)
	}
	queued := api.Event{Type: api.EventCandidateAdded, EntityType: "t", EntityID: "2", Candidate: "a"}
	for _, e := range []api.Event{seat("a"), seat("c"), seat("b"), declared("1"), queued, drained("a")} {
		truth.apply(e)
	}
	var got []string
	for _, e := range held.removals(truth, "t", func(api.Event) bool { return true }) {
		got = append(got, string(e.Type)+" "+e.RecordKey()+e.Candidate)
	}
	if want := []string{"POOL_LEFT t/b", "ENTITY_DELETED t/2", "ENTITY_DELETED t/3", "OWNER_CHANGED t/3", "DRAIN_ENDED b"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRouteChangeAffectsOnlyTopicsThatGainOrLose(t *testing.T) {
	old := routing{routes: api.Routes{{Prefix: "/", Topic: "t"}, {Prefix: "/a/", Topic: "a"}, {Prefix: "/b/", Topic: "b"}}}
	tests := map[api.Route][]string{
		{Prefix: "/a/x/", Topic: "a"}:                nil,
		{Prefix: "/a/x/", Topic: "b"}:                {"a", "b"},
		{Prefix: "/a/x/"}:                            {"a"},
		{Prefix: "/c/", Topic: "c"}:                  {"c", "t"},
		{Prefix: "/a/x/", Topic: "a", Compact: true}: {"a"},
	}
	for added, want := range tests {
		now := routing{routes: append(slices.Clone(old.routes), added)}
		occupied := func(api.Routes, string) bool { return true }
		if adding, removing := now.changedSince(old, occupied), old.changedSince(now, occupied); !slices.Equal(adding, want) || !slices.Equal(removing, want) {
			t.Errorf("adding %+v affects %v, and removing it %v; want %v", added, adding, removing, want)
		}
	}
}
