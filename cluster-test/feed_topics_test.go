package clustertest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/released"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestEveryNodeReportsAForeignTopicUntilItIsTakenOver(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t)
	s := startSite(t, rig.Config{Kafka: broker.Addr()})
	orders := s.Topic + "-orders"
	check(t, broker.CreateTopicOn(orders, nil, []int32{broker.ID}))
	producer, err := kgo.NewClient(kgo.SeedBrokers(s.broker))
	check(t, err)
	defer producer.Close()
	check(t, producer.ProduceSync(t.Context(), &kgo.Record{Topic: orders, Key: []byte("1"), Value: []byte("an order")}).FirstErr())
	a := s.gatherAudience()
	a.settle()

	rig.Output(t, "", s.CLI("kafka", "route", "set", "/a/", orders, "--compact")...)
	revision := a.churn()
	for _, n := range s.Nodes {
		awaitStatus(t, n, "to go on without the topic", func(st api.Status) bool {
			return st.Kafka.State == api.FeedBlocked && st.Kafka.PublishedRevision >= revision
		})
		wait.Until(t, "the problem in the metrics of "+n.Name, func() bool {
			metrics, _ := n.Do("GET", "/metrics", "")
			return strings.Contains(string(metrics.Body), fmt.Sprintf(`tenure_feed_problem{cause="foreign_topic",topic=%q} 1`, orders))
		})
	}
	// After an election there is a moment in which the new leader has not met the topics yet.
	awaitOutput := func(right func(out string) bool, command ...string) {
		t.Helper()
		wait.For(t, "tenure "+strings.Join(command, " "), func() error {
			if result := rig.Exec(t, "", s.CLI(command...)...); result.Status != 0 || !right(result.Stdout) {
				return fmt.Errorf("it gave %+v", result)
			}
			return nil
		})
	}
	givesTheCure := func(out string) bool {
		return strings.Contains(out, orders+" holds records") && strings.Contains(out, "tenure kafka takeover")
	}
	awaitOutput(givesTheCure, "status")
	awaitOutput(givesTheCure, "kafka", "status")

	awaitOutput(func(string) bool { return true }, "kafka", "takeover")
	a.settle()
	awaitOutput(func(out string) bool { return strings.Contains(out, "publishing") && !strings.Contains(out, "Problem") }, "kafka", "status")
}

// The routes are so many that the new checkpoints are compressed.
func TestAReleasedMirrorAndTheReleasesTopicsGoOnWithThisFeed(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	old := released.Tenure(t)
	s := startSite(t, rig.Config{Nodes: 1, Kafka: sharedKafka.Broker(t).Addr(), Flags: threePartitions, Program: []string{old, "serve"}})
	node := s.Nodes[0]
	route := func(i int) {
		s.route(api.Route{Prefix: fmt.Sprint("/t", i, "/"), Topic: fmt.Sprint(s.Topic, "-", i), Compact: i%2 == 0})
	}
	for i := range 6 {
		route(i)
	}
	out := filepath.Join(s.Dir, "mirror.json")
	mirror := s.Spawn("mirror", append([]string{old}, s.CLI("mirror", "--kafka-brokers", s.broker, "--kafka-topic", s.Topic, "--prefix", "/", "--out", out)[1:]...)...)
	want := map[string]string{}
	write := func(value string, folders int) {
		t.Helper()
		ops := []api.Op{api.Put("/main", []byte(value))}
		for i := range folders {
			ops = append(ops, api.Put(fmt.Sprint("/t", i, "/k"), []byte(value)))
		}
		for _, op := range ops {
			want[op.Key] = value
		}
		awaitPublished(t, node, s.commit(ops...))
		wait.For(t, "the released mirror to show "+value, func() error {
			var file struct{ Items []api.Item }
			text, err := os.ReadFile(out)
			if err == nil {
				err = json.Unmarshal(text, &file)
			}
			got := map[string]string{}
			for _, item := range file.Items {
				got[item.Key] = string(item.Value)
			}
			return errors.Join(err, wait.Equal(fmt.Sprint(got), fmt.Sprint(want)))
		})
	}
	write("by the release", 6)
	write("again by the release", 6)

	node.Stop()
	node.Program = []string{rig.Tenure(t), "serve"}
	s.StartAll()
	write("after the upgrade", 6)
	route(6)
	write("on a route that had no keys", 8)
	route(7)
	write("on a route that had one", 8)
	if log := mirror.Log(); strings.Contains(log, "reload") {
		t.Errorf("the mirror did not get everything through Kafka:\n%s", log)
	}
}
