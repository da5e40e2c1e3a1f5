package mirror

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

var (
	// errGap means that the feed cannot bring the view up to date. It must be reloaded.
	errGap = errors.New("a reload is needed")
	// errUnusable means that a checkpoint cannot be shown, though a later one might.
	errUnusable = errors.New("waiting for a usable checkpoint")
)

const (
	firstRetry = 100 * time.Millisecond
	// Waits double with each failure: this often for a connection, and for a reload.
	retryDoublings  = 5
	reloadDoublings = 3
)

// follow keeps the view current until the context ends.
func (m *Mirror) follow(ctx context.Context) {
	var retries, reloads int
	for {
		s := session{Mirror: m, mayReload: reloads > 0}
		err := s.run(ctx)
		if ctx.Err() != nil {
			return
		}
		if m.state.Load().err == nil {
			retries, reloads = 0, 0
		}
		m.report(err)

		limit := firstRetry << min(retries, retryDoublings)
		if errors.Is(err, errGap) {
			limit = m.config.ReloadDelay << min(reloads, reloadDoublings)
			reloads++
		} else {
			retries++
		}
		select {
		case <-time.After(rand.N(limit)):
		case <-ctx.Done():
			return
		}
	}
}

// session is one attempt to follow the feed. Any failure ends it, and the next
// starts afresh from the view that is shown.
//
// Checkpoints drive it: it waits on their topic alone, and reads data only up
// to the newest one. So it holds at most one fetch for each partition, and a
// prefix whose topics are quiet costs no fetch of data at all.
type session struct {
	*Mirror
	kafka *kafka.Client
	// cursors stand at the offsets of the view's origin, and keep what was fetched beyond them.
	cursors map[kafka.Partition]*kafka.Cursor
	// mayReload says that the random wait which must precede a reload is over.
	mayReload bool
}

func (s *session) run(ctx context.Context) (err error) {
	if s.kafka, err = kafka.NewClient(ctx, s.config.Kafka); err != nil {
		return err
	}
	defer s.kafka.Close()

	topic := s.topic()
	checkpoint, checkpoints, err := s.kafka.FollowCheckpoints(topic)
	for ; err == nil; checkpoint, err = checkpoints.Next() {
		if checkpoint == nil {
			continue
		}
		if err := s.handle(ctx, *checkpoint); errors.Is(err, errUnusable) {
			s.report(err)
		} else if err != nil {
			return err
		}
	}
	return err
}

func (s *session) handle(ctx context.Context, checkpoint api.Checkpoint) error {
	mayReload := s.mayReload
	s.mayReload = false
	gap := s.reach(checkpoint)
	if !mayReload || !errors.Is(gap, errGap) {
		return gap
	}
	if err := s.reload(ctx, checkpoint); err != nil {
		return fmt.Errorf("%w, and it failed: %w", gap, err)
	}
	return nil
}

// reach brings the mirror to a checkpoint.
func (s *session) reach(to api.Checkpoint) error {
	now := s.state.Load()
	if to.Cluster != now.Cluster {
		if to.Revision < now.view.revision {
			return fmt.Errorf("%w: the topics belong to the cluster %s at revision %d, and this view to %s at %d; "+
				"run `tenure kafka takeover` on the latter, or restart the mirror without its cache to go back to the former",
				errUnusable, to.Cluster, to.Revision, now.Cluster, now.view.revision)
		}
		return fmt.Errorf("the topics now belong to the cluster %s, so %w", to.Cluster, errGap)
	}
	if to.Revision >= now.view.revision {
		if err := s.checkRoutes(to.Routes); err != nil {
			return fmt.Errorf("%w: %w", errUnusable, err)
		}
	}
	switch {
	case to.Revision <= now.view.revision:
		// The view already holds all that the checkpoint covers, whatever its epoch.
		next := now.movedTo(to)
		next.Routes = now.Routes
		s.cursors = nil
		s.store(state{view: now.view, origin: next})
		return nil
	case now.Epoch != "" && now.Epoch != to.Epoch:
		return fmt.Errorf("the feed's epoch has changed, so %w", errGap)
	}
	return s.advance(now.origin, to)
}

// movedTo returns the origin of a view that has reached the checkpoint.
func (o origin) movedTo(to api.Checkpoint) origin {
	// A leader whose clock runs ahead must not make the view look fresh for longer.
	asOf := to.Time
	if now := time.Now(); asOf.After(now) {
		asOf = now
	}
	if asOf.Before(o.AsOf) {
		asOf = o.AsOf
	}
	return origin{
		Cluster: to.Cluster, Topic: o.Topic, AsOf: asOf, Routes: to.Routes,
		Epoch: to.Epoch, Offsets: to.Offsets, TopicIDs: to.TopicIDs,
	}
}
