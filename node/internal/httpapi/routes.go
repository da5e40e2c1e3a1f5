package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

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
	// An anonymous route does not look at the token, and so its caller has no rights.
	anonymous bool
	handle    handler
}

const smallBody = 16 << 10

func table() []route {
	const (
		get, put, post, patch, del = http.MethodGet, http.MethodPut, http.MethodPost, http.MethodPatch, http.MethodDelete

		entity    = "/v1/entities/{type}/{id}"
		candidate = entity + "/candidates/{name}"
		restconf  = "/restconf/operational/entity-owners:entity-owners"
	)
	return []route{
		on(put, "/v1/kv/{key}", putKey, "lease ttl").body(api.MaxValueBytes),
		on(get, "/v1/kv/{key}", getKey, "revision consistency"),
		on(del, "/v1/kv/{key}", deleteKey, "forget dry_run"),
		on(put, "/v1/kv", putKey, "key lease ttl").body(api.MaxValueBytes),
		on(get, "/v1/kv", keyOr(getKey, listKeys), "key prefix limit after revision consistency"),
		on(del, "/v1/kv", keyOr(deleteKey, deletePrefix), "key prefix all forget dry_run"),
		on(get, "/v1/browse", browse, "prefix limit after consistency"),
		on(get, "/v1/search", search, "contains limit after consistency"),
		on(post, "/v1/txn", txn, "dry_run").body(api.MaxLargeTxnBytes),
		on(post, "/v1/batch", batch, "").body(api.MaxTxnBytes),

		on(get, "/v1/history/{key}", history, "since deleted limit before after consistency"),
		on(get, "/v1/history", history, "key prefix since deleted limit before after consistency"),
		on(get, "/v1/revision", revisionAt, "key prefix at consistency"),
		on(get, "/v1/diff", diff, "key prefix from to limit after consistency"),
		on(post, "/v1/rollback", rollback, "dry_run").body(smallBody),
		on(get, "/v1/snapshot", snapshot, "prefix revision ownership items consistency"),
		on(get, watchPath, watch, "key prefix entity_type owner ownership owners_only after_revision initial format consistency"),

		on(get, "/v1/rules", getRules, "prefix schemas consistency"),
		on(put, "/v1/rules", setRule, "prefix").body(ruleBody),
		on(del, "/v1/rules", removeRule, "prefix"),
		on(get, "/v1/audit", audit, "since limit before consistency"),

		on(get, "/v1/kafka/routes", listRoutes, "consistency"),
		on(put, "/v1/kafka/routes", setRoute, "prefix").body(smallBody),
		on(del, "/v1/kafka/routes", deleteRoute, "prefix"),
		on(post, "/v1/kafka/takeover", takeOver, ""),
		on(get, "/v1/gateways", listGateways, "prefix state lacking limit after consistency"),
		on(del, "/v1/gateways/{name}", forgetGateway, ""),

		on(get, "/v1/entities", listEntities, "type owner unowned contains why limit after consistency"),
		on(get, entity, getEntity, "consistency"),
		on(del, entity, deleteEntity, ""),
		on(put, candidate, register, "lease ephemeral"),
		on(del, candidate, withdraw, "lease"),
		on(post, entity+"/release", release, "").body(smallBody),
		on(post, entity+"/decline", decline, "").body(smallBody),
		on(get, "/v1/types", listTypes, "unowned limit after consistency"),
		on(get, "/v1/moves", listMoves, "type limit consistency"),
		on(get, "/v1/spread", getSpread, "type limit after consistency"),
		on(get, "/v1/policies", listPolicies, "consistency"),
		on(get, "/v1/policies/{type}", getPolicy, "consistency"),
		on(put, "/v1/policies/{type}", setPolicy, "").body(smallBody),
		on(get, restconf, entityOwners, "consistency"),
		on(get, restconf+"/", entityOwners, "consistency"),

		on(put, entity, declareEntity, ""),
		on(post, "/v1/entities/{type}", declareEntities, "").body(declarationBody),
		on(post, entity+"/transfer", transfer, "dry_run").body(smallBody),
		on(get, "/v1/pools/{type}", getPool, "consistency"),
		on(put, "/v1/pools/{type}/{name}", joinPool, "lease ephemeral").body(smallBody),
		on(del, "/v1/pools/{type}/{name}", leavePool, "lease"),
		on(get, "/v1/drains", listDrains, "consistency"),
		on(get, "/v1/drains/{name}", getDrain, "consistency"),
		on(put, "/v1/drains/{name}", drain, "dry_run").body(smallBody),
		on(del, "/v1/drains/{name}", undrain, ""),
		on(post, "/v1/rebalance", rebalance, "dry_run").body(smallBody),
		on(get, "/v1/rebalance", getRebalance, "type consistency"),
		on(del, "/v1/rebalance", stopRebalance, "type"),

		on(post, "/v1/workers", openWorker, "").body(smallBody),
		on(get, "/v1/workers", listWorkers, "limit after consistency"),
		on(get, "/v1/workers/{name}", getWorker, "consistency"),
		on(del, "/v1/workers/{name}", removeWorker, "lease"),
		on(post, "/v1/workers/{name}/renew", renew, "").body(smallBody),
		on(post, "/v1/workers/{name}/stop", stopLease, "").body(smallBody),

		on(get, "/v1/members", listMembers, "consistency"),
		on(del, "/v1/members/{name}", removeMember, ""),
		on(post, "/v1/members/{name}/leave", leave, ""),
		on(get, "/v1/settings", getSettings, "consistency"),
		on(patch, "/v1/settings", changeSettings, "").body(smallBody),
		on(post, "/v1/tokens", createToken, "").body(smallBody),
		on(get, "/v1/tokens", listTokens, "consistency"),
		on(del, "/v1/tokens/{name}", revokeToken, ""),
		on(get, "/v1/whoami", whoami, ""),
		on(get, "/debug/pprof/{name}", profile, "seconds debug"),
		on(get, "/v1/hash", hash, ""),
		on(get, "/v1/backup", backup, "consistency"),
		on(get, "/v1/status", status, "consistency"),
		on(get, "/metrics", scrape, ""),
		on(get, "/healthz", healthz, "").withoutToken(),
		on(get, "/readyz", readyz, "").withoutToken(),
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

func (r route) withoutToken() route {
	r.anonymous = true
	return r
}

// match finds the request's route, and sets the call's path parameters. It
// stands in for http.ServeMux, which would clean and redirect keys such as /a//b.
func (c *call) match() (*route, error) {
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
	for i := range c.routes {
		switch r := &c.routes[i]; {
		case !r.fits(segments):
		case r.method == method:
			c.bind(r, segments)
			return r, nil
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

func (c *call) bind(r *route, segments []string) {
	for i, placeholder := range r.segments {
		switch placeholder {
		case "{key}":
			c.path.key = new(c.unescape(strings.Join(segments[i:], "/")))
		case "{type}":
			c.path.entity.Type = c.unescape(segments[i])
		case "{id}":
			c.path.entity.ID = c.unescape(segments[i])
		case "{name}":
			c.path.name = c.unescape(segments[i])
		}
	}
}

func (c *call) unescape(segment string) string {
	decoded, err := url.PathUnescape(segment)
	c.require(err == nil, "the path is not percent-encoded: %v", err)
	c.require(utf8.ValidString(decoded), "the path is not valid UTF-8")
	return decoded
}
