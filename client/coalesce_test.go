package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/pb"
)

// batchSpoiler counts batches, and may drop the bodies of their replies after the commit.
type batchSpoiler struct {
	http.Transport
	spoil   bool
	batches atomic.Int32
}

func (b *batchSpoiler) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := b.Transport.RoundTrip(r)
	if err == nil && r.URL.Path == "/v1/batch" {
		if b.batches.Add(1); b.spoil {
			err, resp.Body, resp.ContentLength = resp.Body.Close(), http.NoBody, 0
		}
	}
	return resp, err
}

func TestConcurrentCallsShareRequestsAndKeepTheirOwnResults(t *testing.T) {
	ctx := t.Context()
	endpoint, stop := startCluster(ctx)
	defer stop()
	for _, spoil := range []bool{false, true} {
		transport := &batchSpoiler{spoil: spoil}
		defer transport.CloseIdleConnections()
		c, err := client.New(client.Config{Endpoints: []string{endpoint}, Timeout: time.Minute, HTTPClient: &http.Client{Transport: transport}})
		wantCode(t, err, "")

		// Applied twice, or answered with another's result, each step would go wrong.
		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				key, value := fmt.Sprint("k", i), []byte(fmt.Sprint(i))[:i%2]
				revision, putErr := c.Put(ctx, key, value, client.IfAbsent())
				_, againErr := c.Put(ctx, key, value, client.IfAbsent())
				_, leaseErr := c.Put(ctx, key, value, client.WithLease("unknown"))
				item, getErr := c.Get(ctx, key)
				deleted, deleteErr := c.Delete(ctx, key, client.IfRevision(revision))
				_, goneErr := c.Get(ctx, key)
				if err := errors.Join(putErr, getErr, deleteErr); err != nil || deleted.Deleted != 1 ||
					item.Key != "/"+key || item.Value == nil || string(item.Value) != string(value) || item.Revision != revision {
					t.Errorf("%s: wrote revision %d, read %+v, deleted %+v: %v", key, revision, item, deleted, err)
				}
				if !errors.Is(againErr, api.ErrPreconditionFailed) || !errors.Is(leaseErr, api.ErrLeaseLost) || !errors.Is(goneErr, api.ErrNotFound) {
					t.Errorf("%s: got the errors %v, %v and %v", key, againErr, leaseErr, goneErr)
				}
			})
		}
		if callers.Wait(); transport.batches.Load() == 0 {
			t.Error("no batch was sent")
		}
	}
}

func batchRefuses(code api.Code) http.HandlerFunc {
	body, _ := proto.Marshal(&pb.BatchReply{Results: []*pb.Result{{Refusal: pb.NewRefusal(code.Errorf("as scripted"))}}})
	return says(string(body))
}

func TestOutcomeOfASharedWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		batch, alone http.HandlerFunc
		cancelAfter  time.Duration
		want         api.Code
	}{
		"a recorded refusal":            {batch: batchRefuses(api.ErrPreconditionFailed), alone: accepts(), want: api.ErrPreconditionFailed},
		"no leader, twice":              {batch: batchRefuses(api.ErrNoLeader), alone: awaitsLeader, want: api.ErrNoLeader},
		"expired, and sent again":       {batch: batchRefuses(api.ErrRequestExpired), alone: accepts()},
		"unknown, and then settled":     {batch: batchRefuses(api.ErrOutcomeUnknown), alone: accepts()},
		"unknown, and then no leader":   {batch: batchRefuses(api.ErrOutcomeUnknown), alone: awaitsLeader, want: api.ErrOutcomeUnknown},
		"lost, no leader, then expired": {batch: inTurn(crashes, batchRefuses(api.ErrNoLeader)), alone: refuses(api.ErrRequestExpired), want: api.ErrOutcomeUnknown},
		"frozen, and then no leader":    {batch: freezes, alone: awaitsLeader, want: api.ErrOutcomeUnknown},
		"cancelled once sent":           {batch: freezes, alone: accepts(), cancelAfter: time.Second, want: api.ErrOutcomeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := script(t, func(w http.ResponseWriter, r *http.Request) {
					switch r.URL.Query().Get("key") {
					case "/first":
						freezes(w, r)
					case "/shared":
						tc.alone(w, r)
					default:
						tc.batch(w, r)
					}
				})
				go func() { _, _ = c.Put(t.Context(), "/first", nil) }() // It keeps the next call from going alone.
				synctest.Wait()
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				if tc.cancelAfter > 0 {
					time.AfterFunc(tc.cancelAfter, cancel)
				}
				start := time.Now()
				_, err := c.Put(ctx, "/shared", nil)
				wantCode(t, err, tc.want)
				if took := time.Since(start); took > 10*time.Second {
					t.Errorf("took %s, past the timeout", took)
				}
				time.Sleep(time.Minute) // for the batch to end
			})
		})
	}
}

// unstoppable delivers its handler's reply even if the request was cancelled meanwhile.
type unstoppable http.HandlerFunc

func (handle unstoppable) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set(api.HeaderRevision, "7")
	handle(w, r)
	return w.Result(), nil
}

// All nodes are given the same cutoff, so their answers do arrive together.
func TestABatchThatTwoNodesAnswerIsInDoubt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, err := client.New(client.Config{Endpoints: []string{"n0", "n1"}, HTTPClient: &http.Client{
			Transport: unstoppable(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/healthz":
				case r.URL.Path != "/v1/batch":
					awaitsLeader(w, r)
				case r.URL.Host == "n0":
					slowly(time.Second, batchRefuses(api.ErrNoLeader))(w, r)
				default:
					<-r.Context().Done()
					batchRefuses(api.ErrOutcomeUnknown)(w, r)
				}
			}),
		}})
		wantCode(t, err, "")
		go func() { _, _ = c.Put(t.Context(), "/first", nil) }() // It keeps the next call from going alone.
		synctest.Wait()
		_, err = c.Put(t.Context(), "/shared", nil)
		time.Sleep(time.Minute) // for the first call to end
		wantCode(t, err, api.ErrOutcomeUnknown)
	})
}
