package health

import (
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
		"stranger and leader belong to different clusters; check the endpoints, and the nodes' --join",
		"deposed, leader: n4 is away",
		"the Kafka feed waits for an operator, and consumers have revision 4 of 9: take over",
	}
	if diff := cmp.Diff(want, report.Problems); diff != "" || report.Name != "leader" {
		t.Errorf("the report is that of %s; (-want +got):\n%s", report.Name, diff)
	}
}
