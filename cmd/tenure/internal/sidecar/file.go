package sidecar

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"
)

// File is a file that is replaced atomically. Each version has the owner, group
// and mode of the one before it, even if that has been deleted meanwhile.
type File struct {
	Path string
	// Mode, unless it is 0, is given to each version instead.
	Mode   fs.FileMode
	Logger *slog.Logger

	// last is the version that was last seen, or nil.
	last   fs.FileInfo
	warned bool
}

// look reports whether the file exists, and remembers whose it is.
func (f *File) look() bool {
	info, err := os.Stat(f.Path)
	if err == nil {
		f.last = info
	}
	return err == nil
}

func replaceJSON[T any](f *File, contents T) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("write %s: %w", f.Path, err)
		}
	}()
	f.look()
	permissions := renameio.WithPermissions(0o666) // less the umask
	if f.Mode != 0 {
		permissions = renameio.WithStaticPermissions(f.Mode)
	} else if f.last != nil {
		permissions = renameio.WithStaticPermissions(f.last.Mode().Perm())
	}
	next, err := renameio.NewPendingFile(f.Path, renameio.WithTempDir(filepath.Dir(f.Path)), permissions)
	if err != nil {
		return err
	}
	defer next.Cleanup() //nolint:errcheck // It only removes what a failure left.
	f.keepOwner(next.File)
	encoder := json.NewEncoder(next)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(contents); err != nil {
		return err
	}
	if err := next.CloseAtomicallyReplace(); err != nil {
		return err
	}
	f.look()
	return nil
}

// keepOwner does what it may: only root can give a file away, but anyone can give it to a group of their own.
func (f *File) keepOwner(next *os.File) {
	if f.last == nil {
		return
	}
	const unchanged = -1
	was := f.last.Sys().(*syscall.Stat_t)
	groupErr, ownerErr := next.Chown(unchanged, int(was.Gid)), next.Chown(int(was.Uid), unchanged)
	if (groupErr != nil || ownerErr != nil) && !f.warned {
		f.warned = true
		f.Logger.Warn("the file cannot keep its owner or its group; run as that owner, or see that the gateway can still read it",
			"file", f.Path, "uid", was.Uid, "gid", was.Gid, "owner_err", ownerErr, "group_err", groupErr)
	}
}
