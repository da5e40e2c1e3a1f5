package raftstore

import (
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// shrinkPause leaves the disk to the log between two steps of a shrinking file.
const shrinkPause = 20 * time.Millisecond

// retire is called before the newest snapshot is replaced, and the function that
// it returns afterwards. That frees the old one's blocks a few at a time: all at
// once, they would hold up the log's fsyncs for longer the larger the state is.
// Any failure leaves them to be freed at once.
func (s *Snapshots) retire() (free func()) {
	listed, err := s.files.List()
	if err != nil || len(listed) == 0 {
		return func() {}
	}
	file, err := os.OpenFile(filepath.Join(s.store.disk.dir.SnapshotPath(), listed[0].ID, stateFile), os.O_WRONLY, 0)
	if err != nil {
		return func() {}
	}
	return func() {
		defer file.Close()
		info, err := file.Stat()
		// A file without a name gains no reader, so the order of these matters.
		if err != nil || !unlinked(info) || s.readers.Load() > 0 {
			return
		}
		for size := info.Size() - syncEvery; size > 0 && s.store.Err() == nil; size -= syncEvery {
			if file.Truncate(size) != nil || file.Sync() != nil {
				return
			}
			time.Sleep(shrinkPause)
		}
	}
}

func unlinked(info os.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	return ok && stat.Nlink == 0
}

// reader is an open snapshot, which must stay whole until it is closed.
type reader struct {
	io.ReadCloser
	release func()
}

func (r reader) Close() error {
	defer r.release()
	return r.ReadCloser.Close()
}

// hold keeps retired snapshots whole until it is released, which it may be twice.
func (s *Snapshots) hold() (release func()) {
	s.readers.Add(1)
	return sync.OnceFunc(func() { s.readers.Add(-1) })
}
