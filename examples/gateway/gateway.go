package main

import (
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
)

const (
	routesPrefix = "/routes/"
	healthPath   = "/_health"
)

// gateway keeps no table of its own. Reading a mirror takes no lock, so each request looks its route up afresh.
type gateway struct{ routes *mirror.Mirror }

func (g gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == healthPath {
		g.health(w)
		return
	}
	route, ok := match(g.routes.View(), r.URL.Path)
	if !ok {
		http.Error(w, "no route for this path", http.StatusNotFound)
		return
	}
	backend, err := url.Parse(strings.TrimSpace(string(route.Value)))
	if err != nil || backend.Host == "" || (backend.Scheme != "http" && backend.Scheme != "https") {
		slog.Error("a route must hold a URL such as http://127.0.0.1:8001", "key", route.Key, "revision", route.Revision)
		http.Error(w, "the route for this path is broken", http.StatusBadGateway)
		return
	}
	proxy := httputil.ReverseProxy{Rewrite: func(out *httputil.ProxyRequest) {
		out.SetURL(backend)
		out.SetXForwarded()
	}}
	proxy.ServeHTTP(w, r)
}

// match returns the route that covers the most whole segments of the path. It
// asks one view throughout, so it sees all of a transaction or none of it.
func match(view *mirror.View, urlPath string) (api.Item, bool) {
	urlPath = urlPath[:min(len(urlPath), api.MaxKeyBytes)]
	for p := path.Clean("/" + urlPath); ; p = path.Dir(p) {
		if route, ok := view.Get(routesPrefix + p[1:]); ok || p == "/" {
			return route, ok
		}
	}
}

// health fails while the routes may be out of date. They are served all the same.
func (g gateway) health(w http.ResponseWriter) {
	status := g.routes.Status()
	state := "fresh"
	if status.Stale {
		state = "stale"
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintf(w, "%s at revision %d\n", state, status.Revision)
}
