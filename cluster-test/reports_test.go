package clustertest

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// reportTopic is a feed's topic of reports, as another program sees it.
type reportTopic struct {
	t      *testing.T
	client *kgo.Client
}

func openReportTopic(t *testing.T, broker, main string) reportTopic {
	topic := api.GatewaysTopic(main)
	c, err := kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic(topic), kgo.ConsumeTopics(topic))
	check(t, err)
	t.Cleanup(c.Close)
	return reportTopic{t, c}
}

func (r reportTopic) write(key, value string) {
	r.t.Helper()
	check(r.t, r.client.ProduceSync(r.t.Context(), kgo.KeyStringRecord(key, value)).FirstErr())
}

// keys returns those of the records that have come since the last call.
func (r reportTopic) keys() (keys []string) {
	r.t.Helper()
	r.write("end", `{"prefixes":["/"],"stopped":true}`)
	ctx, cancel := context.WithTimeout(r.t.Context(), wait.Patience)
	defer cancel()
	for {
		fetches := r.client.PollFetches(ctx)
		check(r.t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if string(record.Key) == "end" {
				return keys
			}
			keys = append(keys, string(record.Key))
		}
	}
}

func awaitUnreadable(t *testing.T, n *rig.Node, why string) {
	t.Helper()
	wait.For(t, "the node to say that it cannot read the reports", func() error {
		if reply, err := n.Do("GET", "/v1/gateways", ""); reply.Status != 503 || !strings.Contains(string(reply.Body), why) {
			return fmt.Errorf("it says %d %s (%v)", reply.Status, reply.Body, err) //nolint:errorlint // err may be nil.
		}
		return nil
	})
}

func TestGatewaysReportThroughKafka(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := kafkatest.Start(t)
	s := startSite(t, rig.Config{Kafka: broker.Addr()})
	awaitPublished(t, s.Leader(), s.commit(api.Put("/a/k", nil)))
	s.awaitGateways(api.GatewayCounts{})
	topic := openReportTopic(t, broker.Addr(), s.Topic)
	release := make(chan struct{})
	slow := s.openMirror(mirror.Config{Name: "slow", Prefix: "/a/", OnChange: func(u mirror.Update) {
		if u.View.Len() > 1 {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
	}})
	quiet := s.openMirror(mirror.Config{Name: "quiet", Prefix: "/q/"})
	s.awaitGateways(api.GatewayCounts{Current: 2})

	// Others' writes leave a gateway current, and bring no report but the periodic one.
	topic.keys()
	began := time.Now()
	for time.Since(began) < 4*time.Second {
		s.commit(api.Put("/other", nil))
		s.awaitStore(quiet.Mirror, "/q/")
	}
	if keys := topic.keys(); len(keys) > 2*int(1+time.Since(began)/api.GatewayReportInterval) {
		t.Errorf("the reports of %v came meanwhile", keys)
	}
	s.awaitGateways(api.GatewayCounts{Current: 2})
	s.commit(api.Put("/a/second", nil))
	s.awaitStore(slow.Mirror, "/a/")
	s.awaitGateways(api.GatewayCounts{Current: 1, Behind: 1})
	close(release)
	s.awaitGateways(api.GatewayCounts{Current: 2})
	quiet.wantNoRequests(t)

	// One name for two, until one of them stops.
	twin := s.openMirror(mirror.Config{Name: "slow", Prefix: "/a/"})
	s.commit(api.Put("/a/k", []byte("new")))
	s.awaitGateways(api.GatewayCounts{Current: 3})
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways")...), 0, "current, duplicate name")
	check(t, twin.Close())
	check(t, quiet.Close())
	if g := s.awaitGateways(api.GatewayCounts{Current: 1}).Gateways[0]; g.Name != "slow" || g.Duplicate {
		t.Errorf("what is left is %+v", g)
	}

	// What others write there is skipped, and disturbs neither the feed nor a node that starts.
	topic.write("junk", "not a report")
	topic.write("huge", strings.Repeat("x", 900<<10))
	topic.write("gone", `{"prefixes":["/gone/"],"error":"<b>"}`)
	s.Leader().Restart()
	s.StartAll()
	awaitPublisher(t, s.Nodes, s.commit(api.Put("/other", nil)))
	onEveryNode := func(want api.GatewayCounts) {
		t.Helper()
		for _, n := range s.Nodes {
			wait.For(t, n.Name+"'s list", func() error {
				list, err := rig.JSON[api.GatewayList](n.Do("GET", "/v1/gateways", ""))
				if err != nil || list.Malformed != 2 {
					return fmt.Errorf("%+v, %v", list, err) //nolint:errorlint // err may be nil.
				}
				return wait.Equal(list.Counts, want)
			})
		}
	}
	onEveryNode(api.GatewayCounts{Current: 1, Failed: 1})
	metrics, err := s.Nodes[0].Do("GET", "/metrics", "")
	check(t, err)
	wantOutput(t, rig.Result{Stdout: string(metrics.Body)}, 0, `tenure_gateways{state="failed"} 1`, "tenure_gateway_malformed_reports_total 2")
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways", "forget", "gone")...), 0, "is forgotten")
	onEveryNode(api.GatewayCounts{Current: 1})
	wantOutput(t, rig.Exec(t, "", s.CLI("gateways", "forget", "gone")...), 1, "no gateway is named")

	broker.Kill()
	for _, n := range s.Nodes {
		awaitUnreadable(t, n, "unavailable")
	}
	wantOutput(t, rig.Exec(t, "/a/k: v", s.CLI("apply", "-", "--wait", "--timeout", "3s")...), 1, "nothing was written", "cannot say what the gateways report")
	s.commit(api.Put("/other", nil))
}

func TestSomebodyElsesTopicGetsNoReports(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	broker := sharedKafka.Broker(t)
	c := rig.New(t, rig.Config{Nodes: 1, Kafka: broker.Addr()})
	check(t, sharedKafka.Cluster(t).CreateTopicOn(api.GatewaysTopic(c.Topic), nil, []int32{broker.ID}))
	topic := openReportTopic(t, broker.Addr(), c.Topic)
	topic.write("order-1", "theirs")
	c.StartAll()
	s := newSite(t, c, broker.Addr())
	awaitPublished(t, s.Leader(), s.commit(api.Put("/k", nil)))

	awaitUnreadable(t, s.Nodes[0], "has been used for something else")
	sidecar := s.Spawn("mirror", s.CLI("mirror", "--kafka-brokers", s.Brokers, "--name", "edge", "--out", s.Dir+"/view.json")...)
	sidecar.WaitLog("cannot report.*has been used for something else")
	sidecar.Stop()
	if reply, _ := s.Nodes[0].Do("DELETE", "/v1/gateways/order-1", ""); reply.Status != 503 {
		t.Errorf("forgetting gives %d %s", reply.Status, reply.Body)
	}
	check(t, wait.Equal(fmt.Sprint(topic.keys()), "[order-1]"))
}

func TestReportsNeedOnlyTheRightsThatAreDocumented(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	authority := rig.NewAuthority(t)
	cert, key := authority.Issue("kafka")
	broker := kafkatest.StartSecured(t, kafkatest.Security{
		CAFile: authority.File, CertFile: cert, KeyFile: key, Users: []string{"tenure", "gateway"}, Password: kafkaPassword,
	})
	login := func(user string) []string {
		return []string{"--kafka-tls-ca", authority.File, "--kafka-sasl-mechanism", "PLAIN", "--kafka-sasl-user", user, "--kafka-sasl-password", kafkaPassword}
	}
	c := rig.New(t, rig.Config{Nodes: 1, Kafka: broker.SASL, Flags: login("tenure")})
	allowNodes := func(topics ...string) {
		for _, operation := range []kmsg.ACLOperation{kmsg.ACLOperationRead, kmsg.ACLOperationWrite, kmsg.ACLOperationCreate} {
			broker.Allow("tenure", operation, kmsg.ACLResourceTypeTopic, topics...)
		}
	}
	allowNodes(c.Topic, api.OwnershipTopic(c.Topic), api.CheckpointTopic(c.Topic))
	broker.Allow("tenure", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTransactionalId, c.Topic+".publisher")
	broker.Allow("gateway", kmsg.ACLOperationRead, kmsg.ACLResourceTypeTopic, c.Topic, api.CheckpointTopic(c.Topic))
	c.StartAll()
	s := newSite(t, c, broker.SASL)

	// Without any right to the topic, the feed and the mirror work.
	awaitPublished(t, s.Leader(), s.commit(api.Put("/k", nil)))
	awaitUnreadable(t, s.Nodes[0], "allow the nodes' Kafka user")
	sidecar := s.Spawn("mirror", append(s.CLI("mirror", "--kafka-brokers", s.Brokers, "--name", "edge", "--out", s.Dir+"/view.json",
		"--exec", `cat "$TENURE_MIRROR_FILE"`), login("gateway")...)...)
	sidecar.WaitLog("cannot report.*allow this Kafka user to Write")
	s.commit(api.Put("/k", []byte("followed")))
	sidecar.WaitLog(`"value":"followed"`)

	allowNodes(api.GatewaysTopic(c.Topic))
	s.awaitGateways(api.GatewayCounts{})
	broker.Allow("gateway", kmsg.ACLOperationWrite, kmsg.ACLResourceTypeTopic, api.GatewaysTopic(c.Topic))
	s.awaitGateways(api.GatewayCounts{Current: 1})
	check(t, wait.Equal(strings.Count(sidecar.Log(), "cannot report"), 1))
	sidecar.Stop()
	s.awaitGateways(api.GatewayCounts{})
}
