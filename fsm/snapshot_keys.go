package fsm

import (
	"fmt"
	"slices"

	"github.com/tenure/tenure/internal/pb"
)

// A version may be in the keys or the history, and on both sides of the change
// log. Format 1 writes it each time. Format 2 writes it once, and the change log
// then names only its key. Either way it is one object again after loading.

func (v *View) writeHistory(f *frameWriter) {
	if v.format == 1 {
		return
	}
	v.history.entries.Scan(func(e *entry) bool {
		encoded := &pb.HistoryEntry{
			Version: v.encodeVersion(e.version), Revision: e.end.revision, Time: e.end.time, Index: e.index,
			Author: e.by.get().author, Message: e.by.get().message, Deleted: e.deleted, Held: e.held,
		}
		if e.version == nil {
			encoded.ForgottenKey = e.key
		}
		return f.write(&pb.Frame{Piece: &pb.Frame_HistoryEntry{HistoryEntry: encoded}})
	})
	v.history.gaps.byFirst.Scan(func(_ string, g *gap) bool {
		return f.write(&pb.Frame{Piece: &pb.Frame_HistoryGap{HistoryGap: &pb.HistoryGap{
			First: g.first, Last: g.last, From: g.from.revision, FromTime: g.from.time, Until: g.until.revision, UntilTime: g.until.time,
		}}})
	})
	for r := range v.audit.from(0) {
		f.write(&pb.Frame{Piece: &pb.Frame_Audit{Audit: *r}})
	}
}

func (v *View) writeChangeLog(f *frameWriter) {
	for r := range v.log.revisions.from(0) {
		logged := &pb.LoggedRevision{Number: r.number, Time: r.time, Author: r.by.get().author, Message: r.by.get().message}
		f.write(&pb.Frame{Piece: &pb.Frame_Revision{Revision: logged}})
		for i := range r.changes {
			f.write(&pb.Frame{Piece: &pb.Frame_Change{Change: v.encodeChange(r, i)}})
		}
		for _, e := range r.events {
			f.write(&pb.Frame{Piece: &pb.Frame_Event{Event: pb.NewLoggedEvent(e)}})
		}
	}
}

func (c *contents) encodeChange(r *revision, i int) *pb.LoggedChange {
	step := r.changes[i]
	side := func(v *version, elsewhere bool) *pb.Version {
		if v != nil && elsewhere {
			return &pb.Version{Key: v.key}
		}
		return c.encodeVersion(v)
	}
	inHistory := false
	if step.before != nil && c.format > 1 {
		e := c.history.endedBy(r, i)
		inHistory = e != nil && e.version != nil
	}
	// What a change wrote is the present version, or what the key's next change replaced, unless that was to forget it.
	return &pb.LoggedChange{Before: side(step.before, inHistory), After: side(step.after, c.format > 1 && r.number > c.log.erased)}
}

func (c *contents) encodeVersion(v *version) *pb.Version {
	if v == nil {
		return nil
	}
	encoded := &pb.Version{
		Key: v.key, Value: v.value, Revision: v.revision, Time: v.time, Lease: v.lease, Author: v.by.get().author,
		CreateRevision: v.created, Count: v.count, Spelling: v.spelling, Message: v.by.get().message,
	}
	// Below the floor, a replica that was restored in format 1 does not know the index.
	if c.format > 1 && v.revision > c.floor() {
		encoded.Index = v.index
	}
	return encoded
}

// versionDecoder decodes versions, which share their attributions.
type versionDecoder map[attribution]*attribution

func (d versionDecoder) attribution(author, message string) *attribution {
	by := attribution{author, message}
	shared, ok := d[by]
	if !ok {
		shared = newAttribution(by)
		d[by] = shared
	}
	return shared
}

func (d versionDecoder) version(v *pb.Version) *version {
	if v == nil {
		return nil
	}
	return &version{
		key: v.Key, value: v.Value, revision: v.Revision, time: v.Time, lease: v.Lease, by: d.attribution(v.Author, v.Message),
		created: v.CreateRevision, count: v.Count, spelling: v.Spelling, index: v.Index,
	}
}

// readKeys reads the keys and their past.
func (s *state) readKeys(f *frameReader) error {
	d := versionDecoder{}
	for key := range section(f, (*pb.Frame).GetKey) {
		s.store(d.version(key))
	}
	if s.format > 1 {
		if err := s.readHistory(f, d); err != nil {
			return err
		}
	}
	return s.readChangeLog(f, d)
}

func (s *state) readHistory(f *frameReader, d versionDecoder) error {
	var previous *entry
	for encoded := range section(f, (*pb.Frame).GetHistoryEntry) {
		e := &entry{
			key: encoded.ForgottenKey, version: d.version(encoded.Version), end: moment{encoded.Revision, encoded.Time},
			by: d.attribution(encoded.Author, encoded.Message), index: encoded.Index, deleted: encoded.Deleted, held: encoded.Held,
		}
		if e.version != nil {
			if e.key = e.version.key; previous != nil && previous.key == e.key {
				e.key, e.version.key = previous.key, previous.key
			}
		}
		if previous != nil && !sortsBefore(previous, e) {
			return fmt.Errorf("%w: the history of %q is out of order", errDamaged, e.key)
		}
		s.addEntry(e)
		previous = e
	}
	for g := range section(f, (*pb.Frame).GetHistoryGap) {
		s.history.gaps.byFirst.Set(g.First, &gap{g.First, g.Last, moment{g.From, g.FromTime}, moment{g.Until, g.UntilTime}})
	}
	for r := range section(f, (*pb.Frame).GetAudit) {
		s.audit.push(r)
	}
	return nil
}

func (s *state) readChangeLog(f *frameReader, d versionDecoder) error {
	var revisions []*revision
	for logged := range section(f, (*pb.Frame).GetRevision) {
		r := &revision{number: logged.Number, time: logged.Time, by: d.attribution(logged.Author, logged.Message)}
		for encoded := range section(f, (*pb.Frame).GetChange) {
			r.changes = append(r.changes, change{d.version(encoded.Before), d.version(encoded.After)})
		}
		for encoded := range section(f, (*pb.Frame).GetEvent) {
			e := encoded.API()
			e.Revision, e.Index, e.Time = r.number, len(r.events), timeOf(r.time)
			r.events = append(r.events, e)
		}
		if n := len(revisions); n > 0 && revisions[n-1].number >= r.number {
			return fmt.Errorf("%w: revision %d is out of order", errDamaged, r.number)
		}
		revisions = append(revisions, r)
	}
	if err := s.linkVersions(revisions); err != nil {
		return err
	}
	for _, r := range revisions {
		if s.log.append(r); s.format == 1 {
			s.record(r)
		}
	}
	if s.format == 1 {
		s.history.floor = s.logFloor()
	}
	return nil
}

// linkVersions has the change log share its versions with the keys, the history and itself.
func (s *state) linkVersions(revisions []*revision) error {
	replaced := map[string]*version{} // by each key's next change
	for _, r := range slices.Backward(revisions) {
		for i := len(r.changes) - 1; i >= 0; i-- {
			c := &r.changes[i]
			if *c == (change{}) {
				return fmt.Errorf("%w: revision %d has an empty change", errDamaged, r.number)
			}
			key := c.key()
			if c.before != nil && c.before.revision == 0 {
				e := s.history.endedBy(r, i)
				if e == nil || e.version == nil {
					return fmt.Errorf("%w: revision %d names a version that the history lacks", errDamaged, r.number)
				}
				c.before = e.version
			}
			if c.after != nil && r.number > s.log.erased {
				written, changedSince := replaced[key]
				if !changedSince {
					written = s.get(key)
				}
				if written == nil || written.revision != r.number {
					return fmt.Errorf("%w: what revision %d wrote is missing", errDamaged, r.number)
				}
				c.after, written.index = written, int32(i)
			}
			if c.before != nil && c.before.key != key {
				return fmt.Errorf("%w: a change of revision %d has two keys", errDamaged, r.number)
			}
			replaced[key] = c.before
		}
	}
	return nil
}
