package client_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

func putLine(revision int, key string, last bool) string {
	return fmt.Sprintf(`{"type":"PUT","key":%q,"value":"","revision":%d,"last":%t}`+"\n", key, revision, last)
}

func progressLine(revision int) string {
	return fmt.Sprintf(`{"type":"PROGRESS","revision":%d}`+"\n", revision)
}

func errorLine(code api.Code) string { return fmt.Sprintf(`{"error":{"code":%q}}`+"\n", string(code)) }

// transcript returns each slice of a watch as its revision and its keys, and then the error.
func transcript(ctx context.Context, c *scriptedCluster, w api.Watch, delay time.Duration) (got []string, _ error) {
	for events, err := range c.Watch(ctx, w) {
		if err != nil {
			return got, err
		}
		line := fmt.Sprint(events[0].Revision)
		for _, e := range events {
			line += e.Key
		}
		got = append(got, line)
		time.Sleep(delay)
	}
	return got, errors.New("the watch ended without an error")
}

func TestWatchResumesAfterTheLastWholeRevision(t *testing.T) {
	half := putLine(3, "/a", true) + putLine(4, "/b", false)
	for name, broken := range map[string]http.HandlerFunc{
		"the node ends the watch":   says(half),
		"the node crashes":          startsThen(half, crashes),
		"the node falls silent":     startsThen(half, freezes),
		"the node loses its leader": says(half + errorLine(api.ErrNoLeader)),
		"the watcher is cut off":    says(half + errorLine(api.ErrOverloaded)),
		"a line is cut short":       says(half + `{"type":"PU`),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lagging := progressLine(2) + putLine(3, "/a", true)
				rest := putLine(4, "/b", false) + putLine(4, "/c", true) + progressLine(6) + errorLine(api.ErrCompacted)
				c := script(t, broken, says(lagging+rest))
				got, err := transcript(t.Context(), c, api.Watch{Initial: true}, 0)
				wantCode(t, err, api.ErrCompacted)
				wantStrings(t, got, "3/a", "4/b/c", "6")
				wantStrings(t, c.seen(targetOf), "n0 /v1/watch?initial=true&prefix=%2F", "n1 /v1/watch?after_revision=3&prefix=%2F")
			})
		})
	}
}

func TestWatchStartsAgainIfTheInitialStateIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, says(putLine(3, "/a", false)), says(putLine(5, "/b", true)+errorLine(api.ErrForbidden)))
		got, err := transcript(t.Context(), c, api.Watch{EntityType: "t", Initial: true}, 0)
		wantCode(t, err, api.ErrForbidden)
		wantStrings(t, got, "5/b")
		wantStrings(t, c.seen(targetOf), "n0 /v1/watch?entity_type=t&initial=true", "n1 /v1/watch?entity_type=t&initial=true")
	})
}

func TestSlowWatcherIsNotTakenForASilentNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := script(t, startsThen(progressLine(1), slowly(time.Second, says(progressLine(2)+errorLine(api.ErrCompacted)))))
		got, err := transcript(t.Context(), c, api.Watch{}, time.Minute)
		wantCode(t, err, api.ErrCompacted)
		wantStrings(t, got, "1", "2")
		wantStrings(t, c.seen(hostOf), "n0")
	})
}

func TestWatchOutlastsAnOutageUntilItsContextEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		if _, err := transcript(ctx, script(t, nil, awaitsLeader), api.Watch{}, 0); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() == nil {
			t.Errorf("the watch ended with %v", err)
		}
	})
}

func TestWatchRefusesAnEndlessLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := transcript(t.Context(), script(t, endless), api.Watch{}, 0)
		wantCode(t, err, api.ErrTooLarge)
	})
}

func TestSnapshot(t *testing.T) {
	const whole = `{"revision":9,"items":[{"key":"/a","value":"1"},{"key":"/b","value_base64":"/w=="}],"offsets":{"t":[4]}}`
	cut := strings.Index(whole, `,{"key":"/b"`)
	trickle := says(whole[cut+3:])
	for i := 2; i >= 0; i-- {
		trickle = startsThen(whole[cut+i:][:1], slowly(5*time.Second, trickle))
	}
	for name, tc := range map[string]struct {
		nodes    []http.HandlerFunc
		maxBytes int64
		want     api.Code
	}{
		"takes longer than the timeout": {nodes: []http.HandlerFunc{startsThen(whole[:cut], trickle)}},
		"the node falls silent":         {nodes: []http.HandlerFunc{startsThen(whole[:cut], freezes), says(whole)}},
		"always ends early":             {nodes: []http.HandlerFunc{says(whole[:cut])}, want: api.ErrNoLeader},
		"is too long":                   {nodes: []http.HandlerFunc{says(whole)}, maxBytes: 50, want: api.ErrTooLarge},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				got, err := script(t, tc.nodes...).Snapshot(t.Context(), client.SnapshotRequest{MaxBytes: tc.maxBytes})
				wantCode(t, err, tc.want)
				if err == nil {
					wantStrings(t, []string{fmt.Sprint(got.Revision, got.Items, got.Offsets)},
						fmt.Sprint(9, []api.Item{{Key: "/a", Value: []byte("1")}, {Key: "/b", Value: []byte{255}}}, api.Offsets{"t": {4}}))
				}
			})
		})
	}
}
