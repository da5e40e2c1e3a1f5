package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/tenure/tenure/node/internal/datadir"
)

// syncEvery bounds the unsynced bytes of a snapshot. Flushing a large one all
// at once would hold up the log's own fsyncs for long enough to cause elections.
const syncEvery = 8 << 20

// How raft.FileSnapshotStore names its files.
const (
	unfinishedSuffix = ".tmp"
	stateFile        = "state.bin"
)

// snapshotKey holds, in the stable store, the index of the newest snapshot.
// Raft passes over a snapshot that it cannot read, and would start without it.
const snapshotKey = "SnapshotIndex"

// Snapshots is a raft.SnapshotStore that keeps only the newest snapshot, since
// the log may not reach back to an older one. Raft checksums a snapshot's state
// but not its metadata, so the state starts with a checksum of that.
type Snapshots struct {
	store   *Store
	files   *raft.FileSnapshotStore
	size    atomic.Int64
	readers atomic.Int64
	replace sync.RWMutex // held while a new snapshot takes the old one's place
}

// openSnapshots also loads the log, which starts where the snapshot ends.
func openSnapshots(store *Store, logger hclog.Logger) (*Snapshots, error) {
	d := store.disk
	files, err := raft.NewFileSnapshotStoreWithLogger(d.dir.Path(), 1, logger)
	if err == nil && !d.readOnly {
		err = errors.Join(removeUnfinished(d.dir.SnapshotPath()), datadir.Sync(d.dir.Path()))
	}
	if err != nil {
		return nil, d.failWrite(err)
	}
	s := &Snapshots{store: store, files: files}
	listed, err := s.List()
	if err != nil {
		return nil, err
	}
	var newest Position
	if len(listed) > 0 {
		// The log is about to be cut to fit the metadata, so that must be sound.
		if err := s.checkMeta(listed[0]); err != nil {
			return nil, d.failRead(fmt.Errorf("snapshot %s: %w", listed[0].ID, err))
		}
		newest = Position{Term: listed[0].Term, Index: listed[0].Index}
		s.size.Store(listed[0].Size)
	}
	return s, store.Log.load(newest)
}

func removeUnfinished(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasSuffix(entry.Name(), unfinishedSuffix) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, entry.Name())))
		}
	}
	return err
}

func metaSum(index, term uint64, configuration raft.Configuration, configurationIndex uint64) []byte {
	b := fmt.Appendf(nil, "%d %d %d", index, term, configurationIndex)
	for _, server := range configuration.Servers {
		b = fmt.Appendf(b, " %d %q %q", int(server.Suffrage), server.ID, server.Address)
	}
	return binary.BigEndian.AppendUint32(nil, crc32.Checksum(b, castagnoli))
}

// checkMeta compares metadata, as List gives it, with the state file.
func (s *Snapshots) checkMeta(meta *raft.SnapshotMeta) error {
	state, err := os.Open(filepath.Join(s.store.disk.dir.SnapshotPath(), meta.ID, stateFile))
	if err != nil {
		return err
	}
	defer state.Close()
	info, err := state.Stat()
	if err != nil {
		return err
	}
	if info.Size() != meta.Size+crc32.Size {
		return fmt.Errorf("it has %d bytes instead of %d", info.Size(), meta.Size+crc32.Size)
	}
	return readMetaSum(state, meta)
}

func readMetaSum(state io.Reader, meta *raft.SnapshotMeta) error {
	sum := make([]byte, crc32.Size)
	if _, err := io.ReadFull(state, sum); err != nil {
		return err
	}
	if meta.Version != 1 || !bytes.Equal(sum, metaSum(meta.Index, meta.Term, meta.Configuration, meta.ConfigurationIndex)) {
		return errors.New("its metadata fails its checksum")
	}
	return nil
}

// Size returns the size of the newest snapshot.
func (s *Snapshots) Size() int64 { return s.size.Load() }

// List returns the newest snapshot, if there is one.
func (s *Snapshots) List() ([]*raft.SnapshotMeta, error) {
	s.replace.RLock()
	defer s.replace.RUnlock()
	want, err := s.store.Stable.GetUint64([]byte(snapshotKey))
	if err != nil {
		return nil, err
	}
	listed, err := s.files.List()
	if err == nil && want > 0 && (len(listed) == 0 || listed[0].Index < want) {
		err = fmt.Errorf("the snapshot up to log entry %d is missing or unreadable", want)
	}
	if err != nil {
		return nil, s.store.disk.failRead(err)
	}
	for _, meta := range listed {
		meta.Size -= crc32.Size
	}
	return listed, nil
}

// Open verifies a whole snapshot, and then returns it to be read.
func (s *Snapshots) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	release := s.hold()
	meta, state, err := s.files.Open(id)
	if err == nil {
		if err = readMetaSum(state, meta); err == nil {
			meta.Size -= crc32.Size
			return meta, reader{state, release}, nil
		}
		state.Close()
	}
	release()
	if errors.Is(err, fs.ErrNotExist) {
		if listed, _ := s.List(); len(listed) > 0 && listed[0].ID != id {
			return nil, nil, fmt.Errorf("snapshot %s has just been replaced", id)
		}
	}
	return nil, nil, s.store.disk.failRead(fmt.Errorf("snapshot %s: %w", id, err))
}

// Create starts a snapshot, which replaces the last one when it is closed.
func (s *Snapshots) Create(version raft.SnapshotVersion, index, term uint64,
	configuration raft.Configuration, configurationIndex uint64, transport raft.Transport,
) (raft.SnapshotSink, error) {
	file, err := s.files.Create(version, index, term, configuration, configurationIndex, transport)
	if err != nil {
		return nil, s.store.disk.failWrite(err)
	}
	k := &sink{
		SnapshotSink: file,
		snapshots:    s,
		position:     Position{Term: term, Index: index},
		dir:          filepath.Join(s.store.disk.dir.SnapshotPath(), file.ID()+unfinishedSuffix),
	}
	// Raft syncs the files, and the directory above, but not this one.
	if err = datadir.Sync(k.dir); err == nil {
		_, err = file.Write(metaSum(index, term, configuration, configurationIndex))
	}
	if err != nil {
		return nil, errors.Join(s.store.disk.failWrite(err), k.Cancel())
	}
	return k, nil
}

type sink struct {
	raft.SnapshotSink
	snapshots *Snapshots
	position  Position
	dir       string
	size      int64
	ended     bool
	outcome   error
}

func (k *sink) Write(p []byte) (written int, err error) {
	d := k.snapshots.store.disk
	for written < len(p) {
		if err := d.err(); err != nil {
			return written, err
		}
		n, err := k.SnapshotSink.Write(p[written:min(len(p), written+int(syncEvery-k.size%syncEvery))])
		written, k.size = written+n, k.size+int64(n)
		if err == nil && k.size%syncEvery == 0 {
			err = datadir.Sync(filepath.Join(k.dir, stateFile))
		}
		if err != nil {
			return written, d.failWrite(err)
		}
	}
	return written, nil
}

// Close may be called twice: by the FSM, and then by raft.
func (k *sink) Close() error {
	if k.ended {
		return k.outcome
	}
	if err := k.snapshots.store.Err(); err != nil { // a Write may have failed
		return errors.Join(err, k.Cancel())
	}
	free := k.snapshots.retire()
	defer free()
	k.ended, k.outcome = true, k.commit()
	return k.outcome
}

func (k *sink) commit() error {
	s, store := k.snapshots, k.snapshots.store
	s.replace.Lock()
	defer s.replace.Unlock()
	if err := k.SnapshotSink.Close(); err != nil {
		return store.disk.failWrite(err)
	}
	if k.position.Index <= store.Log.Snapshot().Index {
		return nil
	}
	if err := store.Stable.SetUint64([]byte(snapshotKey), k.position.Index); err != nil {
		return err
	}
	s.size.Store(k.size)
	return store.Log.adopt(k.position)
}

func (k *sink) Cancel() error {
	if k.ended {
		return nil
	}
	k.ended, k.outcome = true, errors.New("the snapshot was cancelled")
	_ = k.SnapshotSink.Cancel() // on a full disk this fails, and leaves the files
	return os.RemoveAll(k.dir)
}
