package client_test

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/holder"
)

// detour holds one change of candidacy back until its call has given up. The test delivers it later.
type detour struct {
	http.Transport
	method chan string // of the request to hold back
	held   chan *http.Request
}

func (d *detour) RoundTrip(r *http.Request) (*http.Response, error) {
	if strings.Contains(r.URL.Path, "/candidates/") {
		select {
		case method := <-d.method:
			if method == r.Method {
				d.held <- r
				<-r.Context().Done()
				return nil, r.Context().Err()
			}
			d.method <- method
		default:
		}
	}
	return d.Transport.RoundTrip(r)
}

func (d *detour) deliver(t *testing.T, held *http.Request) {
	t.Helper()
	late := held.Clone(t.Context())
	late.Header.Del(api.HeaderTimeout)
	resp, err := d.Transport.RoundTrip(late)
	if err != nil || resp.Body.Close() != nil || resp.StatusCode != http.StatusOK {
		t.Fatalf("the late request got %v, %v", resp, err)
	}
}

func TestLateCopiesOfAWorkersRequestsChangeNothing(t *testing.T) {
	ctx := t.Context()
	endpoint, stop := startCluster(ctx)
	defer stop()
	way := &detour{method: make(chan string, 1), held: make(chan *http.Request, 1)}
	defer way.CloseIdleConnections()
	c, err := client.New(client.Config{Endpoints: []string{endpoint}, Timeout: 5 * time.Second, HTTPClient: &http.Client{Transport: way}})
	wantCode(t, err, "")
	w, err := c.OpenWorker(ctx, client.WorkerConfig{Name: "w", TTL: time.Minute})
	wantCode(t, err, "")
	defer func() { _ = w.Close(ctx) }()

	t.Run("a withdrawal does not end the next grant", func(t *testing.T) {
		id := api.EntityID{Type: "t", ID: "withdrawn"}
		first, err := w.RegisterCandidate(ctx, id)
		wantCode(t, err, "")
		way.method <- http.MethodDelete
		wantCode(t, first.Withdraw(ctx), "")
		_, err = w.RegisterCandidate(ctx, id)
		wantCode(t, err, "")

		way.deliver(t, <-way.held)
		if got, err := c.Entity(ctx, id); err != nil || got.State != api.Owned || got.Owner != "w" {
			t.Errorf("got %+v, %v, want the worker to own it still", got, err)
		}
	})

	t.Run("a registration that was given up stays withdrawn", func(t *testing.T) {
		id := api.EntityID{Type: "t", ID: "abandoned"}
		way.method <- http.MethodPut
		impatient, giveUp := context.WithCancel(ctx)
		held := make(chan *http.Request, 1)
		go func() {
			held <- <-way.held
			giveUp()
		}()
		_, err := w.RegisterCandidate(impatient, id)
		wantCode(t, err, api.ErrOutcomeUnknown)
		second, err := w.RegisterCandidate(ctx, id) // waits for the first to be withdrawn
		wantCode(t, err, "")
		wantCode(t, second.Withdraw(ctx), "")

		way.deliver(t, <-held)
		_, err = c.Entity(ctx, id)
		wantCode(t, err, api.ErrNotFound)
	})
}

func TestHoldersWriteKeepsItsIDUntilNoCopyCanBeApplied(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := script(t, inTurn(freezes, freezes, refuses(api.ErrRequestExpired), accepts()))
		ctx := new(holder.PendingWrite).Attach(t.Context())
		for _, want := range []api.Code{api.ErrOutcomeUnknown, api.ErrOutcomeUnknown, api.ErrRequestExpired, ""} {
			wantCode(t, s.StopLease(ctx, "w", "lease"), want)
		}
		if ids := s.seen(requestIDOf); len(ids) != 4 || ids[1] != ids[0] || ids[2] != ids[0] || ids[3] == ids[0] {
			t.Errorf("got the ids %q, want three alike and then another", ids)
		}
	})
}
