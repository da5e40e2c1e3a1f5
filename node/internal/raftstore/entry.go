package raftstore

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
)

// entryOverhead is about what bbolt and its encoding add to an entry's data.
const entryOverhead = 128

// Size returns roughly how many bytes an entry takes, even one with no data.
func Size(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverhead }

// A Position names an entry of the log.
type Position struct{ Term, Index uint64 }

// An entry is stored in pieces, because bbolt keeps at least two records on a
// leaf and writes the last leaf again with every append: whole, a large entry
// would reach the disk three or four times. Two pieces just fit in four pages.
const (
	pieceBytes = 8<<10 - entryOverhead
	pieceBits  = 16
)

// pieceKey returns the index under which raft-boltdb keeps a piece of an entry.
func pieceKey(index uint64, piece int) uint64 { return index<<pieceBits | uint64(piece) }

// errMissing is not raft.ErrLogNotFound, which says that an entry was compacted.
var errMissing = errors.New("it is missing")

// appendPieces adds an entry as it is stored. The first piece has the seal in
// Extensions, for which Tenure has no other use. AppendedAt serves only raft's metrics.
func appendPieces(pieces []*raft.Log, entry *raft.Log) []*raft.Log {
	first := min(len(entry.Data), pieceBytes)
	pieces = append(pieces, &raft.Log{
		Index: pieceKey(entry.Index, 0), Term: entry.Term, Type: entry.Type, Data: entry.Data[:first], Extensions: sealOf(entry),
	})
	for data := range slices.Chunk(entry.Data[first:], pieceBytes) {
		pieces = append(pieces, &raft.Log{Index: pieces[len(pieces)-1].Index + 1, Data: data})
	}
	return pieces
}

// A seal is an entry's length and its checksum.
const sealBytes = 4 + crc32.Size

func sealOf(entry *raft.Log) []byte {
	var head [17]byte
	binary.BigEndian.PutUint64(head[0:], entry.Index)
	binary.BigEndian.PutUint64(head[8:], entry.Term)
	head[16] = byte(entry.Type)
	sum := crc32.Update(crc32.Checksum(head[:], castagnoli), castagnoli, entry.Data)
	seal := binary.BigEndian.AppendUint32(make([]byte, 0, sealBytes), uint32(len(entry.Data)))
	return binary.BigEndian.AppendUint32(seal, sum)
}

// readEntry puts an entry together, and verifies it.
func (d *disk) readEntry(index uint64) (*raft.Log, error) {
	entry := new(raft.Log)
	if err := d.readPiece(index, 0, entry); err != nil {
		return nil, err
	}
	seal, length := entry.Extensions, 0
	entry.Index, entry.Extensions = index, nil
	if len(seal) == sealBytes {
		length = int(binary.BigEndian.Uint32(seal))
	}
	// The length is not verified yet, so it earns only so much room in advance.
	entry.Data = slices.Grow(entry.Data, max(min(length, AppendBytes)-len(entry.Data), 0))
	var piece raft.Log // Decoding reuses its buffer.
	for n := 1; len(entry.Data) < length; n++ {
		if err := d.readPiece(index, n, &piece); err != nil {
			return nil, err
		}
		entry.Data = append(entry.Data, piece.Data...)
	}
	if !bytes.Equal(seal, sealOf(entry)) {
		return nil, fmt.Errorf("log entry %d fails its checksum", index)
	}
	return entry, nil
}

func (d *disk) readPiece(index uint64, n int, piece *raft.Log) error {
	err := d.guard(func() error { return d.bolt.GetLog(pieceKey(index, n), piece) })
	if errors.Is(err, raft.ErrLogNotFound) {
		err = errMissing
	}
	if err != nil {
		return fmt.Errorf("log entry %d: %w", index, err)
	}
	return nil
}
