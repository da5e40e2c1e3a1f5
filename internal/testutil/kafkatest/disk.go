package kafkatest

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// A Batch is a batch of records on a broker's disk.
type Batch struct {
	// First and Last are offsets.
	First, Last int64
	// Marker is set if the batch commits or aborts a transaction.
	Marker bool

	file     string
	position int64
}

func (b *Broker) partitionDir(topic string, partition int32) (string, error) {
	a, ok := b.server.(*apache)
	if !ok {
		return "", errMissingTool
	}
	dir := filepath.Join(a.data, fmt.Sprintf("%s-%d", topic, partition))
	_, err := os.Stat(dir)
	return dir, err
}

// Batches returns the whole batches in the broker's replica of a partition, oldest first.
func (b *Broker) Batches(topic string, partition int32) (batches []Batch, err error) {
	dir, err := b.partitionDir(topic, partition)
	if err != nil {
		return nil, err
	}
	segments, err := fs.Glob(os.DirFS(dir), "*.log")
	for _, segment := range segments {
		file := filepath.Join(dir, segment)
		content, err := os.ReadFile(file)
		if err != nil {
			return nil, err
		}
		// Where the fields of a batch's header lie.
		const length, afterLength, attributes, lastDelta, header, controlBit = 8, 12, 21, 23, 61, 1 << 5
		for rest := content; len(rest) >= header; {
			size := afterLength + int(binary.BigEndian.Uint32(rest[length:]))
			if size > len(rest) {
				break
			}
			first := int64(binary.BigEndian.Uint64(rest))
			batches = append(batches, Batch{
				First: first, Last: first + int64(binary.BigEndian.Uint32(rest[lastDelta:])),
				Marker: binary.BigEndian.Uint16(rest[attributes:])&controlBit != 0,
				file:   file, position: int64(len(content) - len(rest)),
			})
			rest = rest[size:]
		}
	}
	return batches, err
}

// CutTail does to a broker that is not running what a power cut does: its replica
// of the partition loses the batch that holds the offset, and all later ones.
func (b *Broker) CutTail(topic string, partition int32, offset int64) error {
	if b.running.Load() {
		return errors.New("cut a tail: the broker is running")
	}
	batches, err := b.Batches(topic, partition)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(batches, func(batch Batch) bool { return batch.Last >= offset })
	if i < 0 {
		return fmt.Errorf("cut a tail: %s[%d] ends before offset %d", topic, partition, offset)
	}
	cut := batches[i]
	dir := filepath.Dir(cut.file)
	entries, err := os.ReadDir(dir)
	// Without these two the broker rebuilds its indexes and its producers' state from the records.
	doomed := []string{filepath.Join(dir, "..", ".kafka_cleanshutdown"), filepath.Join(dir, "..", "recovery-point-offset-checkpoint")}
	for _, entry := range entries {
		// A segment's files are named after its first offset, in twenty digits.
		if file := filepath.Join(dir, entry.Name()); entry.Name()[0] == '0' && file != cut.file && entry.Name() > filepath.Base(cut.file)[:20] {
			doomed = append(doomed, file)
		}
	}
	for _, file := range doomed {
		err = errors.Join(err, os.RemoveAll(file))
	}
	return errors.Join(err, os.Truncate(cut.file, cut.position))
}
