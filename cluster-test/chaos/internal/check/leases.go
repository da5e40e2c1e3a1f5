package check

import (
	"fmt"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// leasesEnd holds if a lease that is never renewed lasts for its TTL at least,
// and for two at most, plus the time with no leader. That is all the time for
// which no leader is known, so what the run failed to see is no violation.
func leasesEnd(h *history.History) (ended int, _ error) {
	opened := make(map[string]time.Duration)
	var now time.Duration
	tooLong := func(name string) error {
		if led, ttl := timeLed(h, opened[name], now), h.Silent[name]; led > 2*ttl {
			return fmt.Errorf("%s has been silent since %v, and still has its %v lease at %v, after %v under a leader", name, opened[name], ttl, now, led)
		}
		return nil
	}
	for _, e := range h.End.Changes {
		now = max(now, e.Time.Sub(h.Start))
		ttl, silent := h.Silent[e.Name]
		if !silent || e.Type != api.EventWorkerChanged {
			continue
		}
		since, open := opened[e.Name]
		switch {
		case !open && e.Status == api.Alive:
			opened[e.Name] = now
		case open && e.Status != api.Alive:
			if now-since < ttl-clockSlack {
				return 0, fmt.Errorf("the %v lease of %s from %v is cut short at %v", ttl, e.Name, since, now)
			}
			if err := tooLong(e.Name); err != nil {
				return 0, err
			}
			delete(opened, e.Name)
			ended++
		}
	}
	for name := range opened {
		if err := tooLong(name); err != nil {
			return 0, err
		}
	}
	if len(h.Led) == 0 { // Nothing could have been too long.
		return 0, nil
	}
	return ended, nil
}

// timeLed returns for how long, between two times, there was a leader on a machine that ran.
func timeLed(h *history.History, from, to time.Duration) (sum time.Duration) {
	for _, span := range h.Led {
		if begin, end := max(from, span.From), min(to, span.To); begin < end {
			sum += end - begin - h.Stalls.Within(begin, end)
		}
	}
	return sum
}
