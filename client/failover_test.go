package client_test

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func TestOutcomeOfAWrite(t *testing.T) {
	type nodes = []http.HandlerFunc
	for name, tc := range map[string]struct {
		nodes nodes
		want  api.Code
	}{
		"one is down":                 {nodes{nil, accepts()}, ""},
		"two are frozen":              {nodes{freezes, freezes, accepts()}, ""},
		"one has no leader":           {nodes{awaitsLeader, accepts()}, ""},
		"one crashes":                 {nodes{crashes, accepts()}, ""},
		"one crashes in its reply":    {nodes{startsThen(`{"rev`, crashes), accepts()}, ""},
		"one freezes in its reply":    {nodes{startsThen(`{"rev`, freezes), accepts()}, ""},
		"one does not know":           {nodes{refuses(api.ErrOutcomeUnknown), accepts()}, ""},
		"all are slow":                {nodes{slowly(7*time.Second, accepts()), slowly(7*time.Second, accepts())}, ""},
		"a leader is elected":         {nodes{inTurn(refuses(api.ErrNoLeader), refuses(api.ErrNoLeader), accepts())}, ""},
		"all are down":                {nodes{nil, nil, nil}, api.ErrNoLeader},
		"there is no quorum":          {nodes{awaitsLeader, nil, awaitsLeader}, api.ErrNoLeader},
		"all stay overloaded":         {nodes{refuses(api.ErrOverloaded), refuses(api.ErrOverloaded)}, api.ErrOverloaded},
		"the token is wrong":          {nodes{refuses(api.ErrUnauthorized), accepts()}, api.ErrUnauthorized},
		"a redirect":                  {nodes{inTurn(answersStatus(http.StatusTemporaryRedirect), accepts())}, api.ErrNoLeader},
		"all are frozen":              {nodes{freezes, freezes}, api.ErrOutcomeUnknown},
		"frozen, then no leader":      {nodes{freezes, awaitsLeader}, api.ErrOutcomeUnknown},
		"lost, then no leader":        {nodes{inTurn(crashes, refuses(api.ErrNoLeader))}, api.ErrOutcomeUnknown},
		"lost, then overloaded":       {nodes{inTurn(crashes, refuses(api.ErrOverloaded))}, api.ErrOutcomeUnknown},
		"lost, then a revoked token":  {nodes{crashes, refuses(api.ErrUnauthorized)}, api.ErrOutcomeUnknown},
		"lost, then found invalid":    {nodes{crashes, refuses(api.ErrInvalid)}, api.ErrOutcomeUnknown},
		"slowly found invalid":        {nodes{slowly(time.Second, refuses(api.ErrInvalid)), refuses(api.ErrInvalid)}, api.ErrInvalid},
		"lost, then forgotten":        {nodes{crashes, inTurn(refuses(api.ErrRequestExpired), accepts())}, api.ErrOutcomeUnknown},
		"lost, then a recorded no":    {nodes{crashes, refuses(api.ErrPreconditionFailed)}, api.ErrPreconditionFailed},
		"slow, and forgotten by one":  {nodes{slowly(2*time.Second, accepts()), refuses(api.ErrRequestExpired)}, ""},
		"a proxy fails":               {nodes{inTurn(answersStatus(http.StatusBadGateway), refuses(api.ErrNoLeader))}, api.ErrOutcomeUnknown},
		"a success that is no result": {nodes{says("<html>")}, api.ErrOutcomeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := script(t, tc.nodes...)
				start := time.Now()
				revision, err := c.Put(t.Context(), "/k", []byte("v"))
				wantCode(t, err, tc.want)
				if err == nil && revision != 8 {
					t.Errorf("got the revision %d, want 8", revision)
				}
				if took := time.Since(start); took > 10*time.Second {
					t.Errorf("took %s, past the timeout", took)
				}
				if ids := slices.Compact(c.seen(requestIDOf)); len(ids) > 1 || (len(ids) == 1 && !strings.HasPrefix(ids[0], "7.")) {
					t.Errorf("sent the ids %q, want one that carries revision 7", ids)
				}
			})
		})
	}
}

// With an Idempotency-Key, net/http resends a request whose kept connection
// broke, and reports only the refused dial that follows.
func TestResendByTheTransportLeavesTheOutcomeUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var c *scriptedCluster
		c = script(t, func(w http.ResponseWriter, r *http.Request) {
			c.nodes["n0:80"].refuse()
			crashes(w, r)
		})
		_, err := c.Put(t.Context(), "/k", nil, client.IdempotencyKey("once"))
		wantCode(t, err, api.ErrOutcomeUnknown)
	})
}

func TestRefusalAfterAResendLeavesTheOutcomeUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, inTurn(crashes, refuses(api.ErrNoLeader)))
		_, err := c.Put(t.Context(), "/k", nil, client.IdempotencyKey("once"))
		wantCode(t, err, api.ErrOutcomeUnknown)
	})
}

func TestCancelledWrite(t *testing.T) {
	for name, tc := range map[string]struct {
		node  http.HandlerFunc
		after time.Duration
		want  api.Code
	}{
		"before the call": {accepts(), 0, api.ErrNoLeader},
		"while dialling":  {nil, time.Second, api.ErrNoLeader},
		"once sent":       {freezes, time.Second, api.ErrOutcomeUnknown},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := script(t, tc.node)
				ctx, cancel := context.WithCancel(t.Context())
				time.AfterFunc(tc.after, cancel)
				synctest.Wait()
				_, err := c.Put(ctx, "/k", nil)
				wantCode(t, err, tc.want)
				if !errors.Is(err, context.Canceled) {
					t.Errorf("%v does not match the context's error", err)
				}
			})
		})
	}
}

func TestReadIsNeverOfUnknownOutcome(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := script(t, freezes, refuses(api.ErrOutcomeUnknown)).Get(ctx, "/k")
		wantCode(t, err, api.ErrNoLeader)
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("%v does not match the context's error", err)
		}
	})
}

func TestExpiredIDIsReplacedIfNothingWasLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		expired := func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(api.HeaderRevision, "900")
			refuses(api.ErrRequestExpired)(w, r)
		}
		c := script(t, nil, inTurn(expired, accepts()))
		_, err := c.Put(t.Context(), "/k", nil)
		wantCode(t, err, "")
		if ids := c.seen(requestIDOf); len(ids) != 2 || !strings.HasPrefix(ids[1], "900.") {
			t.Errorf("sent the ids %q, want a second one that carries revision 900", ids)
		}
	})
}

func TestRenewalWithAShortDeadlineReachesEveryNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, freezes, awaitsLeader, says(`{"changed":3}`))
		for range 2 {
			ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
			_, err := c.RenewLease(ctx, "w", api.RenewRequest{Lease: "l"})
			cancel()
			wantCode(t, err, "")
		}
		wantStrings(t, c.seen(hostOf), "n0", "n1", "n2", "n2")
	})
}

func TestRetryAfterIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		busy := func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Retry-After", "2")
			refuses(api.ErrOverloaded)(w, r)
		}
		start := time.Now()
		_, err := script(t, inTurn(busy, accepts())).Put(t.Context(), "/k", nil)
		wantCode(t, err, "")
		if took := time.Since(start); took < 2*time.Second {
			t.Errorf("tried again after %s", took)
		}
	})
}

func TestStatusDoesNotWaitForANodeToComeUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		_, err := script(t, nil, nil).Status(t.Context())
		wantCode(t, err, api.ErrNoLeader)
		if took := time.Since(start); took > 0 {
			t.Errorf("took %s", took)
		}
	})
}

func TestEndlessReplyIsCutOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, endless)
		_, err := c.Get(t.Context(), "/k")
		wantCode(t, err, api.ErrNoLeader)
		wantStrings(t, c.seen(hostOf), "n0")
	})
}

func endless(w http.ResponseWriter, _ *http.Request) {
	for spaces := []byte(strings.Repeat(" ", 1<<20)); ; {
		if _, err := w.Write(spaces); err != nil {
			return
		}
	}
}
