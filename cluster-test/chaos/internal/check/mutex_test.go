package check

import (
	"testing"
	"time"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

func TestTwoHoldersOfTheMutexAreNoticed(t *testing.T) {
	for from, sound := range map[time.Duration]bool{5: true, 4: false} {
		h := &history.History{Etcd: history.Etcd{Holds: []history.Hold{
			{Client: "b", Span: history.Span{From: from, To: 9}}, {Client: "a", Span: history.Span{From: 1, To: 5}},
		}}}
		if err := Mutex(h).Err; (err == nil) != sound {
			t.Errorf("with the second hold from %v: %v", from, err)
		}
	}
}
