package httpapi

import (
	"cmp"
	"context"
	"runtime/pprof"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
)

const (
	defaultProfileSeconds = 30
	maxProfileSeconds     = uint64(maxTimeout / time.Second)
)

// profile serves the runtime's profiles as "go tool pprof" reads them. Importing
// net/http/pprof would also put them, unguarded, on an embedding program's default mux.
func profile(ctx context.Context, c *call) error {
	debug, seconds := c.number("debug"), c.number("seconds")
	if err := cmp.Or(c.request.Admit(ctx, service.Everything), c.err); err != nil {
		return err
	}
	c.w.Header().Set("Content-Type", "application/octet-stream")
	if c.path.name == "profile" {
		return profileCPU(c, *cmp.Or(seconds, new(uint64(defaultProfileSeconds))))
	}
	found := pprof.Lookup(c.path.name)
	switch {
	case found == nil:
		return api.ErrNotFound.Errorf("there is no profile named %.100q; try profile (the CPU), heap, allocs or goroutine", c.path.name)
	case seconds != nil:
		return api.ErrInvalid.Errorf("only the CPU's profile takes seconds; take two of this one, and compare them with pprof -base")
	}
	_ = found.WriteTo(c, int(min(*cmp.Or(debug, new(uint64)), 2))) // It fails only if the caller has gone.
	return nil
}

func profileCPU(c *call, seconds uint64) error {
	if seconds == 0 || seconds > maxProfileSeconds {
		return api.ErrInvalid.Errorf("seconds is %d; it must be from 1 to %d", seconds, maxProfileSeconds)
	}
	if pprof.StartCPUProfile(c.w) != nil {
		return api.ErrConflict.Errorf("the CPU is being profiled already; wait for that to end")
	}
	defer pprof.StopCPUProfile()
	select {
	case <-time.After(time.Duration(seconds) * time.Second):
	case <-c.r.Context().Done():
	case <-c.streams.Done():
	}
	return nil
}
