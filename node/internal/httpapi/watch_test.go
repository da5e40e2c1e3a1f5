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

func TestAWatchRestatesOnlyWhatItSelects(t *testing.T) {
	f := newFixture(t)
	ended, end := context.WithCancel(t.Context())
	end()
	f.streams = ended
	for _, name := range []string{"v", "w"} {
		f.want(200, "lease", "POST /v1/workers", `{"name":"`+name+`"}`)
	}
	for _, path := range []string{"entities/a/1/candidates/v", "entities/b/1/candidates/v", "entities/b/2/candidates/w", "entities/c/1/candidates/w", "pools/b/w", "pools/c/w"} {
		f.want(200, "", "PUT /v1/"+path, "")
	}
	for query, want := range map[string][3]int{
		"entity_type=b":                   {1, 2, 2},
		"entity_type=b&owners_only=true":  {0, 0, 2},
		"entity_type=b&owner=w":           {0, 0, 1},
		"owner=v":                         {0, 0, 2},
		"ownership=true&owners_only=true": {0, 0, 4},
	} {
		body := f.do("GET /v1/watch?initial=true&"+query, "").Body.String()
		if got := [3]int{strings.Count(body, "POOL_JOINED"), strings.Count(body, "CANDIDATE_ADDED"), strings.Count(body, "OWNER_CHANGED")}; got != want {
			t.Errorf("%s: got %v seats, candidates and owners, want %v:\n%s", query, got, want, body)
		}
	}
	f.want(400, "narrows a watch of ownership", "GET /v1/watch?owners_only=true", "")
}
