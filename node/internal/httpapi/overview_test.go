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

func TestASearchLooksInsideTheKeysThatTheCallerMayRead(t *testing.T) {
	f := newGuardedFixture(t)
	for _, key := range []string{"a/b/Host", "a/host", "a/port", "b/host", "c/ghost"} {
		f.want(200, "revision", "PUT /v1/kv/"+key, "", asAdmin)
	}
	scoped := f.token("app", `{"read":["/c/","/a/b/"],"write":["/a/"]}`)
	for query, want := range map[string][]string{
		"contains=HOST":               {"/a/b/Host", "/a/host", "/c/ghost"},
		"contains=host&after=/a/host": {"/c/ghost"},
		"contains=b/h":                {"/a/b/Host"},
	} {
		var list entryList
		if err := json.Unmarshal(f.do("GET /v1/search?"+query, "", scoped).Body.Bytes(), &list); err != nil {
			t.Fatal(err)
		}
		if !slices.EqualFunc(list.Entries, want, func(e entry, key string) bool { return e.Key == key }) {
			t.Errorf("%s: got %+v, want %q", query, list.Entries, want)
		}
	}
	f.want(400, "?contains=", "GET /v1/search", "", asAdmin)
}

func TestWhatIsUnownedOrStuckIsFoundWithItsCause(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"a", "b"} {
		f.want(200, "lease", "POST /v1/workers", `{"name":"`+name+`"}`)
	}
	f.want(200, "{", "PUT /v1/pools/dev/a", "")
	f.want(200, "{", "POST /v1/entities/dev", `{"ids":["x1","x2"]}`)
	f.want(200, "{", "PUT /v1/drains/a", "")
	f.want(200, `"why":"dev/x1 has no other candidate."`, "GET /v1/drains/a", "")
	f.want(200, "{", "PUT /v1/pools/dev/b", `{"capacity":1}`)
	f.want(200, "{", "PUT /v1/entities/dev/y", "")
	f.want(200, "{", "PUT /v1/policies/job", `{"delay":"1m"}`)
	f.want(200, "{", "PUT /v1/entities/job/1/candidates/b", "")
	f.want(200, "{", "PUT /v1/entities/well/1/candidates/b", "")

	f.want(200, `"why":"Nobody owns it yet: candidates may gather`, "GET /v1/entities?unowned=true&why=true&type=job", "")
	f.want(200, `{"type":"job","entities":1,"unowned":1}],"more":false`, "GET /v1/types?unowned=true", "")
	f.want(200, `{"name":"a","status":"alive","pool":true,"obstacle":"drained"}`, "GET /v1/entities/dev/y", "")
	f.want(200, `"entities":[{"type":"dev","id":"x2"`, "GET /v1/entities?contains=X2", "")
	f.want(200, `"moves":[{"type":"OWNER_CHANGED","entity_type":"well"`, "GET /v1/moves?type=well", "")
	f.want(200, `"moves":[],"more":false,"oldest_revision":0`, "GET /v1/moves?type=job", "")
}
