package main

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"strings"

	"github.com/tenure/tenure/internal/textfile"
)

// readToken returns the first line that is neither blank nor a comment, so a node's --admin-token-file will do.
func readToken(path string) (string, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(content)) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			return line, nil
		}
	}
	return "", fmt.Errorf("%s holds no token", path)
}

// trusting returns settings that accept only certificates signed by the authorities in a file.
func trusting(path string) (*tls.Config, error) {
	content, err := textfile.Read(path)
	if err != nil {
		return nil, err
	}
	authorities := x509.NewCertPool()
	if !authorities.AppendCertsFromPEM(content) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return &tls.Config{RootCAs: authorities}, nil
}
