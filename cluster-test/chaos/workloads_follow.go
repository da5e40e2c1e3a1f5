package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/internal/ctxtime"
)

// briefly is about how long a follower lasts that keeps starting afresh.
const briefly = 8 * time.Second

// watch follows w through the Go client: for the whole run or, if w restates the
// present first, briefly and again. One that falls behind the change log starts afresh.
func watch(w api.Watch) func(context.Context, *actor) {
	return func(ctx context.Context, a *actor) {
		for w, brief := w, w.Initial; ctx.Err() == nil; w.AfterRevision, w.Initial = nil, true {
			life, end := ctx, func() {}
			if brief {
				life, end = context.WithTimeout(ctx, between(a.random, briefly/2, briefly))
			}
			seen := history.Watch{Name: a.name, Watch: w}
			for events, err := range a.client.Watch(life, w) {
				if err == nil {
					seen.Batches = append(seen.Batches, events)
					a.reach(events[0].Revision)
				} else if errors.Is(err, api.ErrCompacted) {
					seen.Compacted = true
				} else if life.Err() == nil {
					a.t.Errorf("%s ended by itself: %v", a.name, err)
					<-life.Done()
				}
			}
			end()
			a.record.Update(func(h *history.History) { h.Watches = append(h.Watches, seen) })
		}
	}
}

// watchOverPlainHTTP resumes on a random node whenever a connection ends. The Go
// client would hide a node that repeats itself.
func watchOverPlainHTTP(ctx context.Context, a *actor) {
	seen := history.Watch{Name: a.name, Watch: api.Watch{Prefix: "/", AfterRevision: new(uint64)}}
	for at := uint64(0); a.pause(ctx, 100*time.Millisecond); {
		url := fmt.Sprintf("%s/v1/watch?prefix=/&after_revision=%d", pick(a.random, a.Endpoints()), at)
		refusal := a.readWatch(ctx, url, func(batch []api.Event) {
			seen.Batches, at = append(seen.Batches, batch), batch[len(batch)-1].Revision
			a.reach(at)
		})
		if refusal != nil && refusal.Code == api.ErrCompacted {
			seen.Compacted, at = true, refusal.OldestRevision
			a.record.Update(func(h *history.History) { h.Watches = append(h.Watches, seen) })
			seen = history.Watch{Name: a.name, Watch: api.Watch{Prefix: "/", AfterRevision: new(at)}}
		}
	}
	a.record.Update(func(h *history.History) { h.Watches = append(h.Watches, seen) })
}

// readWatch returns the error with which the node ended the watch, if it did.
func (a *actor) readWatch(ctx context.Context, url string, deliver func([]api.Event)) *api.Error {
	ctx, cancel := context.WithTimeout(ctx, briefly/2)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	a.must(err)
	response, err := a.http.Do(request)
	if err != nil {
		return nil
	}
	defer response.Body.Close()
	var batch []api.Event
	lines := bufio.NewScanner(response.Body)
	lines.Buffer(nil, api.MaxRecordBytes)
	for lines.Scan() {
		var e api.Event
		if e.UnmarshalJSON(lines.Bytes()) != nil || e.Type == "" {
			var reply api.ErrorReply
			_ = json.Unmarshal(lines.Bytes(), &reply) // The line may be cut short.
			return reply.Error
		}
		if batch = append(batch, e); e.Last || e.Type == api.EventProgress {
			deliver(batch)
			batch = nil
		}
	}
	return nil
}

// mirrorAll mirrors the keys and the owners for the whole run.
func mirrorAll(ctx context.Context, a *actor) {
	config := mirror.Config{Prefix: "/", Ownership: true, Logger: a.logger()}
	for a.pause(ctx, 100*time.Millisecond) {
		a.mirror(ctx, config)
	}
}

// mirrorFromCache is a gateway that keeps restarting: from its disk cache, or every third time from a snapshot.
func mirrorFromCache(ctx context.Context, a *actor) {
	config := mirror.Config{Prefix: groupsPrefix, Logger: a.logger()}
	for i := 0; a.pause(ctx, 500*time.Millisecond); i++ {
		config.CacheFile = filepath.Join(a.Dir, fmt.Sprintf("%s-%d.cache", a.name, i/3))
		life, end := context.WithTimeout(ctx, between(a.random, briefly/2, briefly))
		a.mirror(life, config)
		end()
	}
}

// mirror records the views of one mirror, from its opening until ctx ends.
func (a *actor) mirror(ctx context.Context, config mirror.Config) {
	config.Client, config.Topic, config.ReloadDelay = a.client, a.Topic, time.Second
	config.Kafka = api.KafkaConnection{Brokers: strings.Split(a.Brokers, ","), Timeout: kafkaTimeout}
	m, err := mirror.Open(ctx, config)
	if err != nil {
		config.Logger.Warn("cannot open", "error", err)
		return
	}
	seen := history.Mirror{Name: a.name, Prefix: config.Prefix, Ownership: config.Ownership}
	for last := (*mirror.View)(nil); ctxtime.Sleep(ctx, 20*time.Millisecond); {
		view, status := m.View(), m.Status()
		shown := history.View{Revision: view.Revision()}
		if status.Revision == view.Revision() {
			shown.Fresh = max(0, a.record.Now()-time.Since(status.AsOf))
		}
		if view == last { // A heartbeat may have made it fresher.
			newest := &seen.Views[len(seen.Views)-1]
			newest.Fresh = max(newest.Fresh, shown.Fresh)
			continue
		}
		shown.Digest, last = digest(view), view
		seen.Views = append(seen.Views, shown)
		a.reach(view.Revision())
	}
	if err := m.Close(); err != nil {
		a.t.Errorf("close %s: %v", a.name, err)
	}
	a.record.Update(func(h *history.History) { h.Mirrors = append(h.Mirrors, seen) })
}

func digest(view *mirror.View) (sum history.Digest) {
	for item := range view.List("/") {
		sum += history.ItemDigest(item)
	}
	for owner := range view.Owners("") {
		sum += history.OwnerDigest(api.Grant{EntityID: owner.Entity, FencingToken: owner.FencingToken}, owner.Name, owner.Releasing)
	}
	return sum
}
