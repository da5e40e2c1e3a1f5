package datadir

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
)

// format is the version of the directory's layout, and of every file in it.
const format = 1

const tempSuffix = ".tmp"

// The identity file is a line of JSON and a line with its checksum. Every
// format must keep that shape, so that a newer file is told from a damaged one.
type identity struct {
	Format  int    `json:"format"`
	Name    string `json:"name"`
	ID      string `json:"id"`
	Cluster string `json:"cluster"`
	HasLog  bool   `json:"has_log"`
	// RolledBack is set once a leader has found that the log lacks what the node acknowledged.
	RolledBack bool `json:"rolled_back,omitempty"`
	// Discarded has the next node that opens the directory begin with none of its data.
	Discarded bool `json:"discarded,omitempty"`
}

func (i identity) encode() []byte {
	line, _ := json.Marshal(i) // strings, numbers and booleans cannot fail
	return withChecksum(line)
}

func withChecksum(line []byte) []byte {
	return fmt.Appendf(nil, "%s\ncrc32 %08x\n", line, crc32.ChecksumIEEE(line))
}

func decodeIdentity(text []byte) (identity, error) {
	line, _, _ := bytes.Cut(text, []byte("\n"))
	if !bytes.Equal(text, withChecksum(line)) {
		return identity{}, errors.New("the identity file fails its checksum")
	}
	var i identity
	if err := json.Unmarshal(line, &i); err != nil {
		return identity{}, fmt.Errorf("the identity file: %w", err)
	}
	return i, nil
}

// replaceFile leaves either the old content or the new, even after a power cut.
func replaceFile(path string, content []byte) error {
	temp := path + tempSuffix
	if err := os.WriteFile(temp, content, 0o600); err != nil {
		return err
	}
	if err := Sync(temp); err != nil {
		return err
	}
	if err := os.Rename(temp, path); err != nil {
		return err
	}
	return Sync(filepath.Dir(path))
}

// Sync makes a file's content, or the names in a directory, durable.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
