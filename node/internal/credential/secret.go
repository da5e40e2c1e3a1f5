package credential

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
)

const (
	minSecretBytes = 32
	// Gossip tries every key on a message, so there are few.
	maxSecrets = 4
)

// ClusterKeys is the keys that the cluster secrets yield, one of each kind for each
// secret. A node uses the first, and accepts any.
type ClusterKeys struct{ Gossip, TLS [][32]byte }

// LoadClusterKeys reads a file with one secret a line, in base64.
func LoadClusterKeys(path string) (*File[ClusterKeys], error) {
	return load("--secret-file", func(contents [][]byte) (keys ClusterKeys, _ error) {
		secrets, err := lines(path, contents[0])
		for _, encoded := range secrets {
			secret, err := base64.StdEncoding.DecodeString(encoded)
			if err != nil || len(secret) < minSecretBytes {
				return keys, fmt.Errorf("a cluster secret in %s is not %d or more bytes in base64; make one with \"tenure keygen\"", path, minSecretBytes)
			}
			derived, err := hkdf.Key(sha256.New, secret, nil, "tenure 1: gossip key, TLS seed", 64)
			if err != nil {
				return keys, err
			}
			keys.Gossip, keys.TLS = append(keys.Gossip, [32]byte(derived[:32])), append(keys.TLS, [32]byte(derived[32:]))
		}
		if len(secrets) > maxSecrets {
			return keys, fmt.Errorf("%s holds %d cluster secrets; the limit is %d, so remove those that no node uses", path, len(secrets), maxSecrets)
		}
		return keys, err
	}, path)
}
