package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// route is one method on one path. In a path, {name} stands for one segment and
// {key} for all the rest.
type route struct {
	method   string
	path     string
	segments []string
	query    []string // the parameters that it takes
	maxBody  int64
	// A vital route is served even when the node is overloaded. Its requests are small, or bounded otherwise.
	vital  bool
	handle handler
}

const smallBody = 16 << 10

func (a *API) table() []route {
	const (
		get, put, post, patch, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete

		entity    = "/v1/entities/{type}/{id}"
		candidate = entity + "/candidates/{name}"
		restconf  = "/restconf/operational/entity-owners:entity-owners"
	)
	return []route{
		on(put, "/v1/kv/{key}", putKey, "lease").body(api.MaxValueBytes),
		on(get, "/v1/kv/{key}", getKey, "revision consistency"),
		on(del, "/v1/kv/{key}", deleteKey, ""),
		on(put, "/v1/kv", putKey, "key lease").body(api.MaxValueBytes),
		on(get, "/v1/kv", keyOr(getKey, inTurn(a.scans, listKeys)), "key prefix limit after revision consistency"),
		on(del, "/v1/kv", keyOr(deleteKey, deletePrefix), "key prefix all"),
		on(post, "/v1/txn", txn, "").body(api.MaxTxnBytes),
		on(post, "/v1/batch", batch, "").body(api.MaxTxnBytes),

		on(get, "/v1/history/{key}", inTurn(a.scans, history), "limit before consistency"),
		on(get, "/v1/history", inTurn(a.scans, history), "key limit before consistency"),
		on(get, "/v1/diff", inTurn(a.scans, diff), "key prefix from to limit after consistency"),
		on(post, "/v1/rollback", inTurn(a.scans, rollback), "dry_run").body(smallBody),
		on(get, "/v1/snapshot", inTurn(a.dumps, a.snapshot), "prefix revision ownership items consistency"),
		on(get, "/v1/watch", a.watch, "prefix entity_type owner ownership after_revision initial format consistency").always(),

		on(get, "/v1/kafka/routes", listRoutes, "consistency"),
		on(put, "/v1/kafka/routes", setRoute, "prefix").body(smallBody),
		on(del, "/v1/kafka/routes", deleteRoute, "prefix"),
		on(post, "/v1/kafka/takeover", takeOver, ""),

		on(get, "/v1/entities", inTurn(a.scans, listEntities), "type owner limit after consistency"),
		on(get, entity, getEntity, "consistency"),
		on(del, entity, deleteEntity, ""),
		on(put, candidate, register, "lease ephemeral"),
		on(del, candidate, withdraw, "lease"),
		on(post, entity+"/release", release, "").body(smallBody),
		on(get, "/v1/policies", listPolicies, "consistency"),
		on(get, "/v1/policies/{type}", getPolicy, "consistency"),
		on(put, "/v1/policies/{type}", setPolicy, "").body(smallBody),
		on(get, restconf, inTurn(a.dumps, a.entityOwners), "consistency"),
		on(get, restconf+"/", inTurn(a.dumps, a.entityOwners), "consistency"),

		on(post, "/v1/workers", openWorker, "").body(smallBody),
		on(get, "/v1/workers", inTurn(a.scans, listWorkers), "limit after consistency"),
		on(get, "/v1/workers/{name}", getWorker, "consistency"),
		on(del, "/v1/workers/{name}", removeWorker, "lease"),
		on(post, "/v1/workers/{name}/renew", renew, "").body(smallBody).always(),
		on(post, "/v1/workers/{name}/stop", stopLease, "").body(smallBody),

		on(get, "/v1/members", listMembers, "consistency"),
		on(del, "/v1/members/{name}", removeMember, ""),
		on(post, "/v1/members/{name}/leave", leave, ""),
		on(get, "/v1/settings", getSettings, "consistency"),
		on(patch, "/v1/settings", changeSettings, "").body(smallBody),
		on(get, "/v1/hash", inTurn(a.dumps, hash), ""),
		on(get, "/v1/status", status, "").always(),
		on(get, "/healthz", healthz, "").always(),
		on(get, "/readyz", readyz, "").always(),
	}
}

func on(method, path string, handle handler, query string) route {
	return route{
		method: method, path: path, segments: strings.Split(path, "/"),
		query: strings.Fields(query), maxBody: emptyBody, handle: handle,
	}
}

func (r route) body(limit int64) route {
	r.maxBody = limit
	return r
}

func (r route) always() route {
	r.vital = true
	return r
}

// match finds the request's route, and sets the call's path parameters. It
// stands in for http.ServeMux, which would clean and redirect keys such as /a//b.
func (a *API) match(c *call) (*route, error) {
	path, _, _ := strings.Cut(c.r.RequestURI, "?")
	if !strings.HasPrefix(path, "/") {
		path = c.r.URL.EscapedPath()
	}
	method := c.r.Method
	if method == http.MethodHead {
		method = http.MethodGet
	}
	segments := strings.Split(path, "/")
	var allowed []string
	for i := range a.routes {
		switch r := &a.routes[i]; {
		case !r.fits(segments):
		case r.method == method:
			return r, r.bind(segments, &c.path)
		default:
			allowed = append(allowed, r.method)
		}
	}
	if allowed == nil {
		return nil, api.ErrNotFound.Errorf("the API has no route %.200q; api/openapi.yaml lists them", path)
	}
	slices.Sort(allowed)
	c.w.Header().Set("Allow", strings.Join(allowed, ", "))
	c.errorStatus = http.StatusMethodNotAllowed
	return nil, api.ErrInvalid.Errorf("%.200q does not take %s; use %s", path, c.r.Method, strings.Join(allowed, " or "))
}

func (r *route) fits(segments []string) bool {
	for i, want := range r.segments {
		switch {
		case i == len(segments):
			return false
		case want == "{key}":
			return true
		case want != segments[i] && !strings.HasPrefix(want, "{"):
			return false
		}
	}
	return len(segments) == len(r.segments)
}

// pathParams is the parameters of a path, decoded once.
type pathParams struct {
	key    *string
	entity api.EntityID
	name   string
}

func (r *route) bind(segments []string, params *pathParams) (err error) {
	for i, placeholder := range r.segments {
		switch placeholder {
		case "{key}":
			params.key = new(string)
			*params.key, err = decodeSegment(strings.Join(segments[i:], "/"))
		case "{type}":
			params.entity.Type, err = decodeSegment(segments[i])
		case "{id}":
			params.entity.ID, err = decodeSegment(segments[i])
		case "{name}":
			params.name, err = decodeSegment(segments[i])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func decodeSegment(segment string) (string, error) {
	decoded, err := url.PathUnescape(segment)
	if err != nil {
		return "", api.ErrInvalid.Errorf("the path is not percent-encoded: %v", err)
	}
	return decoded, checkUTF8("the path", decoded)
}
