package ownership

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// TestTranscripts plays the files in testdata before the invariant checker. Rewrite their
// output with -rewrite. A lease is written NAME~N, for the Nth of that name;
// where one is needed and none is given, it is the name's newest. Events are
// shown after their revision.
//
//	join NAME... [id=] [lease=] [ttl=] [voter=]    observe NAME [reachable=] [voter=]
//	open NAME... [lease=] [ttl=] [remove-after=]   stop NAME [lease=]    revive NAME [lease=]
//	remove-member NAME [id=]                       remove-worker NAME [lease=]
//	register ENTITY NAME... [lease=] [ephemeral]   withdraw ENTITY NAME... [lease=]
//	release ENTITY lease= token=                   delete ENTITY
//	policy TYPE [strategy=] [delay=]               own TYPE NAME=COUNT...  (silently)
//
//	silence NAME...  its leases are no longer renewed; all others are, continually
//	wait DURATION    the leader runs the timers
//	deliver KEY      the command of a timer arrives, however long ago that stood
//	new-leader       a node that has loaded a snapshot takes over
//
//	entities [type=]    members    workers    policies TYPE    lease LEASE    timers    restate
//
// See [stage.place] for the lines about placement.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		s := &scriptedLeader{invariantChecker: newInvariantChecker(t), opened: map[string]int{}, silent: map[string]bool{}, started: map[string]time.Time{}}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			s.t = t
			s.out.Reset()
			s.play(parseLine(t, d))
			if s.out.Len() == 0 {
				return "nothing"
			}
			return s.out.String()
		})
	})
}

type line struct {
	t     failer
	verb  string
	words []string
	flags map[string]string
}

func parseLine(t failer, d *datadriven.TestData) line {
	l := line{t: t, verb: d.Cmd, flags: map[string]string{}}
	for _, arg := range d.CmdArgs {
		if len(arg.Vals) > 0 || arg.Key == "ephemeral" {
			l.flags[arg.Key] = strings.Join(arg.Vals, ",")
		} else {
			l.words = append(l.words, arg.Key)
		}
	}
	return l
}

func (l line) flag(name, fallback string) string {
	if value, ok := l.flags[name]; ok {
		return value
	}
	return fallback
}

func (l line) duration(text string) int64 {
	d, err := time.ParseDuration(text)
	if err != nil {
		l.t.Fatalf("%v", err)
	}
	return int64(d)
}

func (l line) number(text string) uint64 {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		l.t.Fatalf("%v", err)
	}
	return n
}

// scriptedLeader plays the leader's part: it proposes commands and runs the timers.
type scriptedLeader struct {
	*invariantChecker
	opened  map[string]int       // how many leases each name has been given
	silent  map[string]bool      // by lease
	started map[string]time.Time // by the timer's key
	out     strings.Builder
}

func (s *scriptedLeader) printf(format string, args ...any) {
	fmt.Fprintf(&s.out, format+"\n", args...)
}

func (s *scriptedLeader) newest(name string) string { return leaseID(name, s.opened[name]) }

func (s *scriptedLeader) play(l line) {
	if s.show(l) {
		return
	}
	subject := append(l.words, "")[0]
	switch l.verb {
	case "join", "open":
		for _, name := range l.words {
			s.open(l, name)
		}
	case "observe":
		s.propose(wrap(&pb.ObserveMember{Id: "id-" + subject, Reachable: l.flags["reachable"] != "false", Voter: l.flags["voter"] != "false"}))
	case "remove-member":
		s.propose(wrap(&pb.RemoveMember{Name: subject, Id: l.flags["id"]}))
	case "remove-worker":
		s.propose(wrap(&pb.RemoveWorker{Name: subject, Lease: l.flags["lease"]}))
	case "stop":
		s.propose(stop(subject, l.flag("lease", s.newest(subject))))
	case "revive":
		lease := l.flag("lease", s.newest(subject))
		s.propose(revive(subject, lease))
		delete(s.silent, lease)
	case "register":
		for _, name := range l.words[1:] {
			if _, ephemeral := l.flags["ephemeral"]; ephemeral {
				s.propose(register(subject, name, l.flag("lease", s.newest(name)), true))
			} else {
				s.propose(register(subject, name, l.flags["lease"], false))
			}
		}
	case "withdraw":
		for _, name := range l.words[1:] {
			s.propose(withdraw(subject, name, l.flags["lease"]))
		}
	case "release":
		s.propose(wrap(&pb.Release{Entity: ref(subject), Lease: l.flags["lease"], Token: l.number(l.flags["token"])}))
	case "delete":
		s.propose(deleteEntity(subject))
	case "policy":
		s.propose(wrap(&pb.SetPolicy{
			Type: subject, Strategy: l.flags["strategy"], Delay: l.duration(l.flag("delay", "0s")),
			RebalanceAfter: l.duration(l.flag("rebalance-after", "0s")),
		}))
	case "own":
		s.own(l, subject)
	case "silence":
		for _, name := range l.words {
			s.silent[s.newest(name)] = true
		}
	case "wait":
		s.wait(s.now.Add(time.Duration(l.duration(subject))))
	case "deliver":
		s.propose(s.timers[slices.IndexFunc(s.timers, func(t seenTimer) bool { return t.Key == subject })].Command)
	case "new-leader":
		s.table = reload(s.t, s.table)
		clear(s.started)
	default:
		s.place(l, subject)
	}
}

func (s *scriptedLeader) open(l line, name string) {
	next := leaseID(name, s.opened[name]+1)
	lease, ttl := l.flag("lease", next), l.duration(l.flag("ttl", "3s"))
	cmd := wrap(&pb.OpenWorker{Name: name, Lease: lease, Ttl: ttl, RemoveAfter: l.duration(l.flag("remove-after", "0s"))})
	if l.verb == "join" {
		cmd = wrap(&pb.JoinMember{
			Name: name, Id: l.flag("id", "id-"+name), Lease: lease, Ttl: ttl, Voter: l.flags["voter"] != "false",
			Strategies: strings.Fields(l.flags["strategies"]),
		})
	}
	if s.propose(cmd) && lease == next {
		s.opened[name]++
	}
}

// own makes each name the only candidate of that many more entities.
func (s *scriptedLeader) own(l line, typ string) {
	for _, m := range s.table.Members() {
		for range l.number(l.flag(m.Name, "0")) {
			if _, err := s.apply(register(fmt.Sprintf("%s/filler%d", typ, s.revision), m.Name, "", false)); err != nil {
				s.t.Fatalf("%v", err)
			}
		}
	}
}

func (s *scriptedLeader) propose(cmd command) (ok bool) {
	first := s.revision + 1
	out, err := s.apply(cmd)
	if refusal, refused := errors.AsType[*api.Error](err); refused {
		s.printf("%v", err)
		if refusal.RetryAfter != 0 {
			s.printf("retry after %v", refusal.RetryAfter)
		}
		return false
	}
	for i, events := range out.Revisions {
		if len(events) == 0 {
			s.printf("%d (no events)", first+uint64(i))
		}
		for _, e := range events {
			s.printf("%d %s", e.Revision, formatEvent(e))
		}
	}
	for _, lease := range out.EndedLeases {
		s.printf("ended %s", lease)
	}
	return true
}

func (s *scriptedLeader) wait(end time.Time) {
	for {
		var next *seenTimer
		due := end.Add(1)
		for i, t := range s.timers {
			if t.gone || t.Command.GetLapseLease().GetLease() != "" && !s.silent[t.Command.GetLapseLease().GetLease()] {
				continue
			}
			if _, ok := s.started[t.Key]; !ok {
				s.started[t.Key] = s.now
			}
			at := t.At
			if at.IsZero() {
				at = s.started[t.Key].Add(t.After)
			}
			if at.Before(due) {
				next, due = &s.timers[i], at
			}
		}
		if next == nil {
			s.now = end
			return
		}
		s.now = due
		s.propose(next.Command)
	}
}
