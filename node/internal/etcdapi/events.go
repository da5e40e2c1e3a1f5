package etcdapi

import (
	"errors"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/mvccpb"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	// batchBytes is the size past which a reply takes no further revision, and that of a fragment.
	batchBytes = 1 << 20
	// eventBytes is what an event counts for, beside its keys and values.
	eventBytes = 128
)

// watch is one watch of a stream.
type watch struct {
	id           int64
	request      *etcdserverpb.WatchCreateRequest
	spans        []pb.Span
	subscription *service.Subscription
	// position is the revision up to which all has been sent. behind says that the subscription has gone past it.
	position uint64
	behind   bool
	// heard is when the client was last sent anything of it.
	heard time.Time
}

func (w *watch) startsAfter(revision uint64) bool { return uint64(w.request.StartRevision) > revision }

func (w *watch) wants(change fsm.KeyChange) bool {
	filter := etcdserverpb.WatchCreateRequest_NOPUT
	if change.Deleted() {
		filter = etcdserverpb.WatchCreateRequest_NODELETE
	}
	return !slices.Contains(w.request.Filters, filter)
}

func (w *watch) size(change fsm.KeyChange) int {
	before, after := change.Sizes()
	if !w.request.PrevKv {
		before = 0
	}
	return eventBytes + len(change.Key) + before + after
}

// advance sends a watch its next whole revisions, up to the given one.
func (s *watchStream) advance(w *watch, upTo uint64) error {
	changes, bytes, err := w.next(upTo)
	if refusal, ok := errors.AsType[*api.Error](err); ok && refusal.Code == api.ErrCompacted {
		return s.cancel(w, &etcdserverpb.WatchResponse{CompactRevision: int64(refusal.OldestRevision + 1)})
	}
	switch {
	case err != nil:
		return err
	case bytes > service.MaxReplyBytes && !w.request.Fragment:
		return s.cancel(w, &etcdserverpb.WatchResponse{CancelReason: "tenure: one revision's events are too large for a reply; ask for fragments"})
	case len(changes) > 0:
		w.heard = time.Now()
		return s.sendEvents(w, changes, bytes)
	case w.request.ProgressNotify && w.position >= upTo && !w.startsAfter(upTo) && time.Since(w.heard) >= notifyInterval:
		w.heard = time.Now()
		return s.sendOne(&etcdserverpb.WatchResponse{Header: s.header(upTo), WatchId: w.id})
	}
	return nil
}

// next takes the watch's next batch of changes from the change log. They keep no view alive.
func (w *watch) next(upTo uint64) (batch []fsm.KeyChange, bytes int, err error) {
	view, after, err := w.subscription.Next()
	if err != nil {
		return nil, 0, err
	}
	if w.behind {
		after = w.position
	}
	changes, err := view.KeyChanges(w.spans, after)
	if err != nil {
		return nil, 0, err
	}
	w.position, w.behind = max(after, view.Revision()), false
	for change := range changes {
		if !w.wants(change) {
			continue
		}
		if change.Revision > upTo || bytes >= batchBytes && change.Revision > batch[len(batch)-1].Revision {
			w.position, w.behind = change.Revision-1, true
			break
		}
		batch, bytes = append(batch, change), bytes+w.size(change)
	}
	return batch, bytes, nil
}

func (s *watchStream) sendEvents(w *watch, changes []fsm.KeyChange, bytes int) error {
	defer s.request.Release()
	if s.request.Reserve(s.ctx, bytes) != nil { // It has waited, and the change log keeps the events for the next try.
		w.position, w.behind = changes[0].Revision-1, true
		return s.ctx.Err()
	}
	header := s.header(changes[len(changes)-1].Revision)
	for len(changes) > 0 {
		reply := &etcdserverpb.WatchResponse{Header: header, WatchId: w.id}
		for size := 0; len(changes) > 0 && (size < batchBytes || !w.request.Fragment); changes = changes[1:] {
			reply.Events, size = append(reply.Events, w.event(changes[0])), size+w.size(changes[0])
		}
		reply.Fragment = len(changes) > 0
		if err := s.send(reply); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) event(change fsm.KeyChange) *mvccpb.Event {
	event := &mvccpb.Event{Kv: encodeKey(change.After())}
	if change.Deleted() {
		event.Type, event.Kv = mvccpb.Event_DELETE, &mvccpb.KeyValue{Key: []byte(change.Key), ModRevision: int64(change.Revision)}
	}
	if w.request.PrevKv {
		event.PrevKv = encodeKey(change.Before())
	}
	return event
}
