package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// New content is built in stagingDir. It counts from the moment that this is
// renamed to incomingDir: if a crash follows, the next Open finishes the move.
const (
	stagingDir  = ".staging"
	incomingDir = "incoming"
	// formerDir keeps what Replace has replaced. It is a whole data directory.
	formerDir = "former"
)

// Exists reports whether a node has used the directory at path, or one was restored there.
func Exists(path string) bool {
	return present(filepath.Join(path, identityFile)) || present(filepath.Join(path, incomingDir, identityFile))
}

func present(path string) bool {
	_, err := os.Lstat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

// Lock locks a directory for work on it while no node runs. Unlike Open it takes
// any node's, and gives an empty one no identity.
func Lock(path string) (*Dir, error) {
	return lockAnd(path, func(d *Dir) error {
		if !Exists(path) {
			return nil
		}
		return d.load("")
	})
}

// CheckReplaceable says why Lock or Replace would refuse what is at path. It touches nothing.
func CheckReplaceable(path string) error {
	if !present(path) {
		return nil
	}
	if former := filepath.Join(path, formerDir); present(former) {
		return fmt.Errorf("%s holds the data from before an earlier recovery: delete it, or move it away", former)
	}
	return (&Dir{path: path}).checkOurs()
}

// Replace gives the directory the content that fill writes into a new one: all
// of it, or none. The first node to open it then gives it its name. Afterwards d can only be closed.
func (d *Dir) Replace(fill func(*Dir) error) error {
	if err := CheckReplaceable(d.path); err != nil {
		return err
	}
	staging := filepath.Join(d.path, stagingDir)
	if err := os.RemoveAll(staging); err != nil {
		return err
	}
	defer os.RemoveAll(staging)
	next, err := Open(staging, "")
	if err != nil {
		return err
	}
	if err := errors.Join(fill(next), next.Close()); err != nil {
		return err
	}
	if err := move(staging, filepath.Join(d.path, incomingDir)); err != nil {
		return err
	}
	return d.finishReplace()
}

// finishReplace can be cut short anywhere and run again: while a name is still in
// incomingDir, its namesake in the directory is the old one. The identity goes last.
func (d *Dir) finishReplace() error {
	incoming, former := filepath.Join(d.path, incomingDir), filepath.Join(d.path, formerDir)
	for _, name := range []string{logFile, snapshotDir, identityFile} {
		from, to := filepath.Join(incoming, name), filepath.Join(d.path, name)
		if !present(from) {
			continue
		}
		if present(to) {
			if err := makeDir(former); err != nil {
				return err
			}
			if err := move(to, filepath.Join(former, name)); err != nil {
				return err
			}
		}
		if err := move(from, to); err != nil {
			return err
		}
	}
	// What is left does no harm, and a directory with more in it is not ours to delete.
	_, _ = os.Remove(filepath.Join(incoming, lockFile)), os.Remove(incoming)
	return nil
}

func move(from, to string) error {
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return errors.Join(Sync(filepath.Dir(to)), Sync(filepath.Dir(from)))
}
