package mirror

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/kafka"
)

// selection is the keys that a mirror takes from the store, and the names under which it shows them.
type selection struct {
	// prefixes is in order, and none lies within another.
	prefixes []string
	// as replaces the only prefix, unless it is "".
	as string
}

func newSelection(config Config) (s selection, err error) {
	given := slices.Clone(config.Prefixes)
	if config.Prefix != "" || len(given) == 0 {
		given = append(given, config.Prefix)
	}
	for i := range given {
		if given[i], err = api.ParseKey(given[i]); err != nil {
			return s, err
		}
	}
	slices.Sort(given)
	for _, prefix := range given {
		if !s.has(prefix) {
			s.prefixes = append(s.prefixes, prefix)
		}
	}
	if config.As == "" {
		return s, nil
	}
	switch s.as, err = api.ParseKey(config.As); {
	case err != nil:
		return s, err
	case len(s.prefixes) > 1:
		return s, errors.New("only one prefix can be shown under another name, since the keys of two could collide")
	case strings.HasSuffix(s.as, "/") != strings.HasSuffix(s.prefixes[0], "/"):
		return s, fmt.Errorf("to show %s as %s, end both with a slash, or neither", s.prefixes[0], s.as)
	}
	return s, nil
}

func (s selection) String() string { return strings.Join(s.prefixes, " ") }

// has takes a key by its name in the store.
func (s selection) has(key string) bool {
	return slices.ContainsFunc(s.prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

// shown returns the name in a view of a key in the store.
func (s selection) shown(key string) string {
	if s.as == "" {
		return key
	}
	return s.as + strings.TrimPrefix(key, s.prefixes[0])
}

// stored is the inverse of shown.
func (s selection) stored(key string) string {
	if s.as == "" {
		return key
	}
	return s.prefixes[0] + strings.TrimPrefix(key, s.as)
}

// carrying returns the routes that publish some selected key. It may repeat one.
func (s selection) carrying(routes api.Routes) (found api.Routes) {
	for _, prefix := range s.prefixes {
		found = append(found, kafka.Carrying(routes, prefix)...)
	}
	return found
}
