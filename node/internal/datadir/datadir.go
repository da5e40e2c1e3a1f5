// Package datadir owns a node's data directory: its lock, and the identity
// that ties it to one node of one cluster.
//
//	lock        held while a process uses the directory
//	identity    the node's name, Raft id and cluster id
//	raft.db     the Raft log and votes
//	snapshots/  the newest snapshot
//	former/     what a recovery has replaced
//
// It imports no other package of Tenure.
package datadir

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
)

const (
	lockFile     = "lock"
	identityFile = "identity"
	logFile      = "raft.db"
	snapshotDir  = "snapshots"
)

// ErrDamaged is wrapped by every error that reports lost or corrupt data.
var ErrDamaged = errors.New("damaged")

// Dir is a locked data directory. It is safe for concurrent use.
type Dir struct {
	path string
	lock *os.File

	mu       sync.Mutex
	identity identity
}

// Open locks the data directory of the node called name. If the directory is
// missing or empty, it creates one with a new Raft id.
func Open(path, name string) (*Dir, error) {
	return lockAnd(path, func(d *Dir) error { return d.load(name) })
}

func lockAnd(path string, load func(*Dir) error) (*Dir, error) {
	if path == "" {
		return nil, errors.New("no data directory was given: set --data-dir")
	}
	if err := makeDir(filepath.Clean(path)); err != nil {
		return nil, fmt.Errorf("cannot create the data directory: %w", err)
	}
	d := &Dir{path: path}
	// This comes first so that no lock file is left in someone else's directory.
	if err := d.checkOurs(); err != nil {
		return nil, err
	}
	if err := d.takeLock(); err != nil {
		return nil, err
	}
	if err := d.finishReplace(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	if err := load(d); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// makeDir is os.MkdirAll that survives a power cut.
func makeDir(path string) error {
	parent := filepath.Dir(path)
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) || parent == path {
		return err
	}
	if err := makeDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(path, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return Sync(parent)
}

// checkOurs accepts a directory that has an identity, or is as good as empty.
func (d *Dir) checkOurs() error {
	entries, err := os.ReadDir(d.path)
	if err != nil {
		return fmt.Errorf("cannot use the data directory: %w", err)
	}
	var problem error
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == identityFile, name == incomingDir && Exists(d.path):
			return nil
		case name == logFile:
			problem = d.Damaged(errors.New("it has a Raft log but no identity file"))
		case name == lockFile, name == identityFile+tempSuffix, name == "lost+found", strings.HasPrefix(name, "."):
		case problem == nil:
			problem = fmt.Errorf("%s is not a Tenure data directory, and is not empty (it holds %q): choose another with --data-dir", d.path, name)
		}
	}
	return problem
}

func (d *Dir) takeLock() error {
	lock, err := os.OpenFile(filepath.Join(d.path, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return fmt.Errorf("cannot lock the data directory: %w", err)
	}
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err != nil {
		lock.Close()
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("the data directory %s is locked by a running node: stop that node, or choose another with --data-dir", d.path)
		}
		return fmt.Errorf("cannot lock the data directory %s: %w", d.path, err)
	}
	d.lock = lock
	return nil
}

// load gives the name to a directory that has none. The name "" fits any directory.
func (d *Dir) load(name string) error {
	text, err := os.ReadFile(filepath.Join(d.path, identityFile))
	if errors.Is(err, fs.ErrNotExist) {
		return d.newIdentity(name)
	}
	if err != nil {
		return fmt.Errorf("cannot read the node's identity: %w", err)
	}
	if d.identity, err = decodeIdentity(text); err != nil {
		return d.Damaged(err)
	}
	switch i := d.identity; {
	case i.Format > format:
		return fmt.Errorf("the data directory %s has format %d, and this release reads up to %d: run a newer release", d.path, i.Format, format)
	case i.Name != name && i.Name != "" && name != "":
		return fmt.Errorf("the data directory %s belongs to the node %q, not %q: use that --name, or another --data-dir", d.path, i.Name, name)
	case i.Discarded && name != "":
		// The identity goes last, so after a crash this is done again.
		if err := errors.Join(os.RemoveAll(d.LogPath()), os.RemoveAll(d.SnapshotPath()), Sync(d.path)); err != nil {
			return fmt.Errorf("cannot delete the data of the removed member: %w", err)
		}
		return d.newIdentity(name)
	case i.RolledBack && name != "":
		return d.Damaged(errRolledBack)
	case i.HasLog:
		if _, err := os.Stat(d.LogPath()); errors.Is(err, fs.ErrNotExist) {
			return d.Damaged(fmt.Errorf("%s is missing, and with it the votes that this node has cast", logFile))
		}
	}
	return d.update(func(i *identity) { i.Name = cmp.Or(i.Name, name) })
}

func (d *Dir) newIdentity(name string) error {
	var id [16]byte
	rand.Read(id[:])
	return d.update(func(i *identity) { *i = identity{Format: format, Name: name, ID: hex.EncodeToString(id[:])} })
}

// Discard has the next Open delete the log and the snapshots, and take a new Raft id.
func (d *Dir) Discard() error {
	return d.update(func(i *identity) { i.Discarded = true })
}

// ID returns the node's Raft id: 32 random hex digits.
func (d *Dir) ID() string { return d.current().ID }

// Cluster returns the id of the node's cluster, or "" if it has none yet.
func (d *Dir) Cluster() string { return d.current().Cluster }

// SetCluster durably ties the directory to a cluster. That cannot be undone.
func (d *Dir) SetCluster(cluster string) error {
	var old string
	err := d.update(func(i *identity) {
		if old = i.Cluster; old == "" {
			i.Cluster = cluster
		}
	})
	if old != "" && old != cluster {
		return fmt.Errorf("the data directory %s belongs to cluster %s, not %s", d.path, old, cluster)
	}
	return err
}

// Path returns the directory, as it was given to Open.
func (d *Dir) Path() string { return d.path }

// LogPath returns the file for the Raft log.
func (d *Dir) LogPath() string { return filepath.Join(d.path, logFile) }

// SnapshotPath returns the directory for snapshots.
func (d *Dir) SnapshotPath() string { return filepath.Join(d.path, snapshotDir) }

// RequireLog durably records that the file at LogPath exists, so that Open
// refuses the directory if it vanishes. Call it before the node first votes.
func (d *Dir) RequireLog() error {
	return d.update(func(i *identity) { i.HasLog = true })
}

var errRolledBack = errors.New("it lacks writes that this node has acknowledged, so it is an old copy, or its disk has lost them")

// MarkRolledBack durably keeps any node from opening the directory again, and
// returns the error that says so. A recovery can still read it.
func (d *Dir) MarkRolledBack() error {
	return errors.Join(d.update(func(i *identity) { i.RolledBack = true }), d.Damaged(errRolledBack))
}

// Damaged wraps cause in an error that tells the operator what to do.
func (d *Dir) Damaged(cause error) error {
	return fmt.Errorf("the data directory %s is %w: %w. To replace this node from the others: "+
		"stop it, empty the data directory, and start it again with --join", d.path, ErrDamaged, cause)
}

// Close releases the lock. It may be called again.
func (d *Dir) Close() error {
	if err := d.lock.Close(); !errors.Is(err, os.ErrClosed) {
		return err
	}
	return nil
}

func (d *Dir) current() identity {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.identity
}

func (d *Dir) update(change func(*identity)) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	next := d.identity
	if change(&next); next == d.identity {
		return nil
	}
	if err := replaceFile(filepath.Join(d.path, identityFile), next.encode()); err != nil {
		return fmt.Errorf("cannot write the node's identity: %w", err)
	}
	d.identity = next
	return nil
}
