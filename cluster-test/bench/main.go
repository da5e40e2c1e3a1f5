// Command bench measures three Tenure processes against three etcd processes on
// this machine, and prints a Markdown table. See docs/performance.md.
// To add a measurement, add to [rows].
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// A row is one experiment, which may fill several lines of the table.
type row struct {
	name string
	run  func(*trial)
	// tenureOnly marks a question that cannot be put to etcd.
	tenureOnly bool
	// onRequest rows run only when they are named.
	onRequest bool
}

// Kafka starts with the first row that needs it, so those come last.
var rows = []row{
	{name: "crash", run: crashRow},
	{name: "freeze", run: freezeRow},
	{name: "writes", run: writesRow},
	{name: "http", run: httpRow},
	{name: "reads", run: readsRow},
	{name: "lone", run: loneRow},
	{name: "lone-read", run: loneReadRow},
	{name: "list", run: listRow},
	{name: "etcd-client", run: etcdClientRow},
	{name: "quiet-watchers", run: quietWatchersRow},
	{name: "watchers", run: watchersRow},
	{name: "election", run: electionRow},
	{name: "scale", run: scaleRow},
	{name: "snapshot", run: snapshotRow, tenureOnly: true},
	{name: "large", run: largeRow, tenureOnly: true},
	{name: "overload", run: overloadRow, tenureOnly: true},
	{name: "feed", run: feedRow},
	{name: "mirror", run: mirrorRow},
	{name: "feed-crash", run: feedCrashRow},
	{name: "fan-out", run: fanOutRow},
	{name: "quiet", run: quietRow, tenureOnly: true},
	{name: "confirm", run: confirmRow, tenureOnly: true},
	{name: "reports", run: reportsRow, tenureOnly: true},
	{name: "idle", run: idleRow},
	{name: "soak", run: soakRow, onRequest: true},
}

// settings is the command line.
type settings struct {
	rounds           int
	duration         time.Duration
	callers, rate    int
	keys, valueBytes int
	etcdConnections  int
	tenureFlags      string

	entities            int
	manyKeys            int
	mirrors, fanOutRate int
	gateways            int
	overloadConnections int
	soak                time.Duration
}

func (s *settings) declare() {
	count := func(p *int, name string, value int, usage string) {
		*p = value
		flag.Var((*positive)(p), name, usage)
	}
	count(&s.rounds, "rounds", 5, "how many rounds each side runs")
	flag.DurationVar(&s.duration, "duration", 2*time.Second, "how long a round lasts")
	count(&s.callers, "callers", 512, "concurrent callers, at full load")
	count(&s.rate, "rate", 1000, "writes a second, at a steady load")
	count(&s.keys, "keys", 10_000, "keys that are read and overwritten")
	count(&s.valueBytes, "value-bytes", 256, "the size of a value")
	count(&s.etcdConnections, "etcd-connections", 4, "gRPC connections that etcd's callers share")
	count(&s.entities, "entities", 10_000, "entities, in the row election")
	count(&s.manyKeys, "many-keys", 1_000_000, "keys in the rows scale, snapshot, large and soak; the first two start with a tenth")
	count(&s.mirrors, "mirrors", 1000, "mirrors or watchers, in the rows quiet-watchers, watchers, fan-out and confirm")
	count(&s.gateways, "gateways", 10_000, "gateways that report, in the row reports")
	count(&s.fanOutRate, "fan-out-rate", 50, "writes a second, in the rows fan-out and quiet")
	count(&s.overloadConnections, "overload-connections", 8192, "connections in the row overload, which starts with half")
	flag.DurationVar(&s.soak, "soak", 10*time.Minute, "how long the row soak lasts, for each side")
	flag.StringVar(&s.tenureFlags, "tenure-flags", "", "more `flags` for tenure serve, separated by spaces")
}

// positive is a flag that counts something.
type positive int

func (p *positive) String() string { return fmt.Sprint(int(*p)) }

func (p *positive) Set(text string) error {
	if _, err := fmt.Sscanln(text, p); err != nil || *p < 1 {
		return fmt.Errorf("%q is not a whole number above 0", text)
	}
	return nil
}

func rowNames() string {
	var names []string
	for _, r := range rows {
		names = append(names, r.name)
	}
	return strings.Join(names, ",")
}

func pickRows(list string) (picked []row, _ error) {
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(rows, func(r row) bool { return r.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no row %q; choose from %s", name, rowNames())
		}
		picked = append(picked, rows[i])
	}
	return picked, nil
}

func main() {
	log.SetFlags(log.Ltime)
	var s settings
	s.declare()
	picked := slices.DeleteFunc(slices.Clone(rows), func(r row) bool { return r.onRequest })
	flag.Func("rows", "the `rows` to run, from "+rowNames()+" (default: all but soak)", func(list string) (err error) {
		picked, err = pickRows(list)
		return err
	})
	sides := []side{tenure, etcd}
	flag.Func("only", "run one `side`: tenure or etcd", func(name string) error {
		for _, one := range []side{tenure, etcd} {
			if strings.EqualFold(name, string(one)) {
				sides = []side{one}
				return nil
			}
		}
		return errors.New("it must be tenure or etcd")
	})
	flag.Parse()
	if flag.NArg() > 0 || s.duration <= 0 || s.soak < 3*time.Second || s.manyKeys < 10 || s.mirrors < 2 || s.overloadConnections < 2 {
		log.Fatal("bench takes only flags, and needs -duration above 0, -soak 3s, -many-keys 10, -mirrors 2 and -overload-connections 2 at least")
	}
	if runtime.GOOS != "linux" {
		log.Fatal("bench reads CPU time and memory as only Linux gives them")
	}

	passed := rig.Run("bench", func(t rig.T) {
		b := newBench(t, s, sides)
		printHeading(os.Stdout, os.Args[1:], s)
		for _, r := range picked {
			began := time.Now()
			results := b.run(r)
			printRow(os.Stdout, r.name, results)
			if results[tenure].failure != "" || results[etcd].failure != "" {
				t.Errorf("the row %s failed", r.name)
			}
			t.Logf("%s took %v", r.name, time.Since(began).Round(time.Second))
		}
	})
	if !passed {
		os.Exit(1)
	}
}
