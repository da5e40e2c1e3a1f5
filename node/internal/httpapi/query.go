package httpapi

import (
	"cmp"
	"iter"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
)

const (
	defaultPage = 1000
	maxPage     = 10_000
	// A page also ends once it holds this many bytes.
	maxPageBytes = 8 << 20
)

// parseQuery refuses what the route does not take: a misspelt parameter must not widen a request.
func (c *call) parseQuery(known []string) (err error) {
	if c.r.URL.RawQuery == "" {
		return nil
	}
	if c.query, err = url.ParseQuery(c.r.URL.RawQuery); err != nil {
		return api.ErrInvalid.Errorf("the query is not percent-encoded: %v", err)
	}
	for name, values := range c.query {
		if !slices.Contains(known, name) {
			return api.ErrInvalid.Errorf("unknown parameter %.100q; this route takes %s (in a key, write ? as %%3F)",
				name, cmp.Or(strings.Join(known, ", "), "none"))
		}
		if len(values) > 1 {
			return api.ErrInvalid.Errorf("the parameter %s is given %d times; give it once", name, len(values))
		}
		if err := checkUTF8("the parameter "+name, values[0]); err != nil {
			return err
		}
	}
	return nil
}

func checkUTF8(what, s string) error {
	if !utf8.ValidString(s) {
		return api.ErrInvalid.Errorf("%s is not valid UTF-8", what)
	}
	return nil
}

// key returns the key that the path or the query names.
func (c *call) key() (string, error) {
	if c.path.key != nil {
		return api.ParseKey(*c.path.key)
	}
	if c.query.Get("key") == "" {
		return "", api.ErrInvalid.Errorf("name a key, in the path or with ?key=")
	}
	return api.ParseKey(c.query.Get("key"))
}

func (c *call) prefix() (string, error) { return api.ParseKey(c.query.Get("prefix")) }

// afterKey returns the key after which a page begins, or "".
func (c *call) afterKey() (string, error) {
	if c.query.Get("after") == "" {
		return "", nil
	}
	return api.ParseKey(c.query.Get("after"))
}

// lease returns the lease that the query names. An empty one is refused, since
// an unset shell variable would otherwise turn a holder's request into an outsider's.
func (c *call) lease() (string, error) {
	if c.query.Has("lease") && c.query.Get("lease") == "" {
		return "", api.ErrInvalid.Errorf("lease is empty; give the lease's id, or leave the parameter out")
	}
	return c.query.Get("lease"), nil
}

// number returns nil for a parameter that is absent.
func (c *call) number(name string) (*uint64, error) {
	if !c.query.Has(name) {
		return nil, nil
	}
	n, err := strconv.ParseUint(c.query.Get(name), 10, 64)
	if err != nil {
		return nil, api.ErrInvalid.Errorf("%s is %.100q; it must be a whole number, 0 or more", name, c.query.Get(name))
	}
	return &n, nil
}

func (c *call) flag(name string, absent bool) (bool, error) {
	if !c.query.Has(name) {
		return absent, nil
	}
	set, err := strconv.ParseBool(c.query.Get(name))
	if err != nil {
		return false, api.ErrInvalid.Errorf("%s is %.100q; it must be true or false", name, c.query.Get(name))
	}
	return set, nil
}

// limit returns how many entries a page may hold. More than maxPage is not an error: the reply says "more".
func (c *call) limit() (int, error) {
	limit, err := c.number("limit")
	if limit == nil || *limit == 0 {
		return defaultPage, err
	}
	return int(min(*limit, maxPage)), nil
}

// page collects the start of a sequence, and says whether more follows. It never returns nil.
func page[T any](all iter.Seq[T], limit int, size func(T) int) (first []T, more bool) {
	first = []T{}
	bytes := 0
	for v := range all {
		if len(first) == limit || bytes >= maxPageBytes {
			return first, true
		}
		first = append(first, v)
		bytes += size(v)
	}
	return first, false
}
