package faultdisk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// An image is what a power cut would leave of a directory tree.
type image struct {
	root   *inode
	inodes map[uint64]*inode
}

// An inode is a file or a directory, as it was last synced.
type inode struct {
	// open keeps the inode's number from being given to another.
	open    *os.File
	entries map[string]*inode // nil in a file
	content []byte
	// dirty is what has been overwritten since the last sync. It is nil if nothing
	// ever was, and otherwise spares a sync from reading the whole file.
	dirty []span
}

type span struct{ offset, length int64 }

// newImage takes everything below dir for synced.
func newImage(dir string) (*image, error) {
	im := &image{inodes: make(map[uint64]*inode)}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		return im.sync(path)
	})
	if err == nil {
		im.root, err = im.lookup(dir)
	}
	if err != nil {
		im.close()
	}
	return im, err
}

func (im *image) close() {
	for _, n := range im.inodes {
		n.open.Close()
	}
}

// lookup returns the inode at path. One that is new is empty.
func (im *image) lookup(path string) (*inode, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	number := info.Sys().(*syscall.Stat_t).Ino
	if n, known := im.inodes[number]; known {
		return n, file.Close()
	}
	n := &inode{open: file}
	if info.IsDir() {
		n.entries = make(map[string]*inode)
	}
	im.inodes[number] = n
	return n, nil
}

func (im *image) overwrite(path string, s span) error {
	n, err := im.lookup(path)
	if err == nil {
		n.dirty = append(n.dirty, s)
	}
	return err
}

func (im *image) sync(path string) error {
	n, err := im.lookup(path)
	if err != nil {
		return err
	}
	if n.entries == nil {
		return n.syncContent()
	}
	listed, err := os.ReadDir(path)
	if err != nil {
		return err
	}
	entries := make(map[string]*inode)
	for _, entry := range listed {
		switch child, err := im.lookup(filepath.Join(path, entry.Name())); {
		case err == nil:
			entries[entry.Name()] = child
		case !errors.Is(err, fs.ErrNotExist):
			return err
		}
	}
	// An entry may have gone meanwhile. If the caller has, so have they all.
	if _, err := os.Stat(path); err != nil {
		return err
	}
	n.entries = entries
	return nil
}

func (n *inode) syncContent() error {
	info, err := n.open.Stat()
	if err != nil {
		return err
	}
	size, kept := info.Size(), int64(0)
	if n.dirty != nil {
		kept = min(size, int64(len(n.content)))
	}
	n.content = append(n.content[:kept], make([]byte, size-kept)...)
	for _, s := range append(n.dirty, span{kept, size - kept}) {
		part := n.content[min(s.offset, size):min(s.offset+s.length, size)]
		if _, err := n.open.ReadAt(part, s.offset); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
	}
	n.dirty = n.dirty[:0]
	return nil
}

// restore replaces dir with the image.
func (im *image) restore(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return im.root.write(dir)
}

func (n *inode) write(path string) error {
	if n.entries == nil {
		return os.WriteFile(path, n.content, 0o600)
	}
	err := os.Mkdir(path, 0o700)
	for name, child := range n.entries {
		err = errors.Join(err, child.write(filepath.Join(path, name)))
	}
	return err
}
