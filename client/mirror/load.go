package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/kafka"
)

// loadFirst shows the first view, from the cheapest source that has one.
func (m *Mirror) loadFirst(ctx context.Context) (cached bool, err error) {
	if m.cache != nil {
		if err := m.cache.prepare(); err != nil {
			return false, err
		}
		if d, header, ok := m.cache.load(); ok {
			m.show(d, header.Revision, header.origin)
			return true, nil
		}
	}
	// A node sends only a few snapshots at once, so a fleet that starts together must take turns.
	for {
		if err = m.loadUncached(ctx); !errors.Is(err, api.ErrOverloaded) {
			return false, err
		}
		m.config.Logger.Warn("waiting for a turn at a snapshot", "err", err)
		select {
		case <-time.After(rand.N(m.config.ReloadDelay)):
		case <-ctx.Done():
			return false, errors.Join(err, ctx.Err())
		}
	}
}

func (m *Mirror) loadUncached(ctx context.Context) error {
	var fromCluster error
	if m.config.Client != nil {
		fromCluster = m.loadSnapshot(ctx, "")
		if fromCluster == nil || m.config.Ownership || errors.Is(fromCluster, errRefused) {
			return fromCluster
		}
	}
	return either(fromCluster, m.loadFirstFromKafka(ctx))
}

// errRefused marks a snapshot that the cluster will not give, or that shows the
// config to be wrong. Falling back on Kafka would only hide that.
var errRefused = errors.New("no usable snapshot")

// either returns nil if the fallback on Kafka worked, and else every reason.
func either(fromCluster, fromKafka error) error {
	if fromCluster == nil || fromKafka == nil {
		return fromKafka
	}
	return fmt.Errorf("%w; and from Kafka alone: %w", fromCluster, fromKafka)
}

// loadSnapshot replaces the view with a snapshot, which must be of the given cluster unless that is "".
func (m *Mirror) loadSnapshot(ctx context.Context, cluster string) error {
	asked := time.Now()
	snapshot, err := m.fetchSnapshot(ctx)
	if errors.Is(err, api.ErrUnauthorized) || errors.Is(err, api.ErrForbidden) {
		return fmt.Errorf("%w: %w", errRefused, err)
	} else if err != nil {
		return fmt.Errorf("fetch a snapshot: %w", err)
	}
	if err := m.checkSnapshot(snapshot, cluster); err != nil {
		return fmt.Errorf("%w: %w", errRefused, err)
	}

	d := newDraft(m.View())
	everything := func(string) bool { return true }
	d.dropKeys(everything)
	d.dropOwners(everything)
	for _, item := range snapshot.Items {
		if snapshot.Routes == nil || published(snapshot.Routes, item.Key) {
			item.Key = m.keys.shown(item.Key)
			d.put(item)
		}
	}
	for _, event := range snapshot.Ownership {
		d.apply(event)
	}
	m.show(d, snapshot.Revision, origin{
		Cluster: snapshot.Cluster,
		Topic:   cmp.Or(snapshot.Topic, m.topic()),
		AsOf:    asked,
		Routes:  snapshot.Routes,
		Epoch:   snapshot.Epoch,
		Offsets: snapshot.Offsets,
	})
	return nil
}

// fetchSnapshot asks for each prefix apart, since a token may be good for nothing
// that encloses them. The first sets the revision of the rest.
func (m *Mirror) fetchSnapshot(ctx context.Context) (api.Snapshot, error) {
	whole, err := m.config.Client.Snapshot(ctx, client.SnapshotRequest{Prefix: m.keys.prefixes[0], Ownership: m.config.Ownership})
	if err != nil || whole.Revision == 0 { // Nothing has been written.
		return whole, err
	}
	for _, prefix := range m.keys.prefixes[1:] {
		part, err := m.config.Client.Snapshot(ctx, client.SnapshotRequest{Prefix: prefix, Revision: whole.Revision})
		if err != nil {
			return whole, err
		}
		if part.Cluster != whole.Cluster {
			return whole, fmt.Errorf("the endpoints reach two clusters, %s and %s", whole.Cluster, part.Cluster)
		}
		whole.Items = append(whole.Items, part.Items...)
	}
	return whole, nil
}

func (m *Mirror) checkSnapshot(snapshot api.Snapshot, cluster string) error {
	switch topic := m.config.Topic; {
	case topic != "" && snapshot.Topic != "" && snapshot.Topic != topic:
		return fmt.Errorf("the cluster's main topic is %q, not %q; name that one, whatever topic the prefix is routed to", snapshot.Topic, topic)
	case cluster != "" && snapshot.Cluster != cluster:
		return fmt.Errorf("the endpoints reach the cluster %s, but the topics belong to %s; correct the endpoints, or run `tenure kafka takeover`",
			snapshot.Cluster, cluster)
	case snapshot.Revision < m.View().revision:
		return fmt.Errorf("it is at revision %d, and the mirror never goes back from %d", snapshot.Revision, m.View().revision)
	case snapshot.Routes != nil:
		return m.checkRoutes(snapshot.Routes)
	}
	return nil
}

// checkRoutes refuses routes under which there would be nothing to follow.
// Showing that as an empty view would tell a gateway that every key was deleted.
func (m *Mirror) checkRoutes(routes api.Routes) error {
	for _, prefix := range m.keys.prefixes {
		if !m.config.Ownership && len(kafka.Carrying(routes, prefix)) == 0 {
			return fmt.Errorf("no route publishes any key under %s; add one with `tenure kafka route`", prefix)
		}
	}
	return nil
}

func (m *Mirror) loadFirstFromKafka(ctx context.Context) error {
	s, err := m.connect(ctx)
	if err != nil {
		return err
	}
	defer s.close()
	checkpoint, _, err := s.kafka.LastCheckpoint(m.topic())
	switch {
	case err != nil:
		return err
	case checkpoint == nil:
		return fmt.Errorf("%s holds no checkpoint yet; see whether the feed is running", api.CheckpointTopic(m.topic()))
	}
	if err := m.checkRoutes(checkpoint.Routes); err != nil {
		return err
	}
	return s.loadTopics(*checkpoint)
}

// loadTopics replaces the view with what compacted topics hold, from their start up to a checkpoint.
func (s *session) loadTopics(to api.Checkpoint) error {
	for _, route := range s.keys.carrying(to.Routes) {
		if !route.Compact {
			return fmt.Errorf("the route of %s is not compacted, so Kafka need not hold all of its keys; compact it, or start from the cluster", route.Prefix)
		}
	}
	return s.advance(origin{}, to)
}

// reload replaces a view from which the feed cannot be followed with one from which it can.
func (s *session) reload(ctx context.Context, newest api.Checkpoint) error {
	var fromCluster error
	if s.config.Client != nil {
		// The snapshot is taken after the checkpoint was read, so it is at least as
		// new, and may take the checkpoint's offsets. Its own can be from before the gap.
		if fromCluster = s.loadSnapshot(ctx, newest.Cluster); fromCluster == nil {
			return s.reach(newest)
		}
		if s.config.Ownership || errors.Is(fromCluster, errRefused) {
			return fromCluster
		}
	}
	return either(fromCluster, s.loadTopics(newest))
}

// topic returns the feed's main topic.
func (m *Mirror) topic() string { return cmp.Or(m.state.Load().Topic, m.config.Topic, defaultTopic) }
