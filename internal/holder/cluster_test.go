package holder

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/ctxtime"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/ownership"
)

const (
	ttl      = 3 * time.Second
	interval = ttl / 6
	validFor = ttl * 9 / 10
)

var e1, e2 = api.EntityID{Type: "t", ID: "e1"}, api.EntityID{Type: "t", ID: "e2"}

// cluster is the real ownership rules under a leader's timers, on a bubble's clock.
type cluster struct {
	t *testing.T

	mu       sync.Mutex
	table    *ownership.Table
	format   uint32
	log      [][]api.Event // revision r is log[r-1]
	floor    int           // watches cannot resume below it
	appended chan struct{}
	timers   map[string]*time.Timer
	lapses   map[string]string // the timer of each running lease
}

// simulate runs a test in a bubble, which also fails it if a goroutine is left behind.
func simulate(t *testing.T, test func(*testing.T, *cluster)) {
	synctest.Test(t, func(t *testing.T) {
		c := &cluster{t: t, table: ownership.New(), format: 2, appended: make(chan struct{}), timers: map[string]*time.Timer{}}
		test(t, c)
	})
}

// pass lets time go by, and then whatever can run.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// settle lets prompted renewals run, in far less time than a periodic one takes to come.
func settle() { pass(time.Millisecond) }

func (c *cluster) apply(cmd *pb.OwnershipCommand) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.applyLocked(cmd)
}

func (c *cluster) applyLocked(cmd *pb.OwnershipCommand) error {
	out, err := c.table.Apply(cmd, ownership.Stamp{Revision: uint64(len(c.log)) + 1, Time: time.Now(), Format: c.format})
	c.log = append(c.log, out.Revisions...)
	close(c.appended)
	c.appended = make(chan struct{})
	c.lapses = map[string]string{}
	for timer := range c.table.Timers() {
		c.lapses[timer.Command.GetLapseLease().GetLease()] = timer.Key
		if c.timers[timer.Key] == nil {
			c.timers[timer.Key] = time.AfterFunc(max(timer.After, time.Until(timer.At)), func() { _ = c.apply(timer.Command) })
		}
	}
	return err
}

func (c *cluster) must(cmd *pb.OwnershipCommand) {
	c.t.Helper()
	if err := c.apply(cmd); err != nil {
		c.t.Fatal(err)
	}
}

func ref(id api.EntityID) *pb.EntityRef { return &pb.EntityRef{Type: id.Type, Id: id.ID} }

func registration(c api.Candidacy) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Register{
		Register: &pb.Candidacy{Entity: ref(c.Entity), Name: c.Name, Lease: c.Lease, Ephemeral: c.Ephemeral},
	}}
}

func withdrawal(c api.Candidacy) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Withdraw{
		Withdraw: &pb.Candidacy{Entity: ref(c.Entity), Name: c.Name, Lease: c.Lease},
	}}
}

func removal(name string) *pb.OwnershipCommand {
	return &pb.OwnershipCommand{Op: &pb.OwnershipCommand_RemoveWorker{RemoveWorker: &pb.RemoveWorker{Name: name}}}
}

func (c *cluster) entity(id api.EntityID) api.Entity {
	c.mu.Lock()
	defer c.mu.Unlock()
	entity, _ := c.table.Entity(id)
	return entity
}

func (c *cluster) wantOwner(id api.EntityID, owner string, state api.EntityState) {
	c.t.Helper()
	if got := c.entity(id); got.Owner != owner || got.State != state {
		c.t.Fatalf("%s is %q by %q, want %q by %q", id, got.State, got.Owner, state, owner)
	}
}

func (c *cluster) compact() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.floor = len(c.log)
}

// peer is a holder with its own way to the cluster, which a test can break.
type peer struct {
	*Holder
	c *cluster

	faults    sync.Mutex
	hook      hook
	renewals  int
	delivered int             // grants in the replies to them
	answered  map[string]bool // the request ids of joins that have been applied
	delayed   []func()        // delivers the joins that are still on their way
}

// A hook runs before a call reaches the cluster ("renew") and before its reply
// comes back ("renew-reply"). It may wait, or fail the call.
type hook func(ctx context.Context, point string) error

func (c *cluster) start(name string) *peer {
	p := &peer{c: c, answered: map[string]bool{}}
	p.Holder = Start(Config{Backend: backend{p}, Name: name, Logger: slog.New(slog.DiscardHandler),
		Open: func(context.Context) (api.Lease, error) {
			lease := api.Lease{Name: name, ID: rand.Text(), TTL: api.Duration(ttl)}
			return lease, c.apply(&pb.OwnershipCommand{Op: &pb.OwnershipCommand_OpenWorker{
				OpenWorker: &pb.OpenWorker{Name: name, Lease: lease.ID, Ttl: int64(ttl)},
			}})
		}})
	c.t.Cleanup(func() { _ = p.Stop(context.Background()) })
	synctest.Wait()
	return p
}

func (p *peer) intercept(h hook) {
	p.faults.Lock()
	defer p.faults.Unlock()
	p.hook = h
}

// fail fails every call at those points; with none, it cuts the peer off.
func (p *peer) fail(points ...string) {
	p.intercept(func(_ context.Context, point string) error {
		if len(points) == 0 || slices.Contains(points, point) {
			return api.ErrNoLeader.Errorf("cut off")
		}
		return nil
	})
}

// stall holds the calls at those points until the returned function is called.
func (p *peer) stall(points ...string) (resume func()) {
	gate := make(chan struct{})
	p.intercept(func(ctx context.Context, point string) error {
		if slices.Contains(points, point) {
			return await(ctx, gate)
		}
		return nil
	})
	return func() { close(gate) }
}

func (p *peer) heal() { p.intercept(nil) }

func (p *peer) at(ctx context.Context, point string) error {
	p.faults.Lock()
	h := p.hook
	p.faults.Unlock()
	if h == nil {
		return ctx.Err()
	}
	return h(ctx, point)
}

type backend struct{ *peer }

func (b backend) command(ctx context.Context, name string, cmd *pb.OwnershipCommand) error {
	if err := b.at(ctx, name); err != nil {
		return err
	}
	if err := b.c.apply(cmd); err != nil {
		return err
	}
	if b.at(ctx, name+"-reply") != nil {
		return api.ErrOutcomeUnknown.Errorf("the reply was lost")
	}
	return nil
}

func (b backend) AddCandidate(ctx context.Context, c api.Candidacy) (api.Entity, error) {
	return api.Entity{}, b.command(ctx, "register", registration(c))
}

func (b backend) RemoveCandidate(ctx context.Context, c api.Candidacy) (api.Entity, error) {
	err := b.command(ctx, "withdraw", withdrawal(c))
	return b.c.entity(c.Entity), err
}

func (b backend) Release(ctx context.Context, id api.EntityID, r api.Release) error {
	return b.command(ctx, "release", &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Release{
		Release: &pb.Release{Entity: ref(id), Lease: r.Lease, Token: r.FencingToken},
	}})
}

func (b backend) Decline(ctx context.Context, id api.EntityID, r api.Release) error {
	return b.command(ctx, "decline", &pb.OwnershipCommand{Op: &pb.OwnershipCommand_Decline{
		Decline: &pb.Release{Entity: ref(id), Lease: r.Lease, Token: r.FencingToken},
	}})
}

func (b backend) Pool(_ context.Context, entityType string) (api.Pool, error) {
	b.c.mu.Lock()
	defer b.c.mu.Unlock()
	return b.c.table.Pool(entityType)
}

func (b backend) StopLease(ctx context.Context, name, lease string) error {
	return b.command(ctx, "stop", &pb.OwnershipCommand{Op: &pb.OwnershipCommand_StopLease{StopLease: &pb.LeaseRef{Name: name, Lease: lease}}})
}

func (b backend) Entity(ctx context.Context, id api.EntityID) (api.Entity, error) {
	entity := b.c.entity(id)
	if err := b.at(ctx, "entity"); err != nil || entity.State != "" {
		return entity, err
	}
	return entity, api.ErrNotFound.Errorf("no %s", id)
}

func (b backend) RenewLease(ctx context.Context, name string, r api.RenewRequest) (api.Renewal, error) {
	if err := b.at(ctx, "renew"); err != nil {
		return api.Renewal{}, err
	}
	reply, err := b.c.renew(name, r)
	if err != nil {
		return reply, err
	}
	b.faults.Lock()
	b.renewals++
	b.delivered += len(cmp.Or(reply.Changes, &api.GrantChanges{Owned: reply.Owned}).Owned)
	b.faults.Unlock()
	return reply, b.at(ctx, "renew-reply")
}

func (c *cluster) renew(name string, r api.RenewRequest) (api.Renewal, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if lease, _ := c.table.Lease(r.Lease); lease.Name == "" || lease.Lapsed {
		revive := &pb.OwnershipCommand_ReviveLease{ReviveLease: &pb.LeaseRef{Name: name, Lease: r.Lease}}
		if err := c.applyLocked(&pb.OwnershipCommand{Op: revive}); err != nil {
			return api.Renewal{}, err
		}
	}
	if !c.timers[c.lapses[r.Lease]].Reset(ttl) {
		return api.Renewal{}, api.ErrOverloaded.Errorf("the lapse has been decided, and is yet to be applied")
	}
	lease, _ := c.table.Lease(r.Lease)
	reply := api.Renewal{Changed: lease.Changed, RenewInMS: interval.Milliseconds(), ValidForMS: validFor.Milliseconds()}
	if r.Incremental && r.Seen < lease.Changed && int(r.Seen) >= c.floor {
		reply.Changes = c.table.GrantChanges(r.Lease, func(yield func([]api.Event) bool) {
			for _, events := range c.log[r.Seen:] {
				if !yield(slices.DeleteFunc(slices.Clone(events), func(e api.Event) bool { return e.Owner != name && e.PreviousOwner != name })) {
					return
				}
			}
		})
	}
	if r.Seen < lease.Changed && reply.Changes == nil {
		reply.Owned, reply.Releasing = c.table.Grants(r.Lease)
	}
	return reply, nil
}

// restartTimers is what a new leader does.
func (c *cluster) restartTimers() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, key := range c.lapses {
		c.timers[key].Reset(ttl)
	}
}

// Watch behaves as the client's does: a fault only delays it.
func (b backend) Watch(ctx context.Context, w api.Watch) iter.Seq2[[]api.Event, error] {
	skip := func(e api.Event) bool {
		if w.Owner != "" {
			removed := e.Candidate == w.Owner && (e.Type == api.EventCandidateRemoved || e.Type == api.EventPoolLeft)
			return e.Owner != w.Owner && e.PreviousOwner != w.Owner && !removed
		}
		return e.EntityType != w.EntityType
	}
	c := b.c
	return func(yield func([]api.Event, error) bool) {
		if err := names.CheckType(w.EntityType); w.Owner == "" && err != nil {
			yield(nil, err)
			return
		}
		for next := -1; ; {
			for ctx.Err() == nil && b.at(ctx, "watch") != nil {
				ctxtime.Sleep(ctx, minPause)
			}
			var events []api.Event
			err := ctx.Err()
			c.mu.Lock()
			appended := c.appended
			switch {
			case next < 0:
				if next = len(c.log); w.Initial {
					events = slices.DeleteFunc(slices.Collect(c.table.Events()), skip)
				}
				events, appended = append(events, api.Event{Type: api.EventProgress}), nil
			case next < c.floor:
				err = api.ErrCompacted.Errorf("revision %d is gone", next)
			case next < len(c.log):
				events, appended = slices.DeleteFunc(slices.Clone(c.log[next]), skip), nil
				next++
			}
			c.mu.Unlock()
			if (err != nil || len(events) > 0) && (!yield(events, err) || err != nil) {
				return
			}
			if appended != nil {
				_ = await(ctx, appended)
			}
		}
	}
}

func (p *peer) register(id api.EntityID) api.CandidateRegistration {
	p.c.t.Helper()
	r, err := p.RegisterCandidate(p.c.t.Context(), id)
	if err != nil {
		p.c.t.Fatal(err)
	}
	settle()
	return r
}

// journal is what has happened, in order, on one clock.
type journal struct {
	t     *testing.T
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(format string, args ...any) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, fmt.Sprintf(format, args...))
}

// want checks what has been added since it was last called.
func (j *journal) want(lines ...string) {
	j.t.Helper()
	settle()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.lines, lines) {
		j.t.Fatalf("got  %q\nwant %q", j.lines, lines)
	}
	j.lines = nil
}

// run runs work that takes windDown to stop, and returns where RunWhileOwner's result will come.
func (p *peer) run(ctx context.Context, j *journal, id api.EntityID, windDown time.Duration) <-chan error {
	result := make(chan error, 1)
	go func() {
		result <- p.RunWhileOwner(ctx, id, func(ctx context.Context, token uint64) error {
			j.add("%s starts %d", p.name, token)
			<-ctx.Done()
			time.Sleep(windDown)
			j.add("%s stops", p.name)
			return ctx.Err()
		})
	}()
	p.c.t.Cleanup(func() { pass(windDown) })
	settle()
	return result
}

// hear writes a change as "e1 FTT w1": wasOwner, isOwner, hasOwner, J for jeopardy, and the owner.
func (j *journal) hear(c api.OwnershipChange) {
	letter := map[bool]string{true: "T", false: "F"}
	line := c.Entity.ID + " " + letter[c.WasOwner] + letter[c.IsOwner] + letter[c.HasOwner]
	if c.InJeopardy {
		line += "J"
	}
	if c.HasOwner {
		line += " " + c.Owner
	}
	j.add("%s", line)
}

func (p *peer) listen(hear func(api.OwnershipChange)) api.ListenerRegistration {
	p.c.t.Helper()
	r, err := p.RegisterListener(p.c.t.Context(), e1.Type, hear)
	if err != nil {
		p.c.t.Fatal(err)
	}
	return r
}
