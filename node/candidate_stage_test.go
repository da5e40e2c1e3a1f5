package node_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/freeport"
	"github.com/tenure/tenure/node"
)

// stagePatience bounds every wait in the ownership scenarios.
const stagePatience = time.Minute

// actor is an embedded member, with a proxy in front of its Raft port.
type actor struct {
	*node.Node
	name string
	// drop, if set, has the proxy lose the first message that holds these bytes, with its connection.
	drop atomic.Pointer[[]byte]
}

func startActor(t *testing.T, cfg node.Config, join ...*actor) *actor {
	t.Helper()
	proxy := listenOnLoopback(t)
	port, err := freeport.Reserve()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(port.Release)
	cfg.DataDir, cfg.Logger = t.TempDir(), slog.New(slog.NewTextHandler(t.Output(), nil)).With("actor", cfg.Name)
	cfg.HTTPAddr, cfg.GossipAddr = "127.0.0.1:0", "127.0.0.1:0"
	cfg.RaftAddr, cfg.RaftAdvertise = port.Addr(), proxy.Addr().String()
	for _, peer := range join {
		cfg.Join = append(cfg.Join, peer.GossipAddr())
	}
	n, err := node.Open(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = n.Close() }) // the last members to close have no quorum to hand over to
	a := &actor{Node: n, name: cfg.Name}
	go func() {
		for conn, err := proxy.Accept(); err == nil; conn, err = proxy.Accept() {
			go a.relay(conn, cfg.RaftAddr)
		}
	}()
	return a
}

func listenOnLoopback(t *testing.T) net.Listener {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func (a *actor) relay(in net.Conn, addr string) {
	defer in.Close()
	out, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer out.Close()
	go func() {
		_, _ = io.Copy(in, out)
		in.Close()
	}()
	for buf := make([]byte, 32<<10); ; {
		n, err := in.Read(buf)
		if drop := a.drop.Load(); err != nil || drop != nil && bytes.Contains(buf[:n], *drop) && a.drop.CompareAndSwap(drop, nil) {
			return
		}
		if _, err := out.Write(buf[:n]); err != nil {
			return
		}
	}
}

// scene is one scenario. Its entities have a type of their own, so scenes can share a cluster.
type scene struct {
	*testing.T
	ctx        context.Context
	entityType string
}

func newScene(t *testing.T) scene {
	ctx, cancel := context.WithTimeout(t.Context(), stagePatience)
	t.Cleanup(cancel)
	return scene{t, ctx, strings.ReplaceAll(t.Name(), "/", "-")}
}

func (s scene) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func (s scene) entity(id string) api.EntityID { return api.EntityID{Type: s.entityType, ID: id} }

func (s scene) register(a *actor, id string) api.CandidateRegistration {
	s.Helper()
	r, err := a.RegisterCandidate(s.ctx, s.entity(id))
	s.check(err)
	return r
}

func (s scene) withdraw(r api.CandidateRegistration) {
	s.Helper()
	s.check(r.Withdraw(s.ctx))
}

// wantQueue checks the entity as "owner [queue]".
func (s scene) wantQueue(a *actor, id, want string) api.Entity {
	s.Helper()
	entity, err := a.Client().Entity(s.ctx, s.entity(id))
	s.check(err)
	var queue []string
	for _, c := range entity.Candidates {
		queue = append(queue, c.Name)
	}
	if got := fmt.Sprint(entity.Owner, " ", queue); got != want {
		s.Fatalf("%s is %q, want %q", id, got, want)
	}
	return entity
}

func (s scene) until(what string, holds func() bool) {
	s.Helper()
	for !holds() {
		if s.ctx.Err() != nil {
			s.Fatal("gave up waiting until ", what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// leaderFirst orders the actors so that the Raft leader is the first.
func (s scene) leaderFirst(actors ...*actor) []*actor {
	s.Helper()
	leader := -1
	s.until("there is a leader", func() bool {
		status, _ := actors[0].Client().Status(s.ctx)
		leader = slices.IndexFunc(actors, func(a *actor) bool { return a.name == status.Leader })
		return leader >= 0
	})
	return slices.Concat(actors[leader:], actors[:leader])
}

// ear is a listener whose changes a test reads one by one.
type ear struct {
	api.ListenerRegistration
	s       scene
	name    string
	changes chan api.OwnershipChange
}

func (s scene) listen(a *actor) ear {
	s.Helper()
	e := ear{s: s, name: a.name, changes: make(chan api.OwnershipChange, 1000)}
	var err error
	e.ListenerRegistration, err = a.RegisterListener(s.ctx, s.entityType, func(c api.OwnershipChange) { e.changes <- c })
	s.check(err)
	s.Cleanup(e.Close)
	return e
}

// next returns the next change, also as "id FTT": wasOwner, isOwner, hasOwner, and J in jeopardy.
func (e ear) next() (api.OwnershipChange, string) {
	e.s.Helper()
	select {
	case c := <-e.changes:
		letter := map[bool]string{true: "T", false: "F"}
		return c, c.Entity.ID + " " + letter[c.WasOwner] + letter[c.IsOwner] + letter[c.HasOwner] + map[bool]string{true: "J"}[c.InJeopardy]
	case <-e.s.ctx.Done():
		e.s.Fatal(e.name, " heard nothing more")
		return api.OwnershipChange{}, ""
	}
}

// hears checks the next changes, and returns the last.
func (e ear) hears(want ...string) (last api.OwnershipChange) {
	e.s.Helper()
	for _, want := range want {
		var got string
		if last, got = e.next(); got != want {
			e.s.Fatalf("%s heard %q (%+v), want %q", e.name, got, last, want)
		}
	}
	return last
}

// hearNothingElse proves silence without a pause: a grant made now must be the next thing that each ear hears.
func (s scene) hearNothingElse(a *actor, ears ...ear) {
	s.Helper()
	s.register(a, "marker")
	for _, e := range ears {
		if c, got := e.next(); c.Entity != s.entity("marker") {
			s.Fatalf("%s also heard %q", e.name, got)
		}
	}
}
