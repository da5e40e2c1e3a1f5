package httpapi

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	watchPath        = "/v1/watch"
	progressInterval = 2 * time.Second
	watchBufferBytes = 4 << 10
)

// watcher is the reply to a watch. One whose reader stops is cut off.
type watcher struct {
	*stream
	watch   api.Watch
	sse     bool
	cluster string
	sent    uint64 // every selected event up to this revision has been sent
}

// eventKey is all that the JSON of a change depends on.
type eventKey struct {
	revision uint64
	index    int
	last     bool
}

func watch(ctx context.Context, c *call) error {
	w, consistency := parseWatch(c), c.consistency()
	if c.err != nil {
		return c.err
	}
	wake := make(chan struct{}, 1)
	subscription, view, err := c.request.Subscribe(ctx, service.Select(w.watch), consistency, w.watch.AfterRevision, wake)
	if err != nil {
		return err
	}
	defer subscription.Close()
	w.cluster, w.sent = view.Cluster(), revisionOr(w.watch.AfterRevision, view)
	if c.setPosition(w.cluster, view.Revision()); w.sent > view.Revision() {
		return api.ErrInvalid.Errorf("revision %d does not exist yet; the newest is %d", w.sent, view.Revision())
	}
	if _, err := view.Watched(w.watch, w.sent); err != nil {
		return err
	}

	contentType := "application/x-ndjson"
	if w.sse {
		contentType = "text/event-stream"
	}
	w.stream = c.openStream(contentType, watchBufferBytes, 0)
	defer w.close()
	if w.watch.Initial {
		err = w.restate(view)
	}
	if err == nil {
		err = w.follow(subscription, wake, consistency)
	}
	if err != nil {
		w.line(json.Marshal(api.ErrorReply{Error: pb.AsError(err)}))
	}
	return nil
}

func parseWatch(c *call) *watcher {
	w := api.Watch{
		Prefix: c.prefix(), EntityType: c.query.Get("entity_type"), Owner: c.query.Get("owner"),
		// An empty entity_type or owner asks for all of them, not for keys.
		Ownership:  c.flag("ownership", false) || c.query.Has("entity_type") || c.query.Has("owner"),
		OwnersOnly: c.flag("owners_only", false), Initial: c.flag("initial", false), AfterRevision: c.number("after_revision"),
	}
	if c.query.Has("key") {
		w.Key = c.key()
		c.require(!c.query.Has("prefix"), "give a key or a prefix, not both")
	}
	format := c.query.Get("format")
	c.require(format == "" || format == "sse" || format == "json", `format is %.100q; it must be "json" or "sse"`, format)
	c.require(!w.Ownership || !c.query.Has("prefix") && w.Key == "", "a watch follows keys or ownership; leave out prefix and key, or open two")
	c.require(w.Ownership || !w.OwnersOnly, "owners_only narrows a watch of ownership; add entity_type, owner or ownership=true")
	c.require(!w.Initial || w.AfterRevision == nil, "give initial=true or after_revision, not both")
	if w.EntityType != "" {
		c.fail(names.CheckType(w.EntityType))
	}
	if w.Owner != "" {
		c.fail(names.Check(w.Owner))
	}
	// A browser's EventSource reconnects to the same URL, with the last id that it saw.
	revision, cluster, _ := strings.Cut(c.r.Header.Get("Last-Event-ID"), "@")
	if last, err := strconv.ParseUint(revision, 10, 64); err == nil {
		w.AfterRevision, w.Initial, c.request.Cluster = &last, false, cmp.Or(cluster, c.request.Cluster)
	}
	return &watcher{watch: w, sse: format == "sse" || format == "" && strings.Contains(c.r.Header.Get("Accept"), "text/event-stream")}
}

func (w *watcher) restate(view *fsm.View) error {
	var held *api.Event // An event is sent once it is known whether it is the last.
	for e := range view.Restated(w.watch) {
		if held != nil {
			if err := w.send(*held); err != nil {
				return err
			}
		}
		held = &e
	}
	if held == nil {
		return nil
	}
	held.Last = true
	return w.send(*held)
}

// follow returns why the watch ends.
func (w *watcher) follow(subscription *service.Subscription, wake <-chan struct{}, consistency service.Consistency) error {
	tick := time.NewTicker(progressInterval)
	defer tick.Stop()
	for progressDue, leaderless := true, false; ; {
		err := w.catchUp(subscription)
		if err == nil && progressDue {
			err = w.send(api.Event{Type: api.EventProgress, Revision: w.sent})
		}
		if w.flush(); err != nil || w.err != nil {
			return cmp.Or(err, w.err)
		}

		progressDue = false
		select {
		case <-wake:
		case <-tick.C:
			was := leaderless
			if leaderless = consistency != service.Stale && !w.call.service.HasLeader(); leaderless && was {
				return api.ErrNoLeader.Errorf("this node has lost its leader; resume after revision %d on another", w.sent)
			}
			progressDue = true
		case <-w.ctx.Done():
			return api.ErrNoLeader.Errorf("this node is stopping; resume after revision %d on another", w.sent)
		}
	}
}

func (w *watcher) catchUp(subscription *service.Subscription) error {
	view, after, err := subscription.Next()
	if err != nil {
		return err
	}
	revisions, err := view.Watched(w.watch, after)
	if err != nil {
		return err
	}
	for events := range revisions {
		events[len(events)-1].Last = true
		for _, e := range events {
			if err := w.send(e); err != nil {
				return err
			}
		}
	}
	w.sent = view.Revision()
	return nil
}

func (w *watcher) send(e api.Event) error {
	// The watch's own end does not cut a revision short.
	if err := w.call.request.Reserve(w.call.r.Context(), len(e.Value)); err != nil {
		return err
	}
	defer w.call.request.Release()
	if w.sse && (e.Last || e.Type == api.EventProgress) {
		w.text("id: " + formatRevision(e.Revision) + "@" + w.cluster + "\n")
	}
	if e.Resync || e.Type == api.EventProgress {
		w.line(e.MarshalJSON())
	} else {
		w.line(w.call.events.Get(eventKey{e.Revision, e.Index, e.Last}, e.MarshalJSON))
	}
	return w.err
}

func (w *watcher) line(data []byte, err error) {
	if w.sse {
		w.text("data: ")
		defer w.text("\n")
	}
	w.bytes(data, err)
	w.text("\n")
}
