package client_test

import (
	"strings"
	"testing"
	"testing/synctest"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func TestNewRefusesBadConfig(t *testing.T) {
	for _, cfg := range []client.Config{
		{},
		{Endpoints: []string{""}},
		{Endpoints: []string{"ftp://n0"}},
		{Endpoints: []string{"n0:port"}},
		{Endpoints: []string{"http://n0?x=1"}},
		{Endpoints: []string{"http://me:secret@n0"}},
		{Endpoints: []string{"n0"}, Token: "secret\n"},
		{Endpoints: []string{"n0"}, Timeout: -1},
	} {
		_, err := client.New(cfg)
		wantCode(t, err, api.ErrInvalid)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("%v gives a secret away", err)
		}
	}
}

func errorOf[T any](_ T, err error) error { return err }

func TestBadRequestIsNeverSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, ctx := script(t, accepts()), t.Context()
		var huge api.Txn
		for range api.MaxLargeTxnBytes / api.MaxValueBytes {
			huge.Then = append(huge.Then, api.Put("/k", make([]byte, api.MaxValueBytes)))
		}
		wantCode(t, errorOf(c.Txn(ctx, huge)), api.ErrTooLarge)
		wantCode(t, errorOf(c.Put(ctx, "/k", make([]byte, api.MaxValueBytes+1))), api.ErrTooLarge)
		wantCode(t, errorOf(c.Put(ctx, "/a\nb", nil)), api.ErrInvalid)
		wantCode(t, errorOf(c.Put(ctx, "/k", nil, client.WithLease(""))), api.ErrInvalid)
		wantCode(t, errorOf(c.Put(ctx, "/k", nil, client.IdempotencyKey(""))), api.ErrInvalid)
		wantCode(t, errorOf(c.Txn(ctx, api.Txn{Else: []api.Op{api.Delete("/\xff")}})), api.ErrInvalid)
		wantCode(t, errorOf(c.Rollback(ctx, api.Rollback{Key: "/\xff"})), api.ErrInvalid)
		wantCode(t, errorOf(c.DeletePrefix(ctx, "")), api.ErrInvalid)
		wantCode(t, errorOf(c.DeletePrefix(ctx, "/a/", client.IfRevision(1))), api.ErrInvalid)
		wantCode(t, errorOf(c.Delete(ctx, "/k", client.IfAbsent())), api.ErrInvalid)
		wantCode(t, c.RemoveMember(ctx, ""), api.ErrInvalid)
		wantStrings(t, c.seen(targetOf))
	})
}

func TestNamesAreEscaped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, accepts())
		_, err := c.AddCandidate(t.Context(), api.Candidacy{Entity: api.EntityID{Type: "{}", ID: "a/b?"}, Name: ".."})
		wantCode(t, err, "")
		wantStrings(t, c.seen(targetOf), "n0 /v1/entities/%7B%7D/a%2Fb%3F/candidates/%2E%2E")
	})
}

func TestErrorKeepsTheLeaseSecret(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		err := script(t, crashes).RemoveWorker(t.Context(), "w", "secret")
		wantCode(t, err, api.ErrOutcomeUnknown)
		if strings.Contains(err.Error(), "secret") {
			t.Errorf("%v gives the lease away", err)
		}
	})
}

func TestItemsReadsEveryPageAtOneRevision(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, inTurn(
			says(`{"revision":5,"items":[{"key":"/a"},{"key":"/b"}],"more":true}`),
			says(`{"revision":5,"items":[{"key":"/c"}]}`),
		))
		var keys []string
		for item, err := range c.Items(t.Context(), "", client.Stale()) {
			wantCode(t, err, "")
			keys = append(keys, item.Key)
		}
		wantStrings(t, keys, "/a", "/b", "/c")
		wantStrings(t, c.seen(targetOf),
			"n0 /v1/kv?consistency=stale&prefix=%2F",
			"n0 /v1/kv?after=%2Fb&consistency=stale&prefix=%2F&revision=5")
	})
}
