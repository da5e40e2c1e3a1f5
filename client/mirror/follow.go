package mirror

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
)

var (
	// errGap means that the feed cannot bring the view up to date. It must be reloaded.
	errGap = errors.New("a reload is needed")
	// errUnusable means that a checkpoint cannot be shown, though a later one might.
	errUnusable = errors.New("waiting for a usable checkpoint")
)

// reloadDoublings is how often the wait before a reload doubles, while reloads fail.
const reloadDoublings = 3

// follow keeps the view current until the context ends.
func (m *Mirror) follow(ctx context.Context) {
	retry, reloads := backoff.Backoff{Min: 100 * time.Millisecond, Max: 2 * time.Second}, 0
	for {
		s, err := m.connect(ctx)
		if err == nil {
			s.mayReload = reloads > 0
			err = s.run(ctx)
			s.close()
		}
		if ctx.Err() != nil {
			return
		}
		if s != nil && s.followed {
			retry.Reset()
			reloads = 0
		}
		m.report(err)

		pause := retry.Next()
		if errors.Is(err, errGap) {
			pause = rand.N(m.config.ReloadDelay << min(reloads, reloadDoublings))
			reloads++
		}
		if !ctxtime.Sleep(ctx, pause) {
			return
		}
	}
}

// session is one attempt to follow the feed. Any failure ends it, and the next
// starts afresh from the view that is shown.
//
// Only a checkpoint moves the view. The session waits for the mirror's own
// records beside it, so that they are at hand when it comes, and so that it
// knows when checkpoints are worth reading; see [pace].
type session struct {
	*Mirror
	kafka *kafka.Client
	ahead readAhead
	pace  pace
	// mayReload says that the random wait which must precede a reload is over.
	mayReload bool
	// followed says that the session has reached a checkpoint.
	followed bool
}

func (m *Mirror) connect(ctx context.Context) (*session, error) {
	client, err := m.connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	client.OnThrottle = m.report
	open := func(cursors []*kafka.Cursor) (*kafka.Reader, error) {
		return m.connector.NewReader(ctx, cursors, m.report)
	}
	return &session{Mirror: m, kafka: client, ahead: newReadAhead(open)}, nil
}

func (s *session) close() {
	s.ahead.stop()
	s.kafka.Close()
}

func (s *session) run(ctx context.Context) error {
	checkpoint, checkpoints, err := s.kafka.FollowCheckpoints(s.topic())
	for ; err == nil; checkpoint, err = checkpoints.Next() {
		if checkpoint == nil {
			s.ahead.poll()
			continue
		}
		before := s.View()
		switch err := s.handle(ctx, *checkpoint); {
		case err == nil:
			s.followed = true
		case errors.Is(err, errUnusable):
			s.report(err)
		default:
			return err
		}
		s.ahead.poll()
		if s.pace.mayRest(*checkpoint, s.View().items != before.items) {
			s.rest(ctx)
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
		s.ahead.aim(s.cursorsAt(now.origin, to))
		next.notePositions(now.origin, s.ahead.cursors)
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

// notePositions records how far the cursors of the mirror's partitions stand past the origin's offsets.
func (o *origin) notePositions(before origin, cursors []*kafka.Cursor) {
	for _, cursor := range cursors {
		position := cursor.Offset()
		if before.Passed != nil && before.Epoch == o.Epoch && before.TopicIDs[cursor.Topic] == o.TopicIDs[cursor.Topic] {
			position = max(position, before.Passed[cursor.String()])
		}
		o.progress += position
		if position > o.Offsets[cursor.Topic][cursor.Index] {
			if o.Passed == nil {
				o.Passed = map[string]int64{}
			}
			o.Passed[cursor.String()] = position
		}
	}
}
