package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/textfile"
)

// readText returns a file as UTF-8 without a byte-order mark.
func readText(r io.Reader, limit int64) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(textfile.Decode(r), limit+1))
	switch {
	case err != nil:
		return nil, err
	case int64(len(text)) > limit:
		return nil, api.ErrTooLarge.Errorf("the file is longer than %d MiB; split it", limit>>20)
	case len(bytes.TrimSpace(text)) == 0:
		return nil, errors.New("the file is empty")
	}
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, atLine(number, errors.New("this is not UTF-8 text, or it is cut short; save the file as UTF-8, or as UTF-16 with a byte-order mark"))
		}
	}
	return text, nil
}

// withLineFeeds returns text in which every line ends as it does on Unix.
func withLineFeeds(text []byte) string {
	return strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
}

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }
