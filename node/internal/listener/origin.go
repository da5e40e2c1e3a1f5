package listener

import (
	"encoding/json"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// sameOrigin keeps web pages of other origins from using the API through a
// user's browser. All that they may do is link to it.
func sameOrigin(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isLink := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
		// The library lets every read pass, so it is asked about a write with the same headers.
		if !isLink && protection.Check(&http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}) != nil {
			refuse(w, api.ErrForbidden.Errorf("a web page of another origin may not use this API"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// ownNames refuses a request for a public DNS name other than those given:
// whoever owns that name may have rebound it to this address.
func ownNames(next http.Handler, names []string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !ownName(r.Host, names) {
			refuse(w, api.ErrForbidden.Errorf("this node does not answer to the name %.100q; use its address, or give the name in --http-names", r.Host))
			return
		}
		next.ServeHTTP(w, r)
	})
}

// privateZones are not delegated in the public DNS. Kubernetes uses the last two.
var privateZones = []string{"localhost", "internal", "local", "svc"}

func ownName(host string, names []string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return true
	}
	dot := strings.LastIndexByte(host, '.')
	return dot < 0 || slices.Contains(privateZones, strings.ToLower(host[dot+1:])) ||
		slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) })
}

func refuse(w http.ResponseWriter, err *api.Error) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(err.Code.HTTPStatus())
	_ = json.NewEncoder(w).Encode(api.ErrorReply{Error: err}) // It fails only if the caller has gone.
}
