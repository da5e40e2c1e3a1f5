package httpapi

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node/internal/service"
)

// parseQuery refuses what the route does not take: a misspelt parameter must not widen a request.
func (c *call) parseQuery(known []string) {
	if c.r.URL.RawQuery == "" {
		return
	}
	var err error
	c.query, err = url.ParseQuery(c.r.URL.RawQuery)
	c.require(err == nil, "the query is not percent-encoded: %v", err)
	for name, values := range c.query {
		if !slices.Contains(known, name) {
			c.fail(api.ErrInvalid.Errorf("unknown parameter %.100q; this route takes %s (in a key, write ? as %%3F)", name, cmp.Or(strings.Join(known, ", "), "none")))
			return
		}
		c.require(len(values) == 1, "the parameter %s is given %d times; give it once", name, len(values))
		c.require(utf8.ValidString(values[0]), "the parameter %s is not valid UTF-8", name)
	}
}

// parsed takes what a parser returns.
func (c *call) parsed(s string, err error) string {
	c.fail(err)
	return s
}

// key returns the key that the path or the query names.
func (c *call) key() string {
	if c.path.key != nil {
		return c.parsed(api.ParseKey(*c.path.key))
	}
	c.require(c.query.Get("key") != "", "name a key, in the path or with ?key=")
	return c.optionalKey("key")
}

// optionalKey returns "" for a parameter that is absent or empty.
func (c *call) optionalKey(name string) string {
	if c.query.Get(name) == "" {
		return ""
	}
	return c.parsed(api.ParseKey(c.query.Get(name)))
}

func (c *call) prefix() string { return cmp.Or(c.optionalKey("prefix"), "/") }

// lease returns the lease that the query names. An empty one is refused, since
// an unset shell variable would otherwise turn a holder's request into an outsider's.
func (c *call) lease() string {
	c.require(!c.query.Has("lease") || c.query.Get("lease") != "", "lease is empty; give the lease's id, or leave the parameter out")
	return c.query.Get("lease")
}

// number returns nil for a parameter that is absent.
func (c *call) number(name string) *uint64 {
	if !c.query.Has(name) {
		return nil
	}
	n, err := strconv.ParseUint(c.query.Get(name), 10, 64)
	c.require(err == nil, "%s is %.100q; it must be a whole number, 0 or more", name, c.query.Get(name))
	return &n
}

// limit returns how many entries the caller wants in a page, or 0.
func (c *call) limit() uint64 { return *cmp.Or(c.number("limit"), new(uint64)) }

func (c *call) flag(name string, absent bool) bool {
	if !c.query.Has(name) {
		return absent
	}
	set, err := strconv.ParseBool(c.query.Get(name))
	c.require(err == nil, "%s is %.100q; it must be true or false", name, c.query.Get(name))
	return set
}

func (c *call) consistency() service.Consistency {
	asked := c.query.Get("consistency")
	c.require(asked == "" || asked == "linearizable" || asked == "stale", `consistency is %.100q; it must be "linearizable" or "stale"`, asked)
	if asked == "stale" {
		return service.Stale
	}
	return service.Linearizable
}
