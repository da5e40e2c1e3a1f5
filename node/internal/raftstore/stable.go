package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
)

// Stable is a raft.StableStore. Each value is stored with a checksum that also
// covers its key.
type Stable struct{ disk *disk }

func sealValue(key, value []byte) []byte {
	sum := crc32.Update(crc32.Checksum(key, castagnoli), castagnoli, value)
	return binary.BigEndian.AppendUint32(slices.Clone(value), sum)
}

func unsealValue(key, sealed []byte) ([]byte, error) {
	value := sealed[:max(0, len(sealed)-crc32.Size)]
	if !bytes.Equal(sealed, sealValue(key, value)) {
		return nil, fmt.Errorf("the value of %.40q fails its checksum", key)
	}
	return value, nil
}

// Set stores a value durably.
func (s *Stable) Set(key, value []byte) error {
	return s.disk.write(func() error { return s.disk.bolt.Set(key, sealValue(key, value)) })
}

// Get returns a value, or nil if the key has none.
func (s *Stable) Get(key []byte) (value []byte, err error) {
	err = s.disk.guard(func() error {
		sealed, err := s.disk.bolt.Get(key)
		if err == nil {
			value, err = unsealValue(key, sealed)
		}
		return err
	})
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, s.disk.failRead(err)
	}
	return value, nil
}

// SetUint64 stores a number durably.
func (s *Stable) SetUint64(key []byte, n uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, n))
}

// GetUint64 returns what SetUint64 stored, or 0.
func (s *Stable) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if value == nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}
