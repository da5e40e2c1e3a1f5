package client_test

import (
	"errors"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

// lossyTransport delivers every request, and loses the replies to two writes in three.
type lossyTransport struct {
	http.Transport
	writes atomic.Int32
}

func (l *lossyTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	resp, err := l.Transport.RoundTrip(r)
	if err != nil || r.Method == http.MethodGet || l.writes.Add(1)%3 == 0 {
		return resp, err
	}
	return nil, errors.Join(errors.New("the reply was lost"), resp.Body.Close())
}

func TestNodeAppliesARetriedWriteOnce(t *testing.T) {
	ctx := t.Context()
	endpoint, stop := startCluster(ctx)
	defer stop()
	lossy := new(lossyTransport)
	defer lossy.CloseIdleConnections()
	c, err := client.New(client.Config{Endpoints: []string{endpoint}, Timeout: time.Minute, HTTPClient: &http.Client{Transport: lossy}})
	wantCode(t, err, "")

	// Applied a second time, each of these would give another answer.
	revision, err := c.Put(ctx, "/k", []byte("v"), client.IfAbsent())
	wantCode(t, err, "")
	deleted, err := c.Delete(ctx, "/k", client.IfRevision(revision))
	wantCode(t, err, "")
	_, err = c.OpenLease(ctx, api.WorkerRequest{Name: "w"})
	wantCode(t, err, "")
	_, err = c.Put(ctx, "/k", nil, client.IfRevision(revision))
	wantCode(t, err, api.ErrPreconditionFailed)

	history, err := c.History(ctx, client.HistoryRequest{Key: "/k"})
	wantCode(t, err, "")
	if deleted.Deleted != 1 || len(history.Events) != 2 || lossy.writes.Load() < 12 {
		t.Errorf("after %d attempts: deleted %d keys, and the history is %v", lossy.writes.Load(), deleted.Deleted, history.Events)
	}
}
