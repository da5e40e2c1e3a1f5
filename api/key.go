package api

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

// The limits on what is written.
const (
	MaxKeyBytes   = 1024
	MaxValueBytes = 512 << 10
	// MaxRecordBytes bounds a change as it is encoded for Kafka, with its key.
	// It leaves room below a broker's default message.max.bytes.
	MaxRecordBytes = 1_000_000
	// MaxLargeTxnOps bounds a transaction's operations, and separately its
	// conditions, and MaxLargeTxnBytes its JSON body.
	MaxLargeTxnOps   = MaxRevisionEvents
	MaxLargeTxnBytes = 32 << 20
	// MaxTxnOps and MaxTxnBytes are those limits while a cluster keeps to format 1,
	// and a good size for the steps of a bulk load. MaxTxnBytes always bounds the values that a transaction reads.
	MaxTxnOps   = 1000
	MaxTxnBytes = 8 << 20
	// MaxRevisionEvents bounds the events of one revision.
	MaxRevisionEvents = 100_000
)

// Spelling says how the etcd API shows a key. There "a" and "/a" differ, so a key
// that is created through it keeps its spelling until it is deleted. Any other
// key has the empty spelling, and answers to both.
type Spelling string

// The spellings of a key that was created through the etcd API.
const (
	SpellingSlash Spelling = "slash"
	SpellingBare  Spelling = "bare"
)

// KeyInfo is what a key keeps from one write to the next, until it is deleted.
type KeyInfo struct {
	// CreateRevision is the revision that created the key, and Version counts its
	// writes from 1. Both are 0 for a value that was written in format 1: take its
	// own revision, and 1.
	CreateRevision uint64   `json:"create_revision,omitempty"`
	Version        uint64   `json:"version,omitempty"`
	Spelling       Spelling `json:"spelling,omitempty"`
}

// ParseKey returns the key or prefix that s names: s itself, with a leading
// slash added if it has none. Nothing else is cleaned.
func ParseKey(s string) (string, error) {
	if !strings.HasPrefix(s, "/") {
		s = "/" + s
	}
	switch {
	case len(s) > MaxKeyBytes:
		return "", ErrTooLarge.Errorf("the key %.40q… is %d bytes long; shorten it to %d", s, len(s), MaxKeyBytes)
	case printableASCII(s):
	case !utf8.ValidString(s):
		return "", ErrInvalid.Errorf("the key %q is not valid UTF-8", s)
	case strings.ContainsFunc(s, unicode.IsControl):
		return "", ErrInvalid.Errorf("the key %q holds a control character; remove it", s)
	}
	return s, nil
}

// ParseFolder is ParseKey for a prefix that deletes, routes or grants access.
// Such a prefix must end in a slash, so that /app/ cannot reach /apple.
func ParseFolder(s string) (string, error) {
	prefix, err := ParseKey(s)
	if err == nil && !strings.HasSuffix(s, "/") {
		return "", ErrInvalid.Errorf("the prefix %q must end in a slash, as in %q", s, strings.TrimSuffix(prefix, "/")+"/")
	}
	return prefix, err
}

// CheckValue returns ErrTooLarge if the value cannot be stored under the key.
func CheckValue(key string, value []byte) error {
	if len(value) > MaxValueBytes {
		return ErrTooLarge.Errorf("the value of %q is %d bytes long; the limit is %d", key, len(value), MaxValueBytes)
	}
	// A record's other fields, with a key and a topic name at their longest.
	const envelope = 8 << 10
	// JSON at most doubles a value, so only a long one needs to be encoded.
	if 2*len(value)+envelope <= MaxRecordBytes {
		return nil
	}
	encoded, err := marshal(encodeValue(value))
	if err != nil {
		return err
	}
	if size := len(encoded) + envelope; size > MaxRecordBytes {
		return ErrTooLarge.Errorf("the value of %q needs so much escaping that its Kafka record would be %d bytes long; the limit is %d, so shorten it",
			key, size, MaxRecordBytes)
	}
	return nil
}
