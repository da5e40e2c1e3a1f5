package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/holder"
	"github.com/tenure/tenure/internal/pb"
)

func TestConcurrentCandidaciesShareRequestsAndKeepTheirOwnResults(t *testing.T) {
	ctx := t.Context()
	endpoint, stop := startCluster(ctx)
	defer stop()
	for _, spoil := range []bool{false, true} {
		transport := &batchSpoiler{spoil: spoil}
		defer transport.CloseIdleConnections()
		c, err := client.New(client.Config{Endpoints: []string{endpoint}, Timeout: time.Minute, HTTPClient: &http.Client{Transport: transport}})
		wantCode(t, err, "")
		lease, err := c.OpenLease(ctx, api.WorkerRequest{Name: fmt.Sprint("w-", spoil), TTL: api.Duration(time.Minute)})
		wantCode(t, err, "")

		var callers sync.WaitGroup
		for i := range 64 {
			callers.Go(func() {
				id := api.EntityID{Type: lease.Name, ID: strconv.Itoa(i)}
				owned, addErr := c.AddCandidate(ctx, api.Candidacy{Entity: id, Name: lease.Name, Lease: lease.ID, Ephemeral: true})
				asked, removeErr := c.RemoveCandidate(ctx, api.Candidacy{Entity: id, Name: lease.Name})
				release := api.Release{Lease: lease.ID, FencingToken: owned.FencingToken}
				releaseErr := c.Release(ctx, id, release) // Applied twice, it would be refused.
				if err := errors.Join(addErr, removeErr, releaseErr); err != nil || owned.EntityID != id || owned.State != api.Owned ||
					asked.EntityID != id || asked.State != api.Releasing || asked.FencingToken != owned.FencingToken {
					t.Errorf("%v: registered as %+v, withdrawn as %+v: %v", id, owned, asked, err)
				}
				againErr := c.Release(ctx, id, release)
				_, leaseErr := c.AddCandidate(ctx, api.Candidacy{Entity: id, Name: lease.Name, Lease: "unknown"})
				_, idErr := c.AddCandidate(ctx, api.Candidacy{Entity: api.EntityID{Type: "t", ID: []string{"\n", "\xff"}[i%2]}, Name: lease.Name})
				if !errors.Is(againErr, api.ErrPreconditionFailed) || !errors.Is(leaseErr, api.ErrLeaseLost) || !errors.Is(idErr, api.ErrInvalid) {
					t.Errorf("%v: got the errors %v, %v and %v", id, againErr, leaseErr, idErr)
				}
			})
		}
		if callers.Wait(); transport.batches.Load() == 0 {
			t.Error("no batch was sent")
		}
	}
}

func TestAHoldersWriteThatABatchLeftInDoubtKeepsItsID(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ids := make(chan string, 2)
		c, err := client.New(client.Config{Endpoints: []string{"n0"}, HTTPClient: &http.Client{
			Transport: unstoppable(func(w http.ResponseWriter, r *http.Request) {
				switch r.URL.Path {
				case "/healthz":
				case "/v1/batch":
					var batch pb.Batch
					if body, _ := io.ReadAll(r.Body); proto.Unmarshal(body, &batch) == nil {
						ids <- fmt.Sprintf("%d.%x", batch.Requests[0].Id.Seen, batch.Requests[0].Id.Id)
					}
					time.Sleep(2 * time.Second)
					batchRefuses(api.ErrOutcomeUnknown)(w, r)
				case "/v1/entities/t/shared/candidates/w":
					if r.Context().Err() == nil {
						ids <- requestIDOf(r)
						accepts()(w, r)
						return
					}
					refuses(api.ErrNoLeader)(w, r)
				default:
					awaitsLeader(w, r)
				}
			}),
		}})
		wantCode(t, err, "")
		add := func(ctx context.Context, id string) error {
			_, err := c.AddCandidate(ctx, api.Candidacy{Entity: api.EntityID{Type: "t", ID: id}, Name: "w"})
			return err
		}
		go func() { _ = add(t.Context(), "first") }() // It keeps the next call from going alone.
		synctest.Wait()

		var doubt holder.PendingWrite
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		time.AfterFunc(time.Second, cancel)
		wantCode(t, add(doubt.Attach(ctx), "shared"), api.ErrOutcomeUnknown)
		wantCode(t, add(doubt.Attach(t.Context()), "shared"), "")
		if first, second := <-ids, <-ids; first != second || doubt.RequestID != "" {
			t.Errorf("sent as %q and then as %q, which leaves %q in doubt", first, second, doubt.RequestID)
		}
		time.Sleep(time.Minute) // for the first call to end
	})
}
