package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Format is the newest format of entries and snapshots that this version reads.
// Members announce it, so that a leader can keep to what all of them read.
const Format = 1

// A sealed message is a CRC-32C, a format byte and the protobuf. The checksum
// covers the format, so that damage is never mistaken for a newer version.
const (
	checksumBytes = 4
	sealBytes     = checksumBytes + 1
)

// These errors complete a sentence that names what was being read.
var (
	errDamaged = errors.New("is damaged")
	// ErrNewer is the cause of a failure that an upgrade cures.
	ErrNewer = errors.New("was written by a newer version of Tenure; upgrade this node")
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// seal appends the sealed message to buf.
func seal(buf []byte, m proto.Message) ([]byte, error) {
	start := len(buf)
	buf, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(append(buf, 0, 0, 0, 0, Format), m)
	if err != nil {
		return nil, err
	}
	binary.BigEndian.PutUint32(buf[start:], checksum(buf[start+checksumBytes:]))
	return buf, nil
}

func unseal(data []byte, m proto.Message) error {
	if len(data) < sealBytes || binary.BigEndian.Uint32(data) != checksum(data[checksumBytes:]) {
		return fmt.Errorf("%w: its checksum does not match", errDamaged)
	}
	if format := data[checksumBytes]; format > Format {
		return fmt.Errorf("has format %d, and so %w", format, ErrNewer)
	}
	if err := proto.Unmarshal(data[sealBytes:], m); err != nil {
		return fmt.Errorf("%w: %w", errDamaged, err)
	}
	return nil
}

// EncodeEntry returns the bytes of a log entry. Each of its commands must have passed [Check].
func EncodeEntry(entry *pb.Entry) ([]byte, error) { return seal(nil, entry) }

func decodeEntry(data []byte) (*pb.Entry, error) {
	entry := new(pb.Entry)
	if err := unseal(data, entry); err != nil {
		return nil, err
	}
	for _, cmd := range entry.Commands {
		if Check(cmd) != nil {
			return nil, fmt.Errorf("holds an unknown command, and so %w", ErrNewer)
		}
	}
	return entry, nil
}

// Check returns an error for a command that this version does not know. In the
// log such a command stops every node that meets it, so it must never get there.
func Check(cmd *pb.Command) error {
	known := cmd.GetOp() != nil
	if own := cmd.GetOwnership(); own != nil {
		known = own.Op != nil
	}
	if !known {
		return api.ErrInvalid.Errorf("the leader does not know this command; finish upgrading the cluster first")
	}
	return nil
}
