package httpapi

import (
	"encoding/json"
	"net/url"
	"slices"
	"testing"
)

func TestBrowsingListsOneLevel(t *testing.T) {
	f := newFixture(t)
	for _, key := range []string{"/a", "/a/", "/a//b", "/a/b", "/a/b/c", "/a/b/\U0010FFFF", "/a/b0", "/a/c/d/e", "/ab"} {
		f.want(200, "revision", "PUT /v1/kv?key="+url.QueryEscape(key), "")
	}
	for prefix, want := range map[string][]string{
		"/":    {"/a", "/a/…", "/ab"},
		"/a/":  {"/a/", "/a//…", "/a/b", "/a/b/…", "/a/b0", "/a/c/…"},
		"/a/b": {"/a/b", "/a/b/…", "/a/b0"},
		"/z":   nil,
	} {
		for _, limit := range []string{"1", "100"} {
			var got []string
			query := url.Values{"prefix": {prefix}, "limit": {limit}}
			for more := true; more && len(got) <= len(want); {
				var list entryList
				if err := json.Unmarshal(f.do("GET /v1/browse?"+query.Encode(), "").Body.Bytes(), &list); err != nil {
					t.Fatal(err)
				}
				for _, e := range list.Entries {
					if query.Set("after", e.Key); e.Folder {
						e.Key += "…"
					}
					got = append(got, e.Key)
				}
				more = list.More
			}
			if !slices.Equal(got, want) {
				t.Errorf("%s, in pages of %s: got %q, want %q", prefix, limit, got, want)
			}
		}
	}
	f.want(200, `{"key":"/ab","size":0,"revision":`, "GET /v1/browse?prefix=/ab", "")
}

func TestTheSpreadCountsOwnersAndIdleCandidates(t *testing.T) {
	f := newGuardedFixture(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		f.want(200, "lease", "POST /v1/workers", `{"name":"`+name+`"}`, asAdmin)
	}
	for _, path := range []string{
		"entities/dev/1/candidates/a", "entities/dev/2/candidates/a", "entities/dev/1/candidates/b",
		"pools/dev/c", "entities/job/1/candidates/d", "entities/lone/1",
	} {
		f.want(200, "{", "PUT /v1/"+path, "", asAdmin)
	}
	f.want(200, `"type":"dev","entities":2,"unowned":0,"owners":[{"name":"a","status":"alive","owned":2},`+
		`{"name":"b","status":"alive","owned":0},{"name":"c","status":"alive","owned":0,"weight":1}],"more":false`, "GET /v1/spread?type=dev", "", asAdmin)
	f.want(200, `"owners":[{"name":"b","status":"alive","owned":0}],"more":true`, "GET /v1/spread?type=dev&after=a&limit=1", "", asAdmin)
	f.want(400, "type is empty", "GET /v1/spread", "", asAdmin)
	f.want(200, `"types":[{"type":"job","entities":1,"unowned":0},{"type":"lone","entities":1,"unowned":1}]`, "GET /v1/types?after=dev", "", asAdmin)
	f.want(200, `"types":[{"type":"job","entities":1,"unowned":0}]`, "GET /v1/types", "", f.token("jobs", `{"read_types":["job"]}`))
}

func TestACallerLearnsItsOwnScope(t *testing.T) {
	newFixture(t).want(200, `{"name":"","admin":true,"write":["/"],"write_types":["*"]}`, "GET /v1/whoami", "")
	f := newGuardedFixture(t)
	f.want(200, `{"name":"admin","admin":true,`, "GET /v1/whoami", "", asAdmin)
	f.want(200, `{"name":"app","admin":false,"read":["/a/"]}`, "GET /v1/whoami", "", f.token("app", `{"read":["/a/"]}`))
}
