// Package textfile reads text that a person has saved: UTF-8 or, as Windows may
// write it, UTF-8 or UTF-16 behind a byte-order mark. It imports nothing of ours.
package textfile

import (
	"fmt"
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxBytes is room for a bundle of every public certificate authority.
const maxBytes = 1 << 20

// Decode returns the text as UTF-8 without a mark. What has no mark passes unchanged.
func Decode(r io.Reader) io.Reader { return transform.NewReader(r, unicode.BOMOverride(transform.Nop)) }

// Read returns the decoded text of a small file, such as a secret or a certificate.
func Read(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(Decode(file), maxBytes+1))
	if len(text) > maxBytes {
		return nil, fmt.Errorf("%s is longer than %d bytes; check that it is the right file", path, maxBytes)
	}
	return text, err
}
