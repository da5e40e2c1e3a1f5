package peernet

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"math/big"
	"net"
	"slices"
	"sync/atomic"
)

// Keys is what the nodes of a cluster know each other by. All of them derive
// the same Ed25519 keys from the cluster secret, so there is no authority, name
// or expiry to check: a peer is whoever proves, in TLS 1.3, that it has such a key.
type Keys struct{ current atomic.Pointer[keySet] }

type keySet struct {
	own      tls.Certificate
	accepted []ed25519.PublicKey
}

// Set replaces the keys with those of the seeds. This node proves itself with the
// first, and accepts any. Call it before use, and [Network.Recheck] after a change.
func (k *Keys) Set(seeds [][ed25519.SeedSize]byte) error {
	set := new(keySet)
	for _, seed := range seeds {
		set.accepted = append(set.accepted, ed25519.NewKeyFromSeed(seed[:]).Public().(ed25519.PublicKey))
	}
	own, template := ed25519.NewKeyFromSeed(seeds[0][:]), &x509.Certificate{SerialNumber: big.NewInt(1)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, own.Public(), own)
	if err != nil {
		return fmt.Errorf("make the certificate for connections between nodes: %w", err)
	}
	set.own = tls.Certificate{Certificate: [][]byte{certificate}, PrivateKey: own}
	k.current.Store(set)
	return nil
}

func (k *Keys) accepts(key ed25519.PublicKey) bool {
	return slices.ContainsFunc(k.current.Load().accepted, func(accepted ed25519.PublicKey) bool { return accepted.Equal(key) })
}

// ErrSecret is wrapped by an error of Dial if the two nodes do not share a secret.
var ErrSecret = errors.New("the cluster secrets do not match; give every node the same --secret-file")

// secure runs one side of the TLS handshake on c.
func (n *Network) secure(c *conn, side func(net.Conn, *tls.Config) *tls.Conn) (net.Conn, error) {
	keys := n.cfg.Keys
	secured := side(c, &tls.Config{
		MinVersion:   tls.VersionTLS13,
		Certificates: []tls.Certificate{keys.current.Load().own},
		ClientAuth:   tls.RequireAnyClientCert,
		// This turns off the search for an authority. The proof of the key is still checked, and the key below.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			key, _ := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey)
			c.peerKey.Store(&key) // first, so that no Recheck is missed
			if !keys.accepts(key) {
				return ErrSecret
			}
			return nil
		},
		SessionTicketsDisabled:      true,
		DynamicRecordSizingDisabled: true,
	})
	return secureConn{secured, c}, secured.Handshake()
}

// A secureConn closes without TLS's farewell, which would wait for a peer that has stopped reading.
type secureConn struct {
	*tls.Conn
	raw net.Conn
}

func (c secureConn) Close() error { return c.raw.Close() }

// explainAlert names the one reason for which a node ends a TLS handshake with an alert.
func explainAlert(err error) error {
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" {
		return ErrSecret
	}
	return err
}

// Recheck closes the connections of peers whose keys are no longer accepted.
func (n *Network) Recheck() {
	n.closeIf(func(c *conn) bool {
		key := c.peerKey.Load()
		return key != nil && !n.cfg.Keys.accepts(*key)
	})
}
