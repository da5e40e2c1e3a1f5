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
	needs    access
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
		on(put, "/v1/kv/{key}", byCommand, putKey, "lease").body(api.MaxValueBytes),
		on(get, "/v1/kv/{key}", readsKeys, getKey, "revision consistency"),
		on(del, "/v1/kv/{key}", byCommand, deleteKey, ""),
		on(put, "/v1/kv", byCommand, putKey, "key lease").body(api.MaxValueBytes),
		on(get, "/v1/kv", readsKeys, keyOr(getKey, inTurn(a.scans, listKeys)), "key prefix limit after revision consistency"),
		on(del, "/v1/kv", byCommand, keyOr(deleteKey, deletePrefix), "key prefix all"),
		on(get, "/v1/browse", readsKeys, inTurn(a.scans, browse), "prefix limit after consistency"),
		on(post, "/v1/txn", byCommand, txn, "").body(api.MaxTxnBytes),
		on(post, "/v1/batch", byCommand, batch, "").body(api.MaxTxnBytes),

		on(get, "/v1/history/{key}", readsKeys, inTurn(a.scans, history), "limit before consistency"),
		on(get, "/v1/history", readsKeys, inTurn(a.scans, history), "key limit before consistency"),
		on(get, "/v1/diff", readsKeys, inTurn(a.scans, diff), "key prefix from to limit after consistency"),
		on(post, "/v1/rollback", byCommand, inTurn(a.scans, rollback), "dry_run").body(smallBody),
		on(get, "/v1/snapshot", snapshots, inTurn(a.dumps, a.snapshot), "prefix revision ownership items consistency"),
		on(get, watchPath, watches, a.watch, "prefix entity_type owner ownership owners_only after_revision initial format consistency").always(),

		on(get, "/v1/kafka/routes", admin, listRoutes, "consistency"),
		on(put, "/v1/kafka/routes", admin, setRoute, "prefix").body(smallBody),
		on(del, "/v1/kafka/routes", admin, deleteRoute, "prefix"),
		on(post, "/v1/kafka/takeover", admin, takeOver, ""),

		on(get, "/v1/entities", readsSomeType, inTurn(a.scans, listEntities), "type owner unowned limit after consistency"),
		on(get, entity, readsType, getEntity, "consistency"),
		on(del, entity, writesType, deleteEntity, ""),
		on(put, candidate, writesType.forName(), register, "lease ephemeral"),
		on(del, candidate, writesType.forName(), withdraw, "lease"),
		on(post, entity+"/release", writesType, release, "").body(smallBody),
		on(get, "/v1/types", readsSomeType, inTurn(a.scans, listTypes), "limit after consistency"),
		on(get, "/v1/spread", readsSomeType, inTurn(a.scans, getSpread), "type limit after consistency"),
		on(get, "/v1/policies", readsSomeType, listPolicies, "consistency"),
		on(get, "/v1/policies/{type}", readsType, getPolicy, "consistency"),
		on(put, "/v1/policies/{type}", writesType, setPolicy, "").body(smallBody),
		on(get, restconf, readsSomeType, inTurn(a.dumps, a.entityOwners), "consistency"),
		on(get, restconf+"/", readsSomeType, inTurn(a.dumps, a.entityOwners), "consistency"),

		on(put, entity, writesType, declareEntity, ""),
		on(post, "/v1/entities/{type}", writesType, declareEntities, "").body(declarationBody),
		on(post, entity+"/transfer", writesType, transfer, "dry_run").body(smallBody),
		on(get, "/v1/pools/{type}", readsType, getPool, "consistency"),
		on(put, "/v1/pools/{type}/{name}", writesType.forName(), joinPool, "lease ephemeral").body(smallBody),
		on(del, "/v1/pools/{type}/{name}", writesType.forName(), leavePool, "lease"),
		on(get, "/v1/drains", admin, inTurn(a.scans, listDrains), "consistency"),
		on(get, "/v1/drains/{name}", admin, inTurn(a.scans, getDrain), "consistency"),
		on(put, "/v1/drains/{name}", admin, inTurn(a.scans, drain), "dry_run").body(smallBody),
		on(del, "/v1/drains/{name}", admin, undrain, ""),
		on(post, "/v1/rebalance", writesSomeType, inTurn(a.scans, rebalance), "dry_run").body(smallBody),
		on(get, "/v1/rebalance", readsSomeType, getRebalance, "type consistency"),
		on(del, "/v1/rebalance", writesSomeType, stopRebalance, "type"),

		on(post, "/v1/workers", holds, openWorker, "").body(smallBody),
		on(get, "/v1/workers", readsSomeType, inTurn(a.scans, listWorkers), "limit after consistency"),
		on(get, "/v1/workers/{name}", readsSomeType, getWorker, "consistency"),
		on(del, "/v1/workers/{name}", holds.forName(), removeWorker, "lease"),
		on(post, "/v1/workers/{name}/renew", holds, renew, "").body(smallBody).always(),
		on(post, "/v1/workers/{name}/stop", holds.forName(), stopLease, "").body(smallBody),

		on(get, "/v1/members", anyToken, listMembers, "consistency"),
		on(del, "/v1/members/{name}", admin, removeMember, ""),
		on(post, "/v1/members/{name}/leave", admin, leave, ""),
		on(get, "/v1/settings", admin, getSettings, "consistency"),
		on(patch, "/v1/settings", admin, changeSettings, "").body(smallBody),
		on(post, "/v1/tokens", admin, createToken, "").body(smallBody),
		on(get, "/v1/tokens", admin, listTokens, "consistency"),
		on(del, "/v1/tokens/{name}", admin, revokeToken, ""),
		on(get, "/v1/whoami", anyToken, whoami, ""),
		on(get, "/debug/pprof/{name}", admin, inTurn(a.dumps, a.profile), "seconds debug").always(),
		on(get, "/v1/hash", admin, inTurn(a.dumps, hash), ""),
		on(get, "/v1/backup", admin, inTurn(a.dumps, a.backup), "consistency"),
		on(get, "/v1/status", anyToken, status, "consistency").always(),
		on(get, "/metrics", anyToken, a.scrape, "").always(),
		on(get, "/healthz", anyone, healthz, "").always(),
		on(get, "/readyz", anyone, readyz, "").always(),
	}
}

func on(method, path string, needs access, handle handler, query string) route {
	return route{
		method: method, path: path, segments: strings.Split(path, "/"),
		needs: needs, query: strings.Fields(query), maxBody: emptyBody, handle: handle,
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
