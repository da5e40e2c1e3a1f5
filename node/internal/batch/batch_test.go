package batch

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/tenure/tenure/api"
)

// gated is a queue whose flushes each wait for a release, and double their items.
type gated struct {
	*Queue[int, int]
	t       *testing.T
	flushed [][]int
	release chan struct{}
	stop    func()
}

func newGated(t *testing.T) *gated {
	g := &gated{t: t, release: make(chan struct{})}
	g.Queue = New(Limits{Flushes: 1, FlushSize: 10, QueueSize: 30}, func(ctx context.Context, items []int) (doubled []int, err error) {
		g.flushed = append(g.flushed, items)
		for _, item := range items {
			doubled = append(doubled, 2*item)
		}
		select {
		case <-g.release:
			return doubled, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	})
	ctx, stop := context.WithCancel(t.Context())
	g.stop = stop
	go g.Run(ctx)
	return g
}

// add queues an item whose size is its value, and checks how its wait ends.
func (g *gated) add(ctx context.Context, item int, want error) {
	go func() {
		if got, err := g.Do(ctx, item, item); !errors.Is(err, want) || err == nil && got != 2*item {
			g.t.Errorf("item %d: got %d, %v; want the error %v", item, got, err, want)
		}
	}()
	synctest.Wait()
}

func (g *gated) finish(want string) {
	close(g.release)
	synctest.Wait()
	if got := fmt.Sprint(g.flushed); got != want {
		g.t.Errorf("flushed %s, want %s", got, want)
	}
}

func TestWaitingItemsShareAFlushWithinItsLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t)
		for _, item := range []int{1, 2, 3, 5, 4, 15} {
			g.add(t.Context(), item, nil)
		}
		g.add(t.Context(), 2, api.ErrOverloaded)
		g.finish("[[1] [2 3 5] [4] [15]]")
	})
}

func TestACallerThatGivesUpLearnsWhetherItsItemWent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t)
		ctx, giveUp := context.WithCancel(t.Context())
		g.add(ctx, 1, api.ErrOutcomeUnknown)
		g.add(ctx, 2, api.ErrNoLeader)
		g.add(t.Context(), 3, nil)
		giveUp()
		synctest.Wait()
		g.finish("[[1] [3]]")
	})
}

func TestAClosedQueueFlushesNothingMore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGated(t)
		g.add(t.Context(), 1, context.Canceled)
		g.add(t.Context(), 2, api.ErrNoLeader)
		g.stop()
		synctest.Wait()
		g.add(t.Context(), 3, api.ErrNoLeader)
		g.finish("[[1]]")
	})
}
