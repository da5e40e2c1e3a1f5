package dump

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/tenure/tenure/api"
)

// ReadDirectory adds each file below a directory as one key, with its bytes as
// the value. Names that start with a dot are left out. A symbolic link is
// followed, as a mounted ConfigMap needs, but never out of the directory.
func (c *Config) ReadDirectory(dir string) error {
	if c.format != "" || c.document != 0 {
		return errors.New("a directory's files are stored as they are, so --format and --document do not apply; to read keys from them, name the files")
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	before := c.set.count()
	if err := c.addPath(root, "."); err != nil {
		return err
	}
	if c.set.count() == before {
		return errors.New("the directory holds no files, other than those whose names start with a dot")
	}
	return nil
}

func (c *Config) addPath(root *os.Root, name string) error {
	info, err := root.Stat(name)
	switch {
	case err != nil:
		return fmt.Errorf("%w; a link must be relative, and lead to a file in the directory", err)
	case info.Mode().IsRegular():
		return c.addFile(root, name)
	case !info.IsDir():
		return fmt.Errorf("%s is neither a file nor a directory", name)
	}
	entries, err := fs.ReadDir(root.FS(), name)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if err := c.addPath(root, path.Join(name, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) addFile(root *os.Root, name string) error {
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	value, err := io.ReadAll(io.LimitReader(file, api.MaxValueBytes+1))
	switch {
	case err != nil:
		return err
	case len(value) > api.MaxValueBytes:
		return api.ErrTooLarge.Errorf("%s is longer than a value's limit of %d bytes", name, api.MaxValueBytes)
	}
	c.set.reading = place{file: filepath.Join(root.Name(), name)}
	return c.set.add(0, name, value)
}
