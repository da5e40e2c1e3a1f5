package gossip

import (
	"bytes"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/memberlist"
)

// Key is an AES-256 key for gossip's messages.
type Key = [32]byte

// newKeyring returns nil for no keys, which turns encryption off.
func newKeyring(keys []Key) (*memberlist.Keyring, error) {
	if len(keys) == 0 {
		return nil, nil
	}
	ring := new(memberlist.Keyring)
	return ring, install(ring, keys)
}

// SetKeys replaces [Config.Keys]. It cannot turn encryption on or off.
func (g *Gossip) SetKeys(keys []Key) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.keyring == nil || len(keys) == 0 {
		return errors.New("gossip's encryption can be turned on or off only by a restart")
	}
	return install(g.keyring, keys)
}

func install(ring *memberlist.Keyring, keys []Key) error {
	var errs []error
	wanted := map[Key]bool{}
	for _, key := range slices.Backward(keys) {
		wanted[key] = true
		errs = append(errs, ring.AddKey(bytes.Clone(key[:])), ring.UseKey(bytes.Clone(key[:])))
	}
	// RemoveKey shifts the keys under the eyes of those who decrypt, unless it
	// takes the last. UseKey has moved each wanted one to the front.
	for _, key := range slices.Backward(ring.GetKeys()[len(wanted):]) {
		errs = append(errs, ring.RemoveKey(key))
	}
	return errors.Join(errs...)
}

// isKeyMismatch reports whether a node answered a join, but with another key or
// with none. Memberlist has no types for these errors.
func isKeyMismatch(err error) bool {
	return err != nil && slices.ContainsFunc([]string{
		"no installed keys could decrypt the message",
		"remote state is encrypted and encryption is not configured",
		"encryption is configured but remote state is not encrypted",
	}, func(text string) bool { return strings.Contains(err.Error(), text) })
}

// Mismatched returns the addresses that, when last tried, did not share a key with this node.
func (g *Gossip) Mismatched() []string { return g.joiner.mismatched() }
