package main

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tenure/tenure/api"
)

const (
	pingEvery     = 250 * time.Millisecond
	redialAfter   = 500 * time.Millisecond
	deviceTimeout = 5 * time.Second
)

// keepLink connects to a device again and again, until ctx ends.
func (c *controller) keepLink(ctx context.Context, id, address string) {
	for {
		if s, err := dial(ctx, address, c.name); err == nil {
			c.log.Info("the link is down", "device", id, "error", c.serveLink(ctx, id, s))
			s.conn.Close()
		}
		if sleep(ctx, redialAfter) != nil {
			return
		}
	}
}

// serveLink makes the controller a candidate for the device exactly while the
// session is up: a failed ping ends RunWhileOwner, which withdraws.
func (c *controller) serveLink(ctx context.Context, id string, s *session) error {
	g, up := errgroup.WithContext(ctx)
	g.Go(func() error { return s.keepAlive(up) })
	g.Go(func() error {
		return c.node.RunWhileOwner(up, api.EntityID{Type: deviceType, ID: id}, func(owning context.Context, token uint64) error {
			return c.pushConfig(owning, token, id, s)
		})
	})
	return g.Wait()
}

// pushConfig is the work of a device's owner: it sends the config now, and whenever it changes.
func (c *controller) pushConfig(ctx context.Context, token uint64, id string, s *session) error {
	key := devicesPrefix + id
	for events, err := range c.node.Client().Watch(ctx, api.Watch{Key: key, Initial: true}) {
		if err != nil {
			return err
		}
		for _, e := range events {
			var spec deviceSpec
			if e.Type != api.EventPut || json.Unmarshal(e.Value, &spec) != nil {
				continue
			}
			if err := s.call(request{Push: &push{Config: spec.Config, Token: token}}); err != nil {
				return err
			}
		}
	}
	return nil
}

// session is a controller's connection to a device.
type session struct {
	controller string
	conn       net.Conn

	mu      sync.Mutex // one call at a time
	answers *bufio.Reader
}

func dial(ctx context.Context, address, controller string) (*session, error) {
	conn, err := (&net.Dialer{Timeout: deviceTimeout}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	s := &session{controller: controller, conn: conn, answers: bufio.NewReader(conn)}
	if err := s.call(request{}); err != nil {
		conn.Close()
		return nil, err
	}
	return s, nil
}

func (s *session) call(r request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	r.Controller = s.controller
	if err := s.conn.SetDeadline(time.Now().Add(deviceTimeout)); err != nil {
		return err
	}
	if err := json.NewEncoder(s.conn).Encode(r); err != nil {
		return err
	}
	answer, err := s.answers.ReadSlice('\n')
	if err == nil && string(answer) != "ok\n" {
		return fmt.Errorf("the device answered %q", answer)
	}
	return err
}

// keepAlive returns when the device stops answering, or ctx ends.
func (s *session) keepAlive(ctx context.Context) error {
	for sleep(ctx, pingEvery) == nil {
		if err := s.call(request{}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
