package kafka

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/kafkatest"
	"github.com/tenure/tenure/internal/testutil/tier"
	"github.com/tenure/tenure/internal/testutil/wait"
)

func TestASilentBroker(t *testing.T) {
	tier.Slow(t)
	t.Parallel()
	const timeout = 8 * time.Second
	// The controller never gives up on the frozen broker, so it stays listed, and stays a leader.
	cluster := kafkatest.StartCluster(t, kafkatest.Config{Brokers: 2, Properties: []string{"broker.session.timeout.ms=600000"}})
	frozen := cluster.Brokers[0]
	needed, elsewhere := Partition{Topic: "needed"}, Partition{Topic: "elsewhere"}
	must(t, errors.Join(cluster.CreateTopicOn(needed.Topic, nil, []int32{1}), cluster.CreateTopicOn(elsewhere.Topic, nil, []int32{2})))
	connector := NewConnector(api.KafkaConnection{Brokers: []string{frozen.Addr()}, Timeout: timeout})
	ask := func(p Partition) (time.Duration, error) {
		c, err := connector.Connect(t.Context())
		must(t, err)
		defer c.Close()
		began := time.Now()
		_, err = c.End(p)
		return time.Since(began), err
	}
	answers := func(p Partition) {
		wait.For(t, p.String(), func() error {
			_, err := ask(p)
			return err
		})
	}
	answers(needed)
	answers(elsewhere)
	must(t, frozen.Freeze())

	if took, err := ask(elsewhere); err != nil || took > timeout/2 {
		t.Errorf("another broker's partition took %v, %v, although only the named broker is silent", took, err)
	}
	took, err := ask(needed)
	if err == nil || !strings.Contains(err.Error(), frozen.Addr()+" did not answer within 8s") || took < timeout*9/10 || took > timeout*3/2 {
		t.Errorf("the silent broker cost %v, %v; want one timeout", took, err)
	}
	if took, err := ask(needed); err == nil || took > timeout/probationShare {
		t.Errorf("it was tried again at once, for %v, %v", took, err)
	}
	wait.For(t, "it to be tried again, briefly", func() error {
		if took, err = ask(needed); took < timeout/probationShare {
			return err
		}
		return nil
	})
	if took > timeout*3/4 {
		t.Errorf("the second try took %v", took)
	}
	must(t, frozen.Thaw())
	answers(needed)
}
