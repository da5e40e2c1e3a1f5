package raftstore

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/hashicorp/raft"
)

// entryOverhead is about what bbolt and its encoding add to an entry's data.
const entryOverhead = 128

// Size returns roughly how many bytes an entry takes, even one with no data.
func Size(entry *raft.Log) int64 { return int64(len(entry.Data)) + entryOverhead }

// A Position names an entry of the log.
type Position struct{ Term, Index uint64 }

// sealEntry returns an entry as it is stored, with its checksum in Extensions,
// for which Tenure has no other use. AppendedAt serves only raft's metrics.
func sealEntry(entry *raft.Log) *raft.Log {
	return &raft.Log{Index: entry.Index, Term: entry.Term, Type: entry.Type, Data: entry.Data, Extensions: entrySum(entry)}
}

func unsealEntry(index uint64, entry *raft.Log) error {
	if entry.Index != index || !bytes.Equal(entry.Extensions, entrySum(entry)) {
		return fmt.Errorf("log entry %d fails its checksum", index)
	}
	entry.Extensions = nil
	return nil
}

func entrySum(entry *raft.Log) []byte {
	var head [17]byte
	binary.BigEndian.PutUint64(head[0:], entry.Index)
	binary.BigEndian.PutUint64(head[8:], entry.Term)
	head[16] = byte(entry.Type)
	sum := crc32.Update(crc32.Checksum(head[:], castagnoli), castagnoli, entry.Data)
	return binary.BigEndian.AppendUint32(nil, sum)
}
