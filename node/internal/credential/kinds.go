package credential

import (
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"
)

const minAdminTokenBytes = 16

// AdminTokens is the SHA-256 digests of the admin tokens.
type AdminTokens [][sha256.Size]byte

// LoadAdminTokens reads a file with one token a line. Several let clients move from one to the next.
func LoadAdminTokens(flag, path string) (*File[AdminTokens], error) {
	return load(flag, func(contents [][]byte) (digests AdminTokens, _ error) {
		tokens, err := lines(path, contents[0])
		for _, token := range tokens {
			if len(token) < minAdminTokenBytes || strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }) {
				return nil, fmt.Errorf("a token in %s is not %d or more ASCII characters without spaces; make one with \"tenure keygen\"", path, minAdminTokenBytes)
			}
			digests = append(digests, sha256.Sum256([]byte(token)))
		}
		return digests, err
	}, path)
}

// LoadCertificate reads a certificate, with any intermediates after it, and its key.
func LoadCertificate(certPath, keyPath string) (*File[*tls.Certificate], error) {
	if certPath == "" || keyPath == "" {
		return nil, errors.New("--tls-cert and --tls-key go together; give both")
	}
	return load("--tls-cert and --tls-key", func(contents [][]byte) (*tls.Certificate, error) {
		certificate, err := tls.X509KeyPair(contents[0], contents[1])
		if err != nil {
			return nil, fmt.Errorf("%s and %s are not a certificate and its key, in PEM: %w", certPath, keyPath, err)
		}
		return &certificate, nil
	}, certPath, keyPath)
}

// lines returns the lines that are neither blank nor comments. There must be one.
func lines(path string, content []byte) (kept []string, _ error) {
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			kept = append(kept, line)
		}
	}
	if kept == nil {
		return nil, fmt.Errorf("%s is empty; fill it with \"tenure keygen\"", path)
	}
	return kept, nil
}
