package node

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/gossip"
	"github.com/tenure/tenure/node/internal/credential"
	"github.com/tenure/tenure/node/internal/peernet"
)

// credentials is what the configuration's files hold. Each is nil if its file was not named.
type credentials struct {
	secret      *credential.File[credential.ClusterKeys]
	peerKeys    *peernet.Keys // those of secret
	admin       *credential.File[credential.AdminTokens]
	certificate *credential.File[*tls.Certificate]
}

func loadCredentials(config Config) (c credentials, err error) {
	if config.SecretFile != "" {
		if c.secret, err = credential.LoadClusterKeys(config.SecretFile); err != nil {
			return c, err
		}
		c.peerKeys = new(peernet.Keys)
		if err := c.peerKeys.Set(c.secret.Value().TLS); err != nil {
			return c, err
		}
	}
	if config.AdminTokenFile != "" {
		if c.admin, err = credential.LoadAdminTokens("--admin-token-file", config.AdminTokenFile); err != nil {
			return c, err
		}
	}
	if config.TLSCert != "" || config.TLSKey != "" {
		c.certificate, err = credential.LoadCertificate(config.TLSCert, config.TLSKey)
	}
	return c, err
}

func (c credentials) gossipKeys() []gossip.Key {
	if c.secret == nil {
		return nil
	}
	return c.secret.Value().Gossip
}

func (c credentials) isAdmin(digest fsm.TokenDigest) bool {
	return slices.Contains(c.admin.Value(), [sha256.Size]byte(digest))
}

func (c credentials) apiTLS(protocols []string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: protocols,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return c.certificate.Value(), nil },
	}
}

// followCredentials puts changes to the files to use, for as long as the node runs.
func (n *Node) followCredentials() {
	n.loops.Go(func() { n.credentials.secret.Follow(n.running, n.config.Logger, n.useKeys) })
	n.loops.Go(func() { n.credentials.admin.Follow(n.running, n.config.Logger, nil) })
	n.loops.Go(func() { n.credentials.certificate.Follow(n.running, n.config.Logger, nil) })
}

func (n *Node) useKeys(keys credential.ClusterKeys) {
	if err := errors.Join(n.gossip.SetKeys(keys.Gossip), n.credentials.peerKeys.Set(keys.TLS)); err != nil {
		n.config.Logger.Error("the new --secret-file is not wholly in use; restart the node", "error", err)
	}
	if n.consensus.isStarted() {
		n.consensus.replica.RecheckPeers()
	}
}

// securityProblems lists, for the status, where the node is less safe than it seems, or about to fail.
func (n *Node) securityProblems(view *fsm.View) (problems []string) {
	c := n.credentials
	for _, err := range []error{c.secret.Err(), c.admin.Err(), c.certificate.Err()} {
		if err != nil {
			problems = append(problems, fmt.Sprintf("%v; its last sound content stays in use until the node restarts", err))
		}
	}
	if addrs := n.gossip.Mismatched(); addrs != nil {
		problems = append(problems, fmt.Sprintf("the nodes at %s do not share this one's cluster secret; give every node the same --secret-file", strings.Join(addrs, ", ")))
	}
	if c.certificate != nil {
		if leaf := c.certificate.Value().Leaf; leaf != nil && time.Now().After(leaf.NotAfter) {
			problems = append(problems, fmt.Sprintf("the certificate in --tls-cert expired at %s; replace it", leaf.NotAfter.Format(time.RFC3339)))
		}
	}
	if c.admin == nil {
		for range view.Tokens() {
			return append(problems, "the cluster has API tokens, but this node has no --admin-token-file, so it asks for none")
		}
	}
	return problems
}
