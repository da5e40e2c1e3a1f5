package gossip

import (
	"testing"

	"github.com/hashicorp/memberlist"
)

// midway is a delegate that runs a function while memberlist is listening, and
// has yet to put its own node on its list.
type midway struct {
	memberlist.Delegate
	do func()
}

func (m midway) NodeMeta(limit int) []byte {
	m.do()
	return m.Delegate.NodeMeta(limit)
}

func TestANodeAnswersOnlyWhileItIsOnItsOwnList(t *testing.T) {
	t.Parallel()
	asker := startNode(t, config(t, 1))
	refuses := func(when, addr string) {
		if _, err := asker.list.Join([]string{addr}); err == nil {
			t.Errorf("a node that is %s answered", when)
		}
	}
	cfg := config(t, 2)
	cfg.tune = func(conf *memberlist.Config) {
		addr := conf.Transport.(*network).addr()
		conf.Delegate = midway{conf.Delegate, func() { refuses("starting", addr) }}
	}
	n := startNode(t, cfg)

	n.stop() // as Close does, before it says goodbye
	_ = n.list.Leave(goodbyeWait)
	refuses("stopping", n.Addr())
}
