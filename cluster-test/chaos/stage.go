package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"syscall"

	"github.com/tenure/tenure/cluster-test/internal/faultdisk"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// A stage is a cluster whose nodes can each have a fault disk, if this machine allows.
type stage struct {
	*rig.Cluster
	t     rig.T
	disks map[*rig.Node]*faultdisk.Disk
	etcd  map[*rig.Node]etcdPort
	// noDisks says why there are none, or is nil.
	noDisks error
}

// etcdPort is where a node serves the etcd API, and the address of that in the fault network.
type etcdPort struct{ listen, front string }

// What a node says as it stops.
var (
	damageAdvice   = regexp.MustCompile(`is damaged: .* empty the data directory, and start it again with --join`)
	oldCopyAdvice  = regexp.MustCompile(`empty the data directory, and start it again with --join`)
	fullDiskAdvice = regexp.MustCompile(`the disk is full: make room, then start the node again`)
)

const trailingLogs = 32

// newStage lays the cluster out, with nodes to spare, and starts nothing. The
// logs are kept short, so that snapshots are taken, sent and restored all the time.
func newStage(t rig.T, cfg rig.Config, spares int, faultDisks bool) *stage {
	s := &stage{t: t, disks: make(map[*rig.Node]*faultdisk.Disk), etcd: make(map[*rig.Node]etcdPort)}
	t.Cleanup(func() { // before the cluster's own, so that it runs after the nodes are dead
		for n, disk := range s.disks {
			if err := disk.Close(); err != nil {
				t.Errorf("the disk of %s: %v", n.Name, err)
			}
		}
	})
	cfg.Flags = append(cfg.Flags, "--snapshot-bytes", "16384", "--trailing-logs", fmt.Sprint(trailingLogs))
	s.Cluster = rig.New(t, cfg)
	for range spares {
		s.Add()
	}
	for _, n := range s.Nodes {
		if port := (etcdPort{listen: rig.Addr(t)}); s.Net != nil {
			var err error
			port.front, err = s.Net.Proxy(n.Name, faultnet.HTTP, port.listen)
			s.must(err)
			s.etcd[n] = port
			s.install(n, n.Program[0])
		}
	}
	if !faultDisks { // They slow every write.
		return s
	}
	for _, n := range s.Nodes {
		disk, err := faultdisk.New(n.DataDir)
		if errors.Is(err, errors.ErrUnsupported) {
			s.noDisks = err
			break
		}
		s.must(err)
		s.disks[n] = disk
		s.install(n, n.Program[0])
	}
	return s
}

// install gives a node a binary, from its next start on.
func (s *stage) install(n *rig.Node, tenure string) {
	n.Program = []string{tenure, "serve"}
	if port, ok := s.etcd[n]; ok && tenure == rig.Tenure(s.t) { // The release has no such flag.
		n.Program = append(n.Program, "--etcd-addr", port.listen)
	}
	if disk := s.disks[n]; disk != nil {
		n.Program = disk.Command(rig.Build(s.t, faultdisk.Launcher), n.Program...)
	}
}

func (s *stage) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("%v", err)
	}
}

// reap kills a node that had cause to exit by itself, and may have.
func reap(n *rig.Node) {
	n.Signal(syscall.SIGKILL)
	n.Wait()
}

func (s *stage) wipe(n *rig.Node) {
	n.Wipe()
	s.settle(n)
}

// settle tells a dead node's disk that its directory was changed behind its back.
func (s *stage) settle(n *rig.Node) {
	if disk := s.disks[n]; disk != nil {
		s.must(disk.Settle())
	}
}

// flipInLog flips one bit of a value in a dead node's log, and reports whether
// the value was there. The file may hold old copies of a page, so it flips them all.
func (s *stage) flipInLog(n *rig.Node, value string, bit int) bool {
	damaged := []byte(value)
	flip(damaged, bit)
	return s.rewrite(n, filepath.Join(n.DataDir, "raft.db"), func(content []byte) []byte {
		return bytes.ReplaceAll(content, []byte(value), damaged)
	})
}

// flipInSnapshot flips one bit of a dead node's snapshot, and reports whether it
// has one. A crash may have left an older one too.
func (s *stage) flipInSnapshot(n *rig.Node, bit int) (flipped bool) {
	finished, err := filepath.Glob(filepath.Join(n.DataDir, "snapshots", "*[0-9]", "state.bin"))
	s.must(err)
	for _, path := range finished {
		flipped = s.rewrite(n, path, func(content []byte) []byte { return flip(bytes.Clone(content), bit) })
	}
	return flipped
}

func flip(data []byte, bit int) []byte {
	data[bit/8%len(data)] ^= 1 << (bit % 8)
	return data
}

func (s *stage) rewrite(n *rig.Node, path string, edit func([]byte) []byte) (changed bool) {
	before, err := os.ReadFile(path)
	s.must(err)
	after := edit(before)
	s.must(os.WriteFile(path, after, 0o600))
	s.settle(n)
	return !bytes.Equal(before, after)
}
