package fsm

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

// Format is the newest format of entries and snapshots that this version reads.
// A cluster keeps to an older one, in the rules of Apply too, until every member
// has announced this and the leader has committed [RaiseFormat].
const Format = 2

// RaiseFormat returns the command that moves a cluster to [Format].
func RaiseFormat() *pb.Command {
	return &pb.Command{Op: &pb.Command_RaiseFormat{RaiseFormat: Format}}
}

func (s *state) raiseFormat(format uint32) {
	if s.format == 1 && format > 1 {
		s.budgetHistory()
	}
	s.format = max(s.format, format)
}

// Format returns the format that the cluster writes. It never falls.
func (v *View) Format() uint32 { return v.format }

// MembersBelow returns the names of the members that do not read a format.
func (v *View) MembersBelow(format uint32) (names []string) {
	for _, member := range v.table.Members() {
		if member.Status != api.Removed && member.Format < format {
			names = append(names, member.Name)
		}
	}
	return names
}

// RequireFormat returns an error, which names the members to upgrade, unless the cluster writes at least the format.
func (v *View) RequireFormat(format uint32) error {
	if v.format >= format {
		return nil
	}
	if behind := v.MembersBelow(format); len(behind) > 0 {
		return api.ErrConflict.Errorf("this needs format %d, and the cluster keeps to %d until these members are upgraded: %s",
			format, v.format, strings.Join(behind, ", "))
	}
	return api.ErrNoLeader.Errorf("this needs format %d, to which the cluster moves once all its nodes have joined; try again", format)
}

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
func seal(buf []byte, format uint32, m proto.Message) ([]byte, error) {
	start := len(buf)
	buf, err := proto.MarshalOptions{Deterministic: true}.MarshalAppend(append(buf, 0, 0, 0, 0, byte(format)), m)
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

// EncodeEntry returns the bytes of a log entry, in the format that the cluster
// writes. Each of its commands must have passed [Check].
func EncodeEntry(entry *pb.Entry, format uint32) ([]byte, error) { return seal(nil, format, entry) }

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
	known := cmd.GetOp() != nil && cmd.GetRaiseFormat() <= Format
	if own := cmd.GetOwnership(); own != nil {
		known = own.Op != nil
	}
	if !known {
		return api.ErrInvalid.Errorf("the leader does not know this command; finish upgrading the cluster first")
	}
	return nil
}
