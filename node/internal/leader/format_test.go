package leader

import (
	"testing"

	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/node/internal/replica"
)

func TestEveryServerMustHaveAnnouncedAFormat(t *testing.T) {
	servers := []replica.Server{{ID: "voter", Voter: true}, {ID: "non-voter"}}
	for name, c := range map[string]struct {
		heard map[string]uint8
		want  bool
	}{
		"all":                         {map[string]uint8{"voter": 2, "non-voter": 3}, true},
		"an old node that is outside": {map[string]uint8{"voter": 2, "non-voter": 2, "stranger": 0}, true},
		"a non-voter that is old":     {map[string]uint8{"voter": 2, "non-voter": 0}, false},
		"one that has not been heard": {map[string]uint8{"voter": 2}, false},
	} {
		var peers []gossip.Peer
		for id, format := range c.heard {
			peers = append(peers, gossip.Peer{Meta: gossip.Meta{ID: id, Format: format}})
		}
		if got := allAnnounce(2, servers, peers); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
