package clustertest

import (
	"errors"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// wantKeys checks the whole store against "KEY=VALUE KEY=VALUE".
func (s *site) wantKeys(want string) {
	s.t.Helper()
	var got []string
	for item, err := range s.store.Items(s.t.Context(), "/") {
		check(s.t, err)
		got = append(got, fmt.Sprintf("%s=%s", item.Key, item.Value))
	}
	check(s.t, wait.Equal(strings.Join(got, " "), want))
}

// awaitMembers waits until the members are these nodes, alive and voting, at their present addresses.
func (s *site) awaitMembers(nodes ...*rig.Node) {
	s.t.Helper()
	wait.For(s.t, "the members", func() error {
		list, err := s.store.Members(s.t.Context())
		if err == nil && !slices.EqualFunc(list.Members, nodes, func(m api.Member, n *rig.Node) bool {
			return m.Name == n.Name && m.Status == api.Alive && m.Voter && m.Endpoint == string(n.Endpoint)
		}) {
			return fmt.Errorf("they are %+v", list.Members)
		}
		return err
	})
}

// grant makes a member the entity's only candidate, and returns its fencing token.
func (s *site) grant(id, member string) (token uint64) {
	s.t.Helper()
	candidacy := api.Candidacy{Entity: api.EntityID{Type: "device", ID: id}, Name: member}
	wait.For(s.t, member+" to own "+id, func() error {
		entity, err := s.store.AddCandidate(s.t.Context(), candidacy)
		token = entity.FencingToken
		return errors.Join(err, wait.Equal(entity.Owner, member))
	})
	return token
}

func TestARestoredClusterTakesOverTheTopicsOnlyWhenTold(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const longestTTL = 4 * time.Second
	s := startSite(t, rig.Config{Kafka: sharedKafka.Broker(t).Addr()})
	_, err := s.store.ChangeSettings(t.Context(), api.Settings{MaxWorkerTTL: api.Duration(longestTTL)})
	check(t, err)
	lease, err := s.store.OpenLease(t.Context(), api.WorkerRequest{Name: "w"})
	check(t, err)
	s.commit(api.Put("/changed", []byte("old")), api.Put("/deleted", []byte("old")))
	s.grant("early", "n1")
	backup := filepath.Join(s.Dir, "backup")
	rig.Output(t, "", rig.Tenure(t), "backup", backup, "--endpoints", string(s.Except(s.Leader())[0].Endpoint), "--timeout", "1m")

	s.commit(api.Put("/changed", []byte("new")), api.Delete("/deleted"), api.Put("/added", []byte("new")))
	oldToken := s.grant("late", "n2")
	m := s.openMirror(mirror.Config{})
	s.commit(api.Put("/added", []byte("newer")))
	oldRevision := s.awaitStore(m.Mirror, "/").Revision()
	old, err := s.store.Status(t.Context())
	check(t, err)

	s.KillAll()
	for _, n := range s.Nodes {
		n.Wipe()
	}
	rig.Output(t, "", rig.Tenure(t), "restore", backup, "--data-dir", s.Nodes[2].DataDir)
	started := time.Now()
	s.StartAll()
	s.awaitMembers(s.Nodes...)
	if token := s.grant("late", "n2"); token <= oldToken || time.Since(started) < longestTTL {
		t.Errorf("the token %d followed %d after %v", token, oldToken, time.Since(started))
	}
	if _, err := s.store.RenewLease(t.Context(), "w", api.RenewRequest{Lease: lease.ID}); !errors.Is(err, api.ErrLeaseLost) {
		t.Errorf("renewing a lease of the old cluster gave %v", err)
	}
	if revision := s.commit(api.Put("/fresh", []byte("new"))); revision <= oldRevision {
		t.Errorf("revision %d followed %d", revision, oldRevision)
	}
	s.wantKeys("/changed=old /deleted=old /fresh=new")

	wait.For(t, "the feed to be blocked", func() error {
		status, err := s.store.Status(t.Context())
		return errors.Join(err, wait.Equal(status.Kafka.State, api.FeedBlocked), wait.Equal(status.Cluster == old.Cluster, false))
	})
	for _, topic := range []string{s.Topic, api.OwnershipTopic(s.Topic), api.CheckpointTopic(s.Topic)} {
		for _, r := range rig.Consume(t, s.broker, topic).Read() {
			if r.Event.Revision > 1<<40 {
				t.Fatalf("before the takeover, the restored cluster wrote %s to %s", r.Value, topic)
			}
		}
	}

	// An election in between leaves the next leader a moment in which it has not met the topics yet.
	wait.For(t, "the takeover", func() error { return s.store.TakeOverTopics(t.Context()) })
	s.awaitStore(m.Mirror, "/")
	rig.Consume(t, s.broker, s.Topic).AwaitEvent("the deletion of the key that vanished", func(e api.Event) bool {
		return e.Type == api.EventDelete && e.Key == "/added"
	})
}

func TestOneSurvivorAndTwoNewNodesMakeAHealthyCluster(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{Flags: []string{"--snapshot-bytes", "4096", "--trailing-logs", "1"}})
	survivor := s.Except(s.Leader())[0]
	s.commit(api.Put("/early", []byte("1")), api.Put("/filler", make([]byte, 8192)))
	wait.For(t, "a snapshot", func() error {
		status, err := survivor.Status()
		return errors.Join(err, wait.Equal(status.SnapshotIndex > 0, true))
	})
	s.commit(api.Put("/late", []byte("2")), api.Delete("/filler"))
	wait.For(t, "the survivor to have the last write", func() error {
		_, err := survivor.Do(http.MethodGet, "/v1/kv/late", "")
		return err
	})
	for _, n := range s.Except(survivor) {
		n.Wipe()
	}

	command := []string{rig.Tenure(t), "recover", "--data-dir", survivor.DataDir}
	if result := rig.Exec(t, "", append(command, "--confirm")...); result.Status != 1 || !strings.Contains(result.Stderr, "stop that node") {
		t.Fatalf("recovering a running node gave %+v", result)
	}
	survivor.Kill()
	preview := rig.Output(t, "", command...)
	done := rig.Output(t, "", append(command, "--confirm")...)
	if from, _, _ := strings.Cut(preview, "\nTo:"); !strings.Contains(from, "keys: 2") || !strings.HasPrefix(done, from) {
		t.Errorf("the preview was:\n%s\nand then the recovery:\n%s", preview, done)
	}

	survivor.Start()
	newcomers := []*rig.Node{s.Add(), s.Add()}
	for _, n := range newcomers {
		n.Start()
	}
	s = newSite(t, s.Cluster, "")
	s.awaitMembers(survivor, newcomers[0], newcomers[1])
	survivor.Wipe()
	s.commit(api.Put("/recovered", []byte("3")))
	s.wantKeys("/early=1 /late=2 /recovered=3")
}

func TestAllNodesRestartOnNewAddresses(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	s := startSite(t, rig.Config{})
	s.commit(api.Put("/before", []byte("1")))
	s.KillAll()
	var join []string
	for _, n := range s.Nodes {
		n.Listen = rig.Addrs{HTTP: rig.Addr(t), Raft: rig.Addr(t), Gossip: rig.Addr(t)}
		n.Advertise, n.Endpoint = n.Listen, rig.Endpoint("http://"+n.Listen.HTTP)
		join = append(join, n.Listen.Gossip)
	}
	for _, n := range s.Nodes {
		n.Join = join
	}
	s.StartAll()
	s = newSite(t, s.Cluster, "")
	s.awaitMembers(s.Nodes...)
	s.commit(api.Put("/after", []byte("2")))
	s.wantKeys("/after=2 /before=1")
}
