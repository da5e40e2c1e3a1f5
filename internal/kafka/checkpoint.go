package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
)

// ErrNotCheckpoint means that a record on a checkpoint topic is something else.
var ErrNotCheckpoint = errors.New("not a Tenure checkpoint")

// CheckpointPartition returns where the checkpoints of the feed whose main topic is given are written.
func CheckpointPartition(topic string) Partition { return Partition{Topic: api.CheckpointTopic(topic)} }

// ParseCheckpoint decodes and checks the value of a checkpoint record. Its error wraps ErrNotCheckpoint.
func ParseCheckpoint(value []byte) (api.Checkpoint, error) {
	var cp api.Checkpoint
	err := json.Unmarshal(value, &cp)
	if err == nil {
		err = checkCheckpoint(cp)
	}
	if err != nil {
		return api.Checkpoint{}, fmt.Errorf("%w: %w", ErrNotCheckpoint, err)
	}
	return cp, nil
}

func checkCheckpoint(cp api.Checkpoint) error {
	if cp.Type != api.EventCheckpoint {
		return fmt.Errorf("its type is %.40q", cp.Type)
	}
	if cp.Cluster == "" || cp.Epoch == "" {
		return errors.New("it lacks a cluster or an epoch")
	}
	for _, route := range cp.Routes {
		if !strings.HasPrefix(route.Prefix, "/") {
			return fmt.Errorf("the prefix %.40q of a route does not start with a slash", route.Prefix)
		}
	}
	for topic, offsets := range cp.Offsets {
		if len(offsets) > 0 && slices.Min(offsets) < 0 {
			return fmt.Errorf("an offset of the topic %.40q is negative", topic)
		}
	}
	return nil
}

// LastCheckpoint returns the newest committed checkpoint of the feed whose main
// topic is given, or nil if there is none, and the offset from which later ones
// will be found. Its error wraps ErrNoTopic if the checkpoint topic is missing,
// and ErrNotCheckpoint if the newest record there is not one.
func (c *Client) LastCheckpoint(topic string) (last *api.Checkpoint, next int64, err error) {
	p := CheckpointPartition(topic)
	start, err := c.Start(p)
	var record *Record
	if err == nil {
		record, next, err = c.LastRecord(p, start)
	}
	if errors.Is(err, ErrNoTopic) {
		err = noFeed(p.Topic)
	}
	if err == nil {
		last, err = checkpointIn(p, record)
	}
	return last, next, err
}

// backlogAfter is how long a reader of checkpoints may be away before it asks
// where the newest is, rather than download all that it has missed.
const backlogAfter = 100 * time.Millisecond

// Checkpoints reads the checkpoints of a feed. A newer one makes those before it needless, so it skips them.
type Checkpoints struct {
	client *Client
	cursor *Cursor
	// caughtUp is when the cursor was last known to be at the end.
	caughtUp time.Time
}

// FollowCheckpoints is LastCheckpoint, with a reader of the later ones.
func (c *Client) FollowCheckpoints(topic string) (*api.Checkpoint, *Checkpoints, error) {
	last, next, err := c.LastCheckpoint(topic)
	return last, &Checkpoints{c, NewCursor(CheckpointPartition(topic), next), time.Now()}, err
}

// Next returns the newest checkpoint, if it has not been returned before.
// Otherwise it waits a few seconds for one, and returns nil if none comes.
func (r *Checkpoints) Next() (*api.Checkpoint, error) {
	if time.Since(r.caughtUp) > backlogAfter {
		newest, end, err := r.client.LastRecord(r.cursor.Partition, r.cursor.Offset())
		if err != nil {
			return nil, err
		}
		r.cursor.SkipTo(end)
		if r.caughtUp = time.Now(); newest != nil {
			return checkpointIn(r.cursor.Partition, newest)
		}
	}
	if err := r.client.Fetch(r.cursor); err != nil {
		return nil, err
	}
	if r.caughtUp = (time.Time{}); r.cursor.drained {
		r.caughtUp = time.Now()
	}
	var newest *Record
	for record, ok := r.cursor.Take(math.MaxInt64); ok; record, ok = r.cursor.Take(math.MaxInt64) {
		newest = &record
	}
	return checkpointIn(r.cursor.Partition, newest)
}

func checkpointIn(p Partition, record *Record) (*api.Checkpoint, error) {
	if record == nil {
		return nil, nil
	}
	cp, err := ParseCheckpoint(record.Value)
	if err != nil {
		return nil, fmt.Errorf("the record at offset %d of %s is %w", record.Offset, p.Topic, err)
	}
	return &cp, nil
}

// noFeed is ErrNoTopic for the checkpoint topic that it names.
type noFeed string

func (topic noFeed) Error() string {
	return fmt.Sprintf("the topic %s does not exist; see whether the feed is on, and under that name", string(topic))
}

func (noFeed) Unwrap() error { return ErrNoTopic }

// Carrying returns the routes that publish some key under the prefix.
func Carrying(routes api.Routes, prefix string) (found api.Routes) {
	enclosing := routes.Match(prefix)
	for _, route := range routes {
		if route.Topic != "" && (route == enclosing || strings.HasPrefix(route.Prefix, prefix)) {
			found = append(found, route)
		}
	}
	return found
}

// LastRecord returns the last committed record at or after start. It searches backwards
// in growing steps, because any number of markers and aborted records may follow that one.
func (c *Client) LastRecord(p Partition, start int64) (last *Record, end int64, err error) {
	if end, err = c.StableEnd(p); err != nil {
		return nil, 0, err
	}
	const recordAndMarker = 2
	for to, step := end, int64(recordAndMarker); to > start && last == nil; to, step = to-step, step*8 {
		for record, err := range c.Records(p, max(start, to-step), to) {
			if err != nil {
				return nil, 0, err
			}
			last = &record
		}
	}
	return last, end, nil
}
