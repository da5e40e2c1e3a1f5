package gossip

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/hashicorp/memberlist"
)

// Meta is what a node says of itself. ID, Cluster and Proposal are 32
// lower-case hex digits, and the last two may be empty.
type Meta struct {
	Name string
	ID   string
	// Cluster is empty while the node has no state.
	Cluster  string
	RaftAddr string
	// Expect is the number of nodes with which it would found a cluster.
	Expect int
	// Proposal identifies the founders that it has agreed to.
	Proposal string
	// Format is the newest format of log entries that it reads, or 0 if it does not say.
	Format uint8
	// EtcdURL is that of its etcd API, or "" if it has none.
	EtcdURL string
}

const (
	// metaVersion changes only with a layout that older nodes would misread.
	// New fields go at the end, where decodeNodeMeta ignores them.
	metaVersion = 1
	idBytes     = 16
	maxReplaced = 4
	flagLeaving = 1
)

// An incarnation tells one process of a node from the others. It is random.
type incarnation uint64

func newIncarnation() incarnation { return incarnation(rand.Uint64()) }

// nodeMeta is the metadata that one process gossips.
type nodeMeta struct {
	Meta
	// leaving says that the node is going for good.
	leaving     bool
	incarnation incarnation
	// replaces lists the latest few processes of this node that are known to
	// have come before this one.
	replaces []incarnation
	// dnsAddr is the advertised address if it has a DNS name, which memberlist
	// cannot carry.
	dnsAddr string
}

func (c nodeMeta) nodeName() string { return fmt.Sprintf("%s-%016x", c.ID, uint64(c.incarnation)) }

func (c *nodeMeta) replace(old incarnation) {
	if !slices.Contains(c.replaces, old) {
		kept := c.replaces[max(0, len(c.replaces)+1-maxReplaced):]
		c.replaces = append(slices.Clone(kept), old)
	}
}

// foreignTo reports whether both nodes have a cluster, and not the same one.
func (c nodeMeta) foreignTo(other nodeMeta) bool {
	return c.Cluster != "" && other.Cluster != "" && c.Cluster != other.Cluster
}

// check reports whether the metadata can be encoded, and would still fit with
// every field of fixed size filled in. Memberlist panics on one that does not.
func (c nodeMeta) check() error {
	if !isID(c.ID) {
		return fmt.Errorf("the node id %q is not 32 lower-case hex digits", c.ID)
	}
	for _, id := range []string{c.Cluster, c.Proposal} {
		if id != "" && !isID(id) {
			return fmt.Errorf("the cluster id or proposal %q is not 32 lower-case hex digits", id)
		}
	}
	if c.Expect < 0 || c.Expect > math.MaxUint8 {
		return fmt.Errorf("cannot expect %d founders: choose from 0 to %d", c.Expect, math.MaxUint8)
	}
	c.Cluster, c.Proposal, c.replaces = c.ID, c.ID, make([]incarnation, maxReplaced)
	if over := len(c.encode()) - memberlist.MetaMaxSize; over > 0 {
		return fmt.Errorf("the node's name and advertised addresses are %d bytes too long for gossip's limit of %d: shorten them",
			over, memberlist.MetaMaxSize)
	}
	return nil
}

func isID(s string) bool {
	raw, err := hex.DecodeString(s)
	return err == nil && len(raw) == idBytes && hex.EncodeToString(raw) == s
}

// encode lays out metadata that has passed check: the version, flags and Expect
// in a byte each, the incarnation, then fields that start with their length,
// then Format in a byte, then EtcdURL as the other fields.
func (c nodeMeta) encode() []byte {
	var flags byte
	if c.leaving {
		flags |= flagLeaving
	}
	var replaces []byte
	for _, old := range c.replaces {
		replaces = binary.BigEndian.AppendUint64(replaces, uint64(old))
	}
	raw := func(id string) []byte {
		b, _ := hex.DecodeString(id)
		return b
	}
	b := binary.BigEndian.AppendUint64([]byte{metaVersion, flags, byte(c.Expect)}, uint64(c.incarnation))
	for _, field := range [][]byte{
		raw(c.ID), raw(c.Cluster), raw(c.Proposal), replaces, []byte(c.Name), []byte(c.RaftAddr), []byte(c.dnsAddr),
	} {
		b = append(binary.AppendUvarint(b, uint64(len(field))), field...)
	}
	return append(binary.AppendUvarint(append(b, c.Format), uint64(len(c.EtcdURL))), c.EtcdURL...)
}

var errMalformedMeta = errors.New("its metadata is malformed")

func decodeNodeMeta(b []byte) (nodeMeta, error) {
	const headerBytes = 3 + 8
	if len(b) < headerBytes {
		return nodeMeta{}, errMalformedMeta
	}
	if b[0] != metaVersion {
		return nodeMeta{}, fmt.Errorf("its metadata has version %d, and this release reads version %d", b[0], metaVersion)
	}
	var fields [7][]byte
	rest := b[headerBytes:]
	for i := range fields {
		size, n := binary.Uvarint(rest)
		if n <= 0 || size > uint64(len(rest)-n) {
			return nodeMeta{}, errMalformedMeta
		}
		fields[i], rest = rest[n:][:size], rest[n:][size:]
	}
	c := nodeMeta{
		Meta: Meta{
			ID:       hex.EncodeToString(fields[0]),
			Cluster:  hex.EncodeToString(fields[1]),
			Proposal: hex.EncodeToString(fields[2]),
			Name:     string(fields[4]),
			RaftAddr: string(fields[5]),
			Expect:   int(b[2]),
		},
		leaving:     b[1]&flagLeaving != 0,
		incarnation: incarnation(binary.BigEndian.Uint64(b[3:])),
		dnsAddr:     string(fields[6]),
	}
	if len(fields[3])%8 != 0 || len(fields[3]) > 8*maxReplaced || c.check() != nil {
		return nodeMeta{}, errMalformedMeta
	}
	if len(rest) > 0 {
		c.Format, rest = rest[0], rest[1:]
	}
	if size, n := binary.Uvarint(rest); n > 0 && size <= uint64(len(rest)-n) {
		c.EtcdURL = string(rest[n:][:size])
	}
	for old := range slices.Chunk(fields[3], 8) {
		c.replaces = append(c.replaces, incarnation(binary.BigEndian.Uint64(old)))
	}
	return c, nil
}
