package main

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

const contenderProgram = "cluster-test/internal/contender"

// A contender is a worker in a process of its own, which stands for one entity.
type contender struct {
	*rig.Process
	control rig.Endpoint
	journal string
}

// freezeWorker freezes an owner until its heir is at work. It wakes with a write
// to make under its old token, and must then stop its work.
func freezeWorker(r *round) string {
	entity := api.EntityID{Type: "device", ID: fmt.Sprint("device", r.struck["frozen-worker"])}
	owner := r.startContender(entity.ID+"-owner", entity, workerTTL)
	r.awaitNote(owner, "begins")
	heir := r.startContender(entity.ID+"-heir", entity, time.Minute)
	owner.Freeze()
	r.later(func() {
		r.awaitNote(heir, "begins")
		token := r.awaitNote(owner, "begins")
		op := history.Op{
			Client: owner.Name, Kind: "txn", Call: r.record.Now(), Outcome: history.Unknown, // The contender does not tell a revision.
			Fence: &api.Grant{EntityID: entity, FencingToken: token}, Then: []history.Cell{{Key: "/" + entity.ID, Value: owner.Name}},
		}
		answer := make(chan error, 1)
		go func() { answer <- owner.order("/write/" + entity.ID) }()
		time.Sleep(50 * time.Millisecond) // for the order to be waiting as it wakes
		owner.Thaw()
		if errors.Is(<-answer, api.ErrPreconditionFailed) {
			op.Outcome = history.Refused
		}
		op.Return = r.record.Now()
		r.record.Op(op)
		r.awaitNote(owner, "ends")
		for _, c := range []contender{owner, heir} {
			r.record.Intend(history.Intent{Reason: api.ReasonWithdrawn, Name: c.Name, Entity: entity})
			r.record.Intend(history.Intent{Reason: api.ReasonStopped, Name: c.Name})
			c.Signal(syscall.SIGTERM)
			c.Wait() // If it cannot end its lease, that lapses.
		}
	})
	return fmt.Sprintf("%s, which owns %v", owner.Name, entity)
}

func (r *run) startContender(name string, entity api.EntityID, ttl time.Duration) contender {
	control := rig.Addr(r.t)
	c := contender{control: rig.Endpoint("http://" + control), journal: filepath.Join(r.Dir, name+".journal")}
	r.must(os.WriteFile(c.journal, nil, 0o600))
	c.Process = r.Spawn(name, rig.Build(r.t, contenderProgram), "worker", "--name", name, "--ttl", ttl.String(),
		"--endpoints", strings.Join(r.Endpoints(), ","), "--control", control, "--journal", c.journal)
	r.await(name+" to stand", func() error { return c.order("/stand/" + entity.ID) })
	return c
}

func (c contender) order(path string) error {
	_, err := c.control.Do(http.MethodPost, path, "")
	return err
}

// awaitNote waits for the contender's journal to say that its work begins, or ends, and returns the newest such token.
func (r *run) awaitNote(c contender, what string) (token uint64) {
	note := regexp.MustCompile(what + ` (\d+)\n`)
	r.await(fmt.Sprintf("%s to note that its work %s", c.Name, what), func() error {
		journal, err := os.ReadFile(c.journal)
		notes := note.FindAllSubmatch(journal, -1)
		if notes == nil {
			return errors.Join(err, fmt.Errorf("it has noted %q", journal))
		}
		token, err = strconv.ParseUint(string(notes[len(notes)-1][1]), 10, 64)
		return err
	})
	return token
}
