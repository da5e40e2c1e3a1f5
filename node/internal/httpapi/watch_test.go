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

func TestAWatchOfOneKeyLeavesOutItsNeighbours(t *testing.T) {
	f := newFixture(t)
	ended, end := context.WithCancel(t.Context())
	end()
	f.streams = ended
	for _, key := range []string{"a", "a/b", "ab"} {
		f.want(200, "", "PUT /v1/kv/"+key, "")
	}
	for query, want := range map[string]int{"key=a&initial=true": 1, "key=a&after_revision=0": 1, "key=a/&initial=true": 0, "prefix=a&after_revision=0": 3} {
		if body := f.do("GET /v1/watch?"+query, "").Body.String(); strings.Count(body, `"PUT"`) != want || want > 0 && !strings.Contains(body, `"key":"/a"`) {
			t.Errorf("%s: got\n%swant %d events", query, body, want)
		}
	}
	f.want(400, "not both", "GET /v1/watch?key=a&prefix=a", "")
	f.want(400, "name a key", "GET /v1/watch?key=", "")
	f.want(400, "keys or ownership", "GET /v1/watch?key=a&ownership=true", "")
}

func TestAnotherClusterRefusesWhatResumes(t *testing.T) {
	f := newFixture(t)
	const old = "Tenure-Cluster: old"
	f.want(503, "does not know its cluster", "GET /v1/kv?consistency=stale", "", old)
	f.nameCluster("new")
	if got := f.do("PUT /v1/kv/k", "v", "Tenure-Cluster: new").Header().Get("Tenure-Cluster"); got != "new" {
		t.Errorf("the reply names the cluster %q", got)
	}
	for _, path := range []string{"watch?after_revision=1", "watch?after_revision=99", "kv?after=/a&revision=1", "kv/k?revision=1", "snapshot?revision=1", "diff?from=0"} {
		f.want(410, "compacted", "GET /v1/"+path, "", old)
	}
	f.want(410, "compacted", "GET /v1/watch?format=sse", "", "Last-Event-ID: 1@old")
	f.want(409, "request_expired", "PUT /v1/kv/k", "again", old)
	f.want(409, "request_expired", "POST /v1/batch", `{"requests":[{"then":[{"op":"delete","key":"k"}]}]}`, old)
	f.want(200, `"value":"v"`, "GET /v1/kv", "")
}
