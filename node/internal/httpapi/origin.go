package httpapi

import (
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
)

// SameOrigin keeps web pages of other origins from using the API through a
// user's browser. If hosts is not nil, a request must also name an IP address,
// localhost or one of them: any other name may have been rebound to this address.
func SameOrigin(next http.Handler, hosts []string) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := &call{w: w, r: r}
		switch {
		case protection.Check(r) != nil:
			c.fail(api.ErrForbidden.Errorf("a web page of another origin may not use this API"))
		case hosts != nil && !knownHost(r.Host, hosts):
			c.fail(api.ErrForbidden.Errorf("this node does not answer to the name %.100q; use its address, or give the name in --http-advertise", r.Host))
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func knownHost(host string, hosts []string) bool {
	if name, _, err := net.SplitHostPort(host); err == nil {
		host = name
	}
	if _, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil || host == "" {
		return true
	}
	named := func(name string) bool { return strings.EqualFold(name, host) }
	return named("localhost") || slices.ContainsFunc(hosts, named)
}
