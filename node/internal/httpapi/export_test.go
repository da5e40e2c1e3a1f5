package httpapi

import "strings"

// Routes returns the query parameters of each route, by "METHOD PATH".
func Routes() map[string][]string {
	routes := map[string][]string{}
	for _, r := range table() {
		routes[r.method+" "+strings.TrimSuffix(r.path, "/")] = r.query
	}
	return routes
}
