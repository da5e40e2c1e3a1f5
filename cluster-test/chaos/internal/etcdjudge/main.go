// Command etcdjudge holds the etcd clients of a chaos run to etcd's own robustness model: etcdjudge HISTORY.
//
// The model skips its checks of watches without a word when it lacks something.
// So each history is judged twice, and must be rejected once an event is taken out of it.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/tests/v3/robustness/validate"
	"go.uber.org/zap"

	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("give the history.json of a run")
	}
	h, err := history.Load(os.Args[1])
	if err == nil {
		err = judge(h)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func judge(h *history.History) error {
	if err := validateHistory(h); err != nil {
		return err
	}
	if !loseEvent(h) {
		return errors.New("no watch had three replies with events, so the run proves nothing")
	}
	if err := validateHistory(h); err == nil || !strings.Contains(err.Error(), "broke Reliable") {
		return fmt.Errorf("the model did not notice an event that was taken out: %w", err)
	}
	return nil
}

func validateHistory(h *history.History) error {
	log := newChangeLog(h.End.Changes)
	result := validate.ValidateAndReturnVisualize(zap.NewNop(), validate.Config{}, log.reports(h.Etcd), log.requests, 5*time.Minute)
	return result.Error()
}

// loseEvent takes a reply out of the middle of a watch.
func loseEvent(h *history.History) bool {
	for i, watch := range h.Etcd.Watches {
		var withEvents []int
		for j, reply := range watch.Replies {
			if len(reply.Events) > 0 {
				withEvents = append(withEvents, j)
			}
		}
		if len(withEvents) >= 3 {
			h.Etcd.Watches[i].Replies = slices.Delete(watch.Replies, withEvents[1], withEvents[1]+1)
			return true
		}
	}
	return false
}
