package api

import (
	"slices"
	"strings"
	"time"
)

// GatewaysTopic returns the topic on which the gateways of the feed whose main topic is given report.
func GatewaysTopic(topic string) string { return topic + ".gateways" }

// The timing of gateways' reports.
const (
	// GatewayReportInterval is how often a gateway reports when nothing changes.
	GatewayReportInterval = 30 * time.Second
	// GatewaySilentAfter is how long after its last report a gateway is silent.
	GatewaySilentAfter = 3 * GatewayReportInterval
	// GatewayDroppedAfter is how long after its last report a gateway leaves the list.
	GatewayDroppedAfter = time.Hour
)

// GatewayReport is what a named mirror says of itself. It is a record's value, and the name is its key.
type GatewayReport struct {
	// Instance is new at each start. It tells apart gateways that share a name.
	Instance string `json:"instance"`
	// Cluster is the one that the revisions come from.
	Cluster string `json:"cluster"`
	// Prefixes are as in the store, whatever name the mirror shows them under.
	Prefixes []string `json:"prefixes"`
	// Revision is the mirror's, and AppliedRevision the one whose contents the gateway has taken.
	Revision        uint64 `json:"revision"`
	AppliedRevision uint64 `json:"applied_revision"`
	// FailedRevision, if set, is one that the gateway refused or could not take.
	FailedRevision uint64 `json:"failed_revision,omitempty"`
	Error          string `json:"error"`
	// Stopped marks the last report of a gateway that stops cleanly.
	Stopped bool `json:"stopped,omitempty"`
}

// GatewayState says how a gateway stands.
type GatewayState string

// The states of a gateway.
const (
	// GatewayCurrent has applied the last change under its prefixes, and of the routes.
	GatewayCurrent GatewayState = "current"
	// GatewayBehind has not, and reports no error.
	GatewayBehind GatewayState = "behind"
	// GatewayFailed reports an error.
	GatewayFailed GatewayState = "failed"
	// GatewaySilent has not reported for GatewaySilentAfter.
	GatewaySilent GatewayState = "silent"
)

// Gateway is a gateway's last report, and what a node makes of it. The report
// comes from outside the cluster: show its strings as text. If it is of another
// Cluster, its AppliedRevision and FailedRevision are 0.
type Gateway struct {
	Name string `json:"name"`
	GatewayReport
	State    GatewayState `json:"state"`
	Reported time.Time    `json:"reported"`
	// Duplicate says that another running gateway has the same name. Each is listed.
	Duplicate bool `json:"duplicate,omitempty"`
}

// Mirrors reports whether a key lies under one of the gateway's prefixes.
func (g Gateway) Mirrors(key string) bool {
	return slices.ContainsFunc(g.Prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// GatewayFilter selects gateways. The zero value selects all.
type GatewayFilter struct {
	// Prefix selects those that mirror any key under it.
	Prefix string
	State  GatewayState
	// Lacking selects those that have yet to apply a change of their keys, and are below this revision.
	// It also selects those that claim every change, and yet report a failure at this revision or later.
	Lacking uint64
}

// GatewayCounts counts gateways by their state.
type GatewayCounts struct {
	Current int `json:"current"`
	Behind  int `json:"behind"`
	Failed  int `json:"failed"`
	Silent  int `json:"silent"`
}

// Add counts one more.
func (c *GatewayCounts) Add(state GatewayState) {
	switch state {
	case GatewayCurrent:
		c.Current++
	case GatewayBehind:
		c.Behind++
	case GatewayFailed:
		c.Failed++
	case GatewaySilent:
		c.Silent++
	}
}

// GatewayList is a page of gateways, in the order of their names.
type GatewayList struct {
	Revision uint64    `json:"revision"`
	Gateways []Gateway `json:"gateways"`
	More     bool      `json:"more"`
	// Counts covers all the gateways of the prefix, whatever the page and the rest of the filter.
	Counts GatewayCounts `json:"counts"`
	// Routes says which keys reach the gateways at all.
	Routes Routes `json:"routes,omitempty"`
	// Malformed counts the records that this node has skipped since it started, because they are not reports.
	Malformed uint64 `json:"malformed,omitempty"`
	// Incomplete says that there are more gateways than a node keeps, so that some are left out.
	Incomplete bool `json:"incomplete,omitempty"`
}
