package client

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"

	"github.com/tenure/tenure/api"
)

const (
	// maxLineBytes bounds one event: the longest value, with every byte escaped.
	maxLineBytes = 8 * api.MaxValueBytes
	// maxRevisionBytes bounds the events of one revision, which are held until the last has come.
	maxRevisionBytes = 1 << 30
)

// Watch follows the changes that w selects. Each slice is the events of one
// whole revision, or one [api.EventProgress]; no revision comes twice or out of
// order. With w.Initial the first slice restates what is there, unless nothing
// is. A progress event follows as soon as the watch has caught up, and then
// every two seconds.
//
// The watch resumes by itself, on any node, for as long as it takes. It ends
// with one error: that of the context, or a final one such as
// [api.ErrCompacted]. That means that it cannot go on without a gap: its revision
// is no longer kept, or another cluster has taken this one's place. It reads nothing ahead of the loop that ranges over it.
func (c *Client) Watch(ctx context.Context, w api.Watch) iter.Seq2[[]api.Event, error] {
	return func(yield func([]api.Event, error) bool) {
		cursor := watchCursor{watch: w, yield: yield}
		if w.AfterRevision != nil {
			cursor.watch.Cluster = cmp.Or(w.Cluster, c.seen.get().cluster)
		}
		pause := newBackoff()
		for {
			rep, err := c.send(ctx, cursor.request())
			if err == nil {
				before := cursor.watch.AfterRevision
				cursor.answeredBy = rep.header.Get(api.HeaderCluster)
				err = cursor.follow(rep.stream)
				_ = rep.stream.Close()
				if cursor.stopped {
					return
				}
				if cursor.watch.AfterRevision != before {
					pause.Reset()
				}
				c.nodes.skip(rep.node)
			}
			if refusal, ok := errors.AsType[*api.Error](err); ok && !retryable(refusal.Code) {
				yield(nil, err)
				return
			}
			if !pause.Sleep(ctx) {
				yield(nil, ctx.Err())
				return
			}
		}
	}
}

// watchCursor is a watch that moves along as its revisions are handed over.
type watchCursor struct {
	watch      api.Watch
	yield      func([]api.Event, error) bool
	stopped    bool
	answeredBy string // the cluster of the present connection
}

func (c *watchCursor) request() *request {
	w := c.watch
	r := newRead(http.MethodGet, "/v1/watch").
		flag("ownership", w.Ownership).param("entity_type", w.EntityType).param("owner", w.Owner)
	if w.Key != "" {
		r.key("key", w.Key)
	}
	if len(r.query) == 0 || w.Key != "" && w.Prefix != "" { // The node refuses both at once.
		r.key("prefix", w.Prefix)
	}
	if w.AfterRevision != nil {
		r.revision("after_revision", *w.AfterRevision)
	}
	r.stream = true
	return r.inCluster(w.Cluster).flag("owners_only", w.OwnersOnly).flag("initial", w.Initial)
}

// follow hands over the revisions of one connection, and drops a final one that
// is not whole. Its error is nil if the connection merely ended.
func (c *watchCursor) follow(body io.Reader) error {
	lines := bufio.NewScanner(body)
	lines.Buffer(nil, maxLineBytes)
	lines.Split(wholeLines)
	var revision []api.Event
	size := 0
	for lines.Scan() {
		event, err := parseEvent(lines.Bytes())
		if err != nil {
			return err
		}
		if size += len(lines.Bytes()); size > maxRevisionBytes {
			return api.ErrTooLarge.Errorf("revision %d holds over %d bytes of events; watch a longer prefix", event.Revision, maxRevisionBytes)
		}
		switch {
		case event.Type == api.EventProgress && len(revision) > 0:
			size -= len(lines.Bytes()) // it vouches for nothing until the revision is whole
		case event.Type == api.EventProgress, event.Last:
			if c.stopped = !c.deliver(append(revision, event)); c.stopped {
				return nil
			}
			revision, size = nil, 0
		default:
			revision = append(revision, event)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return api.ErrTooLarge.Errorf("a line of the watch is longer than any event; check that the endpoints are Tenure nodes")
	}
	return nil
}

// deliver passes over what a node that lags says of revisions already handed over.
func (c *watchCursor) deliver(events []api.Event) bool {
	last := events[len(events)-1]
	if after := c.watch.AfterRevision; after != nil {
		if last.Revision < *after || (last.Revision == *after && last.Type != api.EventProgress) {
			return true
		}
	}
	c.watch.AfterRevision, c.watch.Initial = &last.Revision, false
	c.watch.Cluster = cmp.Or(c.watch.Cluster, c.answeredBy)
	return c.yield(events, nil)
}

// wholeLines is [bufio.ScanLines] without a last line that was cut off.
func wholeLines(data []byte, _ bool) (advance int, line []byte, err error) {
	return bufio.ScanLines(data, false)
}

// parseEvent reads a line of a watch: an event, or the error that ends the watch.
func parseEvent(line []byte) (api.Event, error) {
	var event api.Event
	if err := event.UnmarshalJSON(line); err == nil && event.Type != "" {
		return event, nil
	}
	var failure api.ErrorReply
	if err := json.Unmarshal(line, &failure); err == nil && failure.Error != nil {
		return event, failure.Error
	}
	return event, api.ErrInvalid.Errorf("the watch sent %.60q, which is no event; check that the endpoints are Tenure nodes", bytes.TrimSpace(line))
}
