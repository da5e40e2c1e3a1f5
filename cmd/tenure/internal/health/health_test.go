package health

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/tenure/tenure/api"
)

func TestJudge(t *testing.T) {
	blocked := api.FeedStatus{State: api.FeedBlocked, PublishedRevision: 4, Error: "take over"}
	report, err := judge([]Node{
		{Status: &api.Status{Name: "deposed", Cluster: "a", Leader: "deposed", Term: 2, Problems: []string{"n4 is away"}}},
		{Status: &api.Status{Name: "follower", Cluster: "a", Leader: "leader", Term: 3, Revision: 9}},
		{Status: &api.Status{Name: "leader", Cluster: "a", Leader: "leader", Term: 3, Revision: 9, Kafka: blocked, Problems: []string{"n4 is away"}}},
		{Endpoint: "http://n4", Error: "http://n4: refused"},
		{Status: &api.Status{Name: "stranger", Cluster: "b", Term: 8}},
	})
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"http://n4: refused",
		"stranger and leader belong to different clusters; check the endpoints, and the nodes' --join; a node with data from before a restore or a recovery must be emptied",
		"deposed, leader: n4 is away",
		"the Kafka feed waits for an operator, and consumers have revision 4 of 9: take over",
	}
	if diff := cmp.Diff(want, report.Problems); diff != "" || report.Name != "leader" {
		t.Errorf("the report is that of %s; (-want +got):\n%s", report.Name, diff)
	}
}

func TestLimitsAreNamedBeforeTheyAreReached(t *testing.T) {
	publishing, down := api.FeedStatus{State: api.FeedPublishing, PublishedRevision: 99_990}, api.FeedStatus{State: api.FeedUnreachable}
	for _, c := range []struct {
		store, log int64
		feed       api.FeedStatus
		last       string
	}{
		{800, 1000, publishing, ""},
		{950, 0, publishing, "the store is nearly full"},
		{999, 0, publishing, "the store is full"},
		{0, 0, api.FeedStatus{State: api.FeedPublishing}, "the feed is behind"},
		{0, 700, down, "nothing reaches Kafka"},
		{0, 900, down, "the change log is nearly full"},
	} {
		usage := api.Usage{StoreBytes: c.store, QuotaBytes: 1000, ChangeLogBytes: c.log, ChangeLogMaxBytes: 1000}
		report, _ := judge([]Node{{Status: &api.Status{Revision: 100_000, Usage: usage, Kafka: c.feed}}})
		last := ""
		if n := len(report.Problems); n > 0 {
			last = report.Problems[n-1]
		}
		if !strings.HasPrefix(last, c.last) || c.last == "" && last != "" {
			t.Errorf("%+v: the problems are %q", c, report.Problems)
		}
	}
}
