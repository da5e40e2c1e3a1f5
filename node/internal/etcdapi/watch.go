package etcdapi

import (
	"errors"
	"maps"
	"slices"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	// allWatches is the id of a reply that is for no one watch.
	allWatches = -1
	// checkInterval is how often a quiet stream finds out that its admin token has been replaced.
	checkInterval = 5 * time.Second
	// notifyInterval is how often a quiet watch that asked for it is told its progress.
	notifyInterval = 30 * time.Second
)

// These have etcd's own words, which its API module does not hold.
var (
	errEmptyWatchRange  = errors.New("mvcc: watcher range is empty")
	errDuplicateWatchID = errors.New("mvcc: duplicate watch ID provided on the WatchStream")
)

// watchStream serves all the watches of one stream from one goroutine, so its
// replies have an order. It has no queue: each watch reads the change log.
type watchStream struct {
	*call
	wake    chan struct{}
	watches map[int64]*watch
	nextID  int64
	// progressAsked is set until the stream's progress has been sent.
	progressAsked bool
}

func serveWatches(c *call) error {
	s := &watchStream{call: c, wake: make(chan struct{}, 1), watches: map[int64]*watch{}}
	defer func() {
		for _, w := range s.watches {
			w.subscription.Close()
		}
	}()
	requests, failed := receiveAll[etcdserverpb.WatchRequest](c, 0)
	check := time.NewTicker(checkInterval)
	defer check.Stop()
	for {
		var err error
		select {
		case <-c.ctx.Done():
			err = c.ctx.Err()
		case err = <-failed:
		case request, open := <-requests:
			if open {
				err = s.handle(request)
			} else {
				requests = nil // The watches go on.
			}
		case <-s.wake:
			err = s.deliver(false)
		case <-check.C:
			err = s.deliver(true)
		}
		if err != nil {
			return err
		}
	}
}

func (s *watchStream) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

func (s *watchStream) handle(request *etcdserverpb.WatchRequest) error {
	switch {
	case request.GetCreateRequest() != nil:
		return s.create(request.GetCreateRequest())
	case request.GetCancelRequest() != nil:
		if w := s.watches[request.GetCancelRequest().WatchId]; w != nil {
			return s.cancel(w, &etcdserverpb.WatchResponse{})
		}
	case request.GetProgressRequest() != nil:
		s.progressAsked = true
		s.wakeUp()
	}
	return nil
}

func (s *watchStream) create(request *etcdserverpb.WatchCreateRequest) error {
	refuse := func(reason error) error {
		return s.sendOne(&etcdserverpb.WatchResponse{
			Header: s.newestHeader(), WatchId: allWatches, Created: true, Canceled: true, CancelReason: reason.Error(),
		})
	}
	if len(request.Key) == 0 {
		request.Key = []byte{0}
	}
	keys := s.readable(request.Key, request.RangeEnd)
	switch {
	case request.StartRevision < 0:
		return refuse(rpctypes.ErrCompacted)
	case len(keys.To) > 0 && string(keys.From) >= string(keys.To):
		return refuse(errEmptyWatchRange)
	case request.WatchId != 0 && s.watches[request.WatchId] != nil:
		return refuse(errDuplicateWatchID)
	}
	if err := s.config.Mirror.checkHolds(keys); err != nil {
		return refuse(etcdError(err))
	}

	w := &watch{request: request, id: request.WatchId, spans: keys.Spans(), heard: time.Now()}
	var after *uint64
	if request.StartRevision > 0 {
		after = new(uint64(request.StartRevision - 1))
	}
	subscription, view, err := s.request.Subscribe(s.ctx, service.SelectSpans(w.spans), service.Stale, after, s.wake)
	if errors.Is(err, api.ErrNoLeader) {
		return err // The client tries again, perhaps on another node.
	} else if err != nil {
		return refuse(etcdError(err))
	}
	if w.subscription = subscription; w.id == 0 {
		for s.watches[s.nextID] != nil {
			s.nextID++
		}
		w.id, s.nextID = s.nextID, s.nextID+1
	}
	s.watches[w.id] = w
	if err := s.sendOne(&etcdserverpb.WatchResponse{Header: s.header(view.Revision()), WatchId: w.id, Created: true}); err != nil {
		return err
	}
	if after != nil && *after+1 < view.Compacted() {
		return s.cancel(w, &etcdserverpb.WatchResponse{CompactRevision: int64(view.Compacted())})
	}
	s.wakeUp()
	return nil
}

// cancel ends a watch, with a reply that may say why.
func (s *watchStream) cancel(w *watch, reply *etcdserverpb.WatchResponse) error {
	w.subscription.Close()
	delete(s.watches, w.id)
	reply.Header, reply.WatchId, reply.Canceled = s.newestHeader(), w.id, true
	return s.sendOne(reply)
}

// deliver sends each watch that has news, or all of them, one reply. None goes
// past one revision, so that progress is never behind an event that was sent.
func (s *watchStream) deliver(all bool) error {
	_, upTo := s.config.Service.Position()
	caughtUp := true
	for _, w := range s.watches {
		if !all && !s.progressAsked && !w.behind && !w.subscription.Pending() {
			continue
		}
		if err := s.advance(w, upTo); err != nil {
			return err
		}
		if w.behind {
			s.wakeUp()
		}
		caughtUp = caughtUp && w.position >= upTo
	}
	if !s.progressAsked || !caughtUp {
		return nil
	}
	s.progressAsked = false
	watches := slices.Collect(maps.Values(s.watches))
	if len(watches) == 0 || slices.ContainsFunc(watches, func(w *watch) bool { return w.startsAfter(upTo) }) {
		return nil // Nor does etcd answer.
	}
	return s.sendOne(&etcdserverpb.WatchResponse{Header: s.header(upTo), WatchId: allWatches})
}
