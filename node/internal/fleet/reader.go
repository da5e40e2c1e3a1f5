package fleet

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/tenure/tenure/internal/backoff"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/reports"
)

const (
	// surveyInterval is how often the reader checks the topic and its own progress, and drops old gateways.
	surveyInterval = 10 * time.Second
	// fetchPause lets reports gather, so that a large fleet does not cost a fetch for each.
	fetchPause = 50 * time.Millisecond
	// maxErased bounds the tombstones of one request.
	maxErased = 1000
)

var errLagging = errors.New("they come faster than it reads them, or a producer has left a transaction open on their topic")

// reader brings a topic's records into the table. It keeps its place from one session to the next.
type reader struct {
	*Fleet
	topic   reports.Topic
	cursors []*kafka.Cursor
	// ends is where the partitions ended at the last survey.
	ends []int64
	// live says that the session has caught up, so that what it reads is new.
	live bool
	// warned is when a malformed record was last logged.
	warned time.Time
}

// Run reads the reports until ctx ends. It retries every failure, and meanwhile the fleet's methods return that.
func (f *Fleet) Run(ctx context.Context) {
	if len(f.config.Kafka.Brokers) == 0 {
		return
	}
	r := &reader{Fleet: f}
	for pause := (backoff.Backoff{Min: 50 * time.Millisecond, Max: 3 * time.Second}); ; {
		err := r.session(ctx)
		if ctx.Err() != nil {
			return
		}
		if r.live {
			f.config.Logger.Warn("cannot read the gateways' reports", "error", err)
			pause.Reset()
		}
		if errors.Is(err, kafka.ErrOffsetGone) {
			r.topic = reports.Topic{}
		}
		if errors.Is(err, kafka.ErrForbidden) {
			err = fmt.Errorf("%w; allow the nodes' Kafka user to Read, Write and Create that topic", err)
		}
		r.live = false
		r.setProblem(err)
		if !pause.Sleep(ctx) {
			return
		}
	}
}

func (f *Fleet) setProblem(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.problem = err
}

// open returns the topic, once it is sure that it is this cluster's. The leader sets up one that is missing or unused.
func (f *Fleet) open(ctx context.Context, client *kafka.Client) (topic reports.Topic, err error) {
	view := f.config.View()
	feed := view.Feed()
	if err := reports.CheckRoutes(feed.Topic, feed.Routes); err != nil {
		return topic, err
	}
	switch last, _, err := client.LastCheckpoint(feed.Topic); {
	case err != nil:
		return topic, err
	case last == nil:
		return topic, errors.New("the feed has published nothing yet; see tenure kafka status")
	case last.Cluster != view.Cluster():
		return topic, fmt.Errorf("the topics of %s, and so the gateways, belong to the cluster %.64s; see tenure kafka status", feed.Topic, last.Cluster)
	}
	if topic, err = reports.Find(client, feed.Topic); err != nil {
		return topic, err
	}
	unclaimed := topic.CheckClaimed(client)
	if !errors.Is(unclaimed, reports.ErrUnclaimed) || !f.config.Leads() {
		return topic, unclaimed
	}
	if err := f.config.Prepare(ctx, feed); err != nil {
		return topic, err
	}
	if topic.Partitions == 0 {
		return topic, unclaimed // The next attempt finds it.
	}
	return topic, topic.Claim(client)
}

// erase writes a tombstone for each name.
func (f *Fleet) erase(ctx context.Context, names ...string) error {
	client, err := f.connector.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	topic, err := f.open(ctx, client)
	if err != nil {
		return err
	}
	for some := range slices.Chunk(names, maxErased) {
		var tombstones []kafka.Record
		for _, name := range some {
			tombstones = append(tombstones, kafka.Record{Key: []byte(name)})
		}
		if err := topic.Write(client, tombstones...); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) session(ctx context.Context) error {
	if r.config.View().Feed().Topic == "" {
		return errors.New("the feed is not on yet")
	}
	client, err := r.connector.Connect(ctx)
	if err != nil {
		return err
	}
	defer client.Close()
	r.ends = nil
	for {
		if err := r.survey(ctx, client); err != nil {
			return err
		}
		for next := time.Now().Add(surveyInterval); time.Now().Before(next); {
			if r.reachedEnds() {
				r.live = true
				r.setProblem(nil)
				ctxtime.Sleep(ctx, fetchPause)
			}
			if err := client.Fetch(r.cursors...); err != nil {
				return err
			}
			r.take()
		}
	}
}

func (r *reader) reachedEnds() bool {
	for i, end := range r.ends {
		if r.cursors[i].Offset() < end {
			return false
		}
	}
	return true
}

// survey starts over if the topic is another than before, and notes how far it must now be read.
func (r *reader) survey(ctx context.Context, client *kafka.Client) error {
	topic, err := r.open(ctx, client)
	if err != nil {
		return err
	}
	switch {
	case topic != r.topic:
		if err := r.startOver(client, topic); err != nil {
			return err
		}
	case !r.reachedEnds():
		r.live = false
		r.setProblem(errLagging)
	}
	r.ends = make([]int64, len(r.cursors))
	for i, cursor := range r.cursors {
		if r.ends[i], err = client.End(cursor.Partition); err != nil {
			return err
		}
	}
	r.tidy(ctx)
	return nil
}

func (r *reader) startOver(client *kafka.Client, topic reports.Topic) error {
	cursors := make([]*kafka.Cursor, topic.Partitions)
	for i := range cursors {
		p := kafka.Partition{Topic: topic.Name, Index: int32(i)}
		start, err := client.Start(p)
		if err != nil {
			return err
		}
		cursors[i] = kafka.NewCursor(p, start)
	}
	r.topic, r.cursors, r.live = topic, cursors, false
	r.mu.Lock()
	defer r.mu.Unlock()
	r.table, r.problem = newTable(), errLoading
	return nil
}

// tidy drops the gateways that are long gone, and reads the change log before that forgets.
func (r *reader) tidy(ctx context.Context) {
	r.mu.Lock()
	dropped := r.table.sweep(time.Now())
	r.changes = r.changes.advance(r.config.View(), r.table)
	r.mu.Unlock()
	// Until the reader has caught up, a name that looks old may have a newer report.
	if len(dropped) > 0 && r.live && r.config.Leads() {
		if err := r.erase(ctx, dropped...); err != nil && ctx.Err() == nil {
			r.config.Logger.Warn("cannot erase the reports of gateways that are gone", "error", err)
		}
	}
}

func (r *reader) take() {
	for _, cursor := range r.cursors {
		for record, ok := cursor.Take(math.MaxInt64); ok; record, ok = cursor.Take(math.MaxInt64) {
			err := r.apply(record, time.Now())
			if err != nil && time.Since(r.warned) > time.Minute {
				r.warned = time.Now()
				r.config.Logger.Warn("skipping records that are not gateways' reports", "partition", cursor.String(), "offset", record.Offset, "error", err)
			}
		}
	}
}

// apply returns what is wrong with a record that it skips.
func (r *reader) apply(record kafka.Record, now time.Time) error {
	report, err := reports.Decode(record)
	r.mu.Lock()
	defer r.mu.Unlock()
	switch written := time.UnixMilli(record.Millis); {
	case reports.IsClaim(record):
	case record.Value == nil:
		r.table.remove(string(record.Key))
	case err != nil:
		r.malformed++
		return err
	case r.live || written.After(now): // No other clock need then be trusted.
		r.table.put(string(record.Key), report, now, now)
	default:
		r.table.put(string(record.Key), report, written, now)
	}
	return nil
}
