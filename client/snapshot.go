package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/tenure/tenure/api"
)

const defaultSnapshotBytes = 4 << 30

// SnapshotRequest selects what a snapshot holds.
type SnapshotRequest struct {
	// Prefix selects the keys. The default is all of them.
	Prefix string
	// NoItems leaves the keys out, for a caller that wants only ownership or offsets.
	NoItems bool
	// Ownership adds the entities, members and workers.
	Ownership bool
	// Revision, unless it is 0, is a past revision to read at.
	Revision uint64
	// Stale reads the answering node's own state, which may lag. It needs no leader.
	Stale bool
	// MaxBytes bounds the snapshot's JSON. The default is 4 GiB.
	MaxBytes int64
}

// Snapshot returns every key under a prefix at one revision, with the place in
// Kafka from which to follow them. It may take longer than [Config.Timeout], as
// long as data keeps coming. If its node fails halfway, it starts again on another.
func (c *Client) Snapshot(ctx context.Context, req SnapshotRequest) (api.Snapshot, error) {
	r := newRead(http.MethodGet, "/v1/snapshot").key("prefix", req.Prefix).flag("ownership", req.Ownership)
	r.stream = true
	if req.NoItems {
		r.param("items", "false")
	}
	if req.Revision != 0 {
		AtRevision(req.Revision).apply(r)
	}
	if req.Stale {
		Stale().apply(r)
	}
	limit := cmp.Or(req.MaxBytes, defaultSnapshotBytes)
	for retries := len(c.nodes.urls); ; retries-- {
		rep, err := c.send(ctx, r)
		if err != nil {
			return api.Snapshot{}, err
		}
		snapshot, err := decodeSnapshot(json.NewDecoder(http.MaxBytesReader(nil, rep.stream, limit)))
		_ = rep.stream.Close()
		if err == nil {
			return snapshot, nil
		}
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
			return api.Snapshot{}, api.ErrTooLarge.Errorf("the snapshot is over %d bytes long; choose a longer prefix, or raise MaxBytes", limit)
		}
		c.nodes.skip(rep.node)
		if retries == 0 || ctx.Err() != nil {
			return api.Snapshot{}, withCause(ctx, api.ErrNoLeader.Errorf("the snapshot from %s broke off (%v); try again", c.nodes.urls[rep.node], err))
		}
	}
}

// decodeSnapshot reads the items one at a time, where Decode would hold all their JSON at once.
func decodeSnapshot(dec *json.Decoder) (snapshot api.Snapshot, err error) {
	if err := expect(dec, '{'); err != nil {
		return snapshot, err
	}
	others := map[string]json.RawMessage{}
	for dec.More() {
		field, err := dec.Token()
		if err != nil {
			return snapshot, err
		}
		if field == "items" {
			snapshot.Items, err = decodeItems(dec)
		} else {
			var value json.RawMessage
			err = dec.Decode(&value)
			others[fmt.Sprint(field)] = value
		}
		if err != nil {
			return snapshot, err
		}
	}
	if err := expect(dec, '}'); err != nil {
		return snapshot, err
	}
	rest, err := json.Marshal(others)
	if err == nil {
		err = json.Unmarshal(rest, &snapshot)
	}
	return snapshot, err
}

func decodeItems(dec *json.Decoder) ([]api.Item, error) {
	items := []api.Item{}
	switch token, err := dec.Token(); {
	case err != nil, token == nil:
		return items, err
	case token != json.Delim('['):
		return nil, fmt.Errorf("found %v in place of the items", token)
	}
	for dec.More() {
		var item api.Item
		if err := dec.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	return items, expect(dec, ']')
}

func expect(dec *json.Decoder, want json.Delim) error {
	token, err := dec.Token()
	if err == nil && token != want {
		return fmt.Errorf("found %v in place of %v", token, want)
	}
	return err
}
