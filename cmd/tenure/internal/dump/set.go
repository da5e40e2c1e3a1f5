package dump

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tenure/tenure/api"
)

// place is where a key is written. A part that does not apply is zero.
type place struct {
	file           string
	document, line int
}

func (p place) String() string {
	var parts []string
	if p.file != "" {
		parts = append(parts, p.file)
	}
	if p.document != 0 {
		parts = append(parts, fmt.Sprint("document ", p.document))
	}
	if p.line != 0 {
		parts = append(parts, fmt.Sprint("line ", p.line))
	}
	return strings.Join(parts, ", ")
}

// origin is a key as its file has it.
type origin struct {
	place
	name string
}

// itemSet gathers the items of one or more files. It sets aside those that the
// store would refuse, and those that collide, so that all can be listed at once.
type itemSet struct {
	// under, if set, ends in a slash and goes before every key.
	under string
	// bounded holds the set to MaxKeys and MaxBytes.
	bounded bool
	// reading is the file and the document from which items are being added.
	reading place

	items   []api.Item
	origins map[string]origin
	faults  []error
	bytes   int
}

// add takes a key under the name that its file gives it. An error ends the reading.
func (s *itemSet) add(line int, name string, value []byte) error {
	return s.addSpelled(line, name, value, "")
}

// addSpelled is add for a key that was created through etcd's API.
func (s *itemSet) addSpelled(line int, name string, value []byte, spelling api.Spelling) error {
	key := name
	if s.under != "" {
		key, spelling = s.under+strings.TrimPrefix(name, "/"), "" // No client of etcd knows it by this name.
	}
	if s.bytes += len(key) + len(value); s.bounded && (s.bytes > MaxBytes || s.count() >= MaxKeys) {
		return errExpansion()
	}
	here := origin{place{s.reading.file, s.reading.document, line}, name}
	key, err := s.check(here, key, value)
	if err != nil {
		s.faults = append(s.faults, fmt.Errorf("%v: %w", here.place, err))
		return nil
	}
	if s.origins == nil {
		s.origins = map[string]origin{}
	}
	s.origins[key] = here
	s.items = append(s.items, api.Item{Key: key, Value: value, KeyInfo: api.KeyInfo{Spelling: spelling}})
	return nil
}

func (s *itemSet) check(here origin, key string, value []byte) (string, error) {
	if here.name == "" {
		return "", errors.New("the key is missing or empty")
	}
	key, err := api.ParseKey(key)
	if err != nil {
		return "", err
	}
	if first, taken := s.origins[key]; taken {
		return "", collision(key, first, here)
	}
	return key, api.CheckValue(key, value)
}

func collision(key string, first, second origin) error {
	cure := "keep one of the two"
	if first.file == second.file && first.line != second.line {
		first.file = ""
		if first.document != second.document {
			cure += ", or pick a document with --document"
		}
	}
	if first.name != second.name {
		return fmt.Errorf("%q, and %q from %v, are both the key %q; %s", second.name, first.name, first.place, key, cure)
	}
	return fmt.Errorf("the key %q is repeated from %v; %s", key, first.place, cure)
}

// count returns how many keys have been added, refused or not.
func (s *itemSet) count() int { return len(s.items) + len(s.faults) }

// all returns the items, or else every fault.
func (s *itemSet) all() ([]api.Item, error) {
	switch len(s.faults) {
	case 0:
		return s.items, nil
	case 1:
		return nil, s.faults[0]
	}
	return nil, fmt.Errorf("%d keys are refused:\n%w", len(s.faults), errors.Join(s.faults...))
}

func errExpansion() error {
	return api.ErrTooLarge.Errorf("with every alias and path spelled out, the input is over %d MiB or %d keys; split it", MaxBytes>>20, MaxKeys)
}
