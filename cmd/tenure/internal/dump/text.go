package dump

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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

func atLine(line int, err error) error { return fmt.Errorf("line %d: %w", line, err) }

// itemSet gathers a file's items, and refuses those that the store would.
type itemSet struct {
	items []api.Item
	lines map[string]int
}

func (s *itemSet) add(line int, key string, value []byte) error {
	if key == "" {
		return atLine(line, errors.New("the key is missing or empty"))
	}
	key, err := api.ParseKey(key)
	if err == nil {
		err = api.CheckValue(key, value)
	}
	if err != nil {
		return atLine(line, err)
	}
	if first, repeated := s.lines[key]; repeated {
		return atLine(line, fmt.Errorf("the key %q is repeated from line %d; keep one of the two", key, first))
	}
	if s.lines == nil {
		s.lines = map[string]int{}
	}
	s.lines[key] = line
	s.items = append(s.items, api.Item{Key: key, Value: value})
	return nil
}
