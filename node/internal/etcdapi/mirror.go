package etcdapi

import (
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

// Mirror limits a server to the reads and watches of some prefixes.
type Mirror struct {
	Prefixes []string
	// Refusal answers every other call.
	Refusal error
}

// checkHolds refuses keys of which a mirror knows nothing, where an empty answer would say that they do not exist.
func (m *Mirror) checkHolds(keys *pb.Interval) error {
	if m == nil || string(keys.From) == "health" { // which is how etcdctl asks whether a server is up
		return nil
	}
	spans := keys.Spans()
	for _, prefix := range m.Prefixes {
		held := service.Under(prefix)
		if len(spans) == 0 || slices.ContainsFunc(spans, func(s pb.Span) bool { return s.From < held.To && held.From < s.To }) {
			return nil
		}
	}
	return api.ErrInvalid.Errorf("this is a mirror of %q, and does not know of %.100q; add a --prefix, or ask the cluster", m.Prefixes, keys.From)
}
