package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// topologyKey holds the topology. Only the master writes it.
const topologyKey = "/netconf/operational"

// topology is the operational status: every controller's view, merged.
type topology struct {
	Master  string                  `json:"master"`
	Token   uint64                  `json:"token"`
	Devices map[string]deviceStatus `json:"devices"`
}

type deviceStatus struct {
	// Connected says that at least one controller is.
	Connected   bool     `json:"connected"`
	Controllers []string `json:"controllers"`
	Owner       string   `json:"owner"`
}

// publishTopology is the work of the master. Every write carries its token, so
// one that a deposed master sends late is refused.
func (c *controller) publishTopology(ctx context.Context, token uint64) error {
	store := c.node.Client()
	changed := make(chan struct{}, 1)
	for _, watch := range []api.Watch{{Ownership: true}, {Prefix: devicesPrefix}} {
		defer background(ctx, func(ctx context.Context) { notify(ctx, store, watch, changed) })()
	}
	var written []byte
	for {
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
		devices, err := mergeViews(ctx, store)
		if err != nil {
			c.log.Warn("could not read the topology", "error", err)
			continue
		}
		value, err := json.Marshal(topology{Master: c.name, Token: token, Devices: devices})
		if err != nil {
			return err
		}
		if bytes.Equal(value, written) {
			continue
		}
		written = value
		if _, err := store.Txn(ctx, api.Txn{
			If:   []api.Condition{api.IfToken(masterRole, token)},
			Then: []api.Op{api.Put(topologyKey, value)},
		}); err != nil {
			c.log.Warn("could not write the topology", "error", err)
			written = nil
		}
	}
}

// notify signals each event of a watch. Its progress events, every two
// seconds, give the master another try at whatever failed.
func notify(ctx context.Context, store *client.Client, watch api.Watch, changed chan<- struct{}) {
	for ctx.Err() == nil {
		for _, err := range store.Watch(ctx, watch) {
			if err != nil {
				break // a new watch starts with an event, so nothing is missed
			}
			select {
			case changed <- struct{}{}:
			default:
			}
		}
		_ = sleep(ctx, redialAfter)
	}
}

// mergeViews needs no report from the controllers: each is a candidate for a
// device exactly while it is connected, so the live candidates are their views.
func mergeViews(ctx context.Context, store *client.Client) (map[string]deviceStatus, error) {
	devices := map[string]deviceStatus{}
	for item, err := range store.Items(ctx, devicesPrefix) {
		if err != nil {
			return nil, err
		}
		id := strings.TrimPrefix(item.Key, devicesPrefix)
		entity, err := store.Entity(ctx, api.EntityID{Type: deviceType, ID: id})
		if err != nil && !errors.Is(err, api.ErrNotFound) {
			return nil, err
		}
		status := deviceStatus{Owner: entity.Owner, Controllers: []string{}}
		for _, candidate := range entity.Candidates {
			if candidate.Status == api.Alive {
				status.Connected, status.Controllers = true, append(status.Controllers, candidate.Name)
			}
		}
		slices.Sort(status.Controllers)
		devices[id] = status
	}
	return devices, nil
}
