package httpapi

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
)

func TestAWatchOfOneTypeIsSentNothingForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		streams, end := context.WithCancel(t.Context())
		f := newFixture(t)
		f.streams = streams
		f.want(200, "lease", "POST /v1/workers", `{"name":"w"}`)
		body := make(chan string)
		go func() { body <- f.do("GET /v1/watch?entity_type=a", "").Body.String() }()
		for _, entity := range []string{"b/1", "a/1", "b/2"} {
			synctest.Wait()
			f.want(200, "owned", "PUT /v1/entities/"+entity+"/candidates/w", "")
		}
		synctest.Wait()
		end()
		if got := <-body; strings.Count(got, "PROGRESS") != 1 || strings.Count(got, "OWNER_CHANGED") != 1 {
			t.Errorf("got\n%swant the first PROGRESS and one grant", got)
		}
	})
}
