package clustertest

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

const keyPairs = 16

func pairKeys(i int) (left, right string) { return fmt.Sprint("/left/", i), fmt.Sprint("/right/", i) }

// writePairs writes or deletes both keys of one pair after another, until the context ends.
func (s *site) writePairs(ctx context.Context, random *rand.Rand) {
	for n := 0; ctx.Err() == nil; n++ {
		left, right := pairKeys(random.IntN(keyPairs))
		value := fmt.Append(nil, n)
		ops := []api.Op{api.Put(left, value), api.Put(right, value)}
		if random.IntN(4) == 0 {
			ops = []api.Op{api.Delete(left), api.Delete(right)}
		}
		// Not under ctx: a write that was cut short could land after the final comparison.
		if _, err := s.store.Txn(s.t.Context(), api.Txn{Then: ops}); err != nil {
			s.t.Errorf("write a pair: %v", err)
		}
		time.Sleep(5 * time.Millisecond)
	}
}

// viewLog keeps the views that one mirror showed. They never change, so they can be judged afterwards.
type viewLog struct {
	countedMirror
	views []*mirror.View
}

func (l *viewLog) judge(s *site) {
	s.t.Helper()
	for i, view := range l.views {
		if i > 0 && view.Revision() <= l.views[i-1].Revision() {
			s.t.Fatalf("a mirror went from revision %d to %d", l.views[i-1].Revision(), view.Revision())
		}
		for n := range keyPairs {
			leftKey, rightKey := pairKeys(n)
			left, _ := view.Get(leftKey)
			right, _ := view.Get(rightKey)
			if !bytes.Equal(left.Value, right.Value) || left.Revision != right.Revision {
				s.t.Fatalf("the view at revision %d shows half a transaction: %+v and %+v", view.Revision(), left, right)
			}
		}
		if i%10 == 0 {
			then, err := s.store.Snapshot(s.t.Context(), client.SnapshotRequest{Revision: view.Revision()})
			check(s.t, err)
			check(s.t, sameItems(view, then.Items))
		}
	}
}

func TestMirrorsShowWholeTransactionsAcrossLeaderKills(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	s := startSite(t, rig.Config{Kafka: sharedKafka.Broker(t).Addr(), Flags: []string{"--kafka-partitions", "4"}})
	s.route(api.Route{Prefix: "/right/", Topic: s.Topic + "-right"})

	writing, stopWriting := context.WithCancel(t.Context())
	var writer sync.WaitGroup
	defer writer.Wait()
	defer stopWriting()
	writer.Go(func() { s.writePairs(writing, rand.New(rand.NewPCG(seed, 1))) })

	var logs []*viewLog
	openSome := func() {
		for _, prefixes := range [][]string{{"/"}, {"/left/", "/right/"}} {
			time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
			l := new(viewLog)
			l.countedMirror = s.openMirror(mirror.Config{Prefixes: prefixes, OnChange: func(u mirror.Update) { l.views = append(l.views, u.View) }})
			logs = append(logs, l)
		}
	}
	flow := func() {
		newest := logs[len(logs)-1]
		goal := newest.View().Revision() + 30
		wait.For(t, "changes to reach the newest mirror", func() error { return wait.Equal(min(newest.View().Revision(), goal), goal) })
	}
	openSome()
	for range 3 {
		flow()
		openSome()
		s.Leader().Kill()
		openSome()
		s.StartAll()
	}
	flow()
	stopWriting()
	writer.Wait()

	for _, l := range logs {
		s.awaitStore(l.Mirror, "/")
		check(t, l.Close())
		l.wantNoRequests(t)
		l.judge(s)
	}
	if len(logs[0].views) < 4 {
		t.Errorf("the first mirror showed only %d views, so little was checked", len(logs[0].views))
	}
}

func TestAMirrorKnowsHowStaleItIsWithoutAskingTheCluster(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const staleAfter = 4 * time.Second
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr()})
	s.commit(api.Put("/quiet/a", []byte("1")))
	m := s.openMirror(mirror.Config{Prefix: "/quiet/", StaleAfter: staleAfter})
	awaitMirror := func(what string, wanted func(mirror.Status) bool) {
		t.Helper()
		wait.For(t, "the mirror to be "+what, func() error {
			if status := m.Status(); !wanted(status) {
				return fmt.Errorf("its status is %+v", status)
			}
			return nil
		})
	}

	opened := time.Now()
	awaitMirror("fresh, long after the last write", func(st mirror.Status) bool {
		return !st.Stale && st.Err == nil && st.AsOf.After(opened.Add(staleAfter))
	})
	s.KillAll()
	awaitMirror("stale", func(st mirror.Status) bool { return st.Stale })
	if item, _ := m.Get("/quiet/a"); string(item.Value) != "1" {
		t.Errorf("the stale mirror holds %+v", item)
	}
	s.StartAll()
	awaitMirror("fresh again", func(st mirror.Status) bool { return !st.Stale })
	s.commit(api.Put("/quiet/b", []byte("2")))
	s.awaitStore(m.Mirror, "/quiet/")
	m.wantNoRequests(t)
}

func TestMirrorCommandStartsFromKafkaAlone(t *testing.T) {
	t.Parallel()
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr(), Flags: []string{"--kafka-partitions", "2"}})
	s.commit(api.Put("/gw/old", []byte("1")), api.Put("/gw/gone", []byte("1")), api.Put("/other", []byte("1")))
	s.route(api.Route{Prefix: "/gw/", Topic: s.Topic + "-gw", Compact: true})
	s.awaitStore(s.openMirror(mirror.Config{Prefix: "/gw/"}).Mirror, "/gw/")
	awaitPublished(t, s.Leader(), s.commit(api.Delete("/gw/gone"), api.Put("/gw/new", []byte("2"))))
	store, err := s.Leader().Do("GET", "/v1/kv?prefix=/gw/", "")
	check(t, err)
	s.KillAll()

	out := filepath.Join(s.Dir, "gw.json")
	command := s.Spawn("mirror", s.CLI("mirror", "--kafka-only", "--kafka-brokers", s.broker, "--kafka-topic", s.Topic,
		"--prefix", "/gw/", "--out", out, "--exec", "echo reloaded")...)
	command.WaitLog("reloaded")
	_, items, _ := strings.Cut(string(store.Body), `"items":`)
	items, _, _ = strings.Cut(items, "]")
	wait.For(t, "the file to equal the store", func() error {
		file, err := os.ReadFile(out)
		if err == nil && !strings.Contains(string(file), `"items":`+items+"]") {
			err = fmt.Errorf("it holds %s, and the store %s", file, store.Body)
		}
		return err
	})
	command.Stop()
}
