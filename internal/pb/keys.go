package pb

import (
	"strconv"
	"strings"

	"github.com/tenure/tenure/api"
)

// NewSpelling converts a spelling. It is false for one that does not exist.
func NewSpelling(s api.Spelling) (Spelling, bool) {
	switch s {
	case api.SpellingSlash:
		return Spelling_SLASH, true
	case api.SpellingBare:
		return Spelling_BARE, true
	}
	return Spelling_EITHER, s == ""
}

// API converts the spelling back.
func (s Spelling) API() api.Spelling {
	switch s {
	case Spelling_SLASH:
		return api.SpellingSlash
	case Spelling_BARE:
		return api.SpellingBare
	}
	return ""
}

// KeyLeaseName spells the id of a lease for keys as Op.Lease does. No worker's lease looks like it.
func KeyLeaseName(id int64) string {
	if id == 0 {
		return ""
	}
	return "#" + strconv.FormatInt(id, 10)
}

// KeyLeaseID undoes KeyLeaseName. It returns 0 for a worker's lease.
func KeyLeaseID(name string) int64 {
	digits, ok := strings.CutPrefix(name, "#")
	if !ok {
		return 0
	}
	id, _ := strconv.ParseInt(digits, 10, 64)
	return id
}

// A Span is a part of an Interval, in Tenure's own names for keys.
type Span struct {
	// From and To bound the keys. To is left out.
	From, To string
	// Bare says that the interval names these keys without their slash.
	Bare bool
	// Either says that it also holds the keys that have no spelling of their own.
	Either bool
}

// Every key in Tenure's own spelling lies between these.
const firstKey, pastKeys = "/", "0"

// Spans returns the parts of the interval in its own order: the keys without a
// slash that sort before "/", those with it, and the others without.
//
// A key without a spelling of its own is seen without its slash only by an interval
// that has an end, and holds no key with a slash. Otherwise a client that
// pages through the whole store would meet it twice.
func (i *Interval) Spans() []Span {
	from, to := max(string(i.GetFrom()), "\x00"), string(i.GetTo())
	upTo := func(limit string) string {
		if to == "" {
			return limit
		}
		return min(to, limit)
	}
	slashed := Span{From: max(from, firstKey), To: upTo(pastKeys), Either: true}
	either := to != "" && slashed.From >= slashed.To
	var spans []Span
	if end := upTo(firstKey); from < end {
		spans = append(spans, Span{From: "/" + from, To: "/" + end, Bare: true, Either: either})
	}
	if slashed.From < slashed.To {
		spans = append(spans, slashed)
	}
	if start := max(from, pastKeys); to == "" {
		spans = append(spans, Span{From: "/" + start, To: pastKeys, Bare: true})
	} else if start < to {
		spans = append(spans, Span{From: "/" + start, To: "/" + to, Bare: true, Either: either})
	}
	return spans
}

// Name returns how the span spells a key, and false if it does not hold that key.
func (s Span) Name(key string, spelling Spelling) (string, bool) {
	switch {
	case key < s.From || key >= s.To, spelling == Spelling_EITHER && !s.Either:
		return "", false
	case s.Bare:
		return key[1:], spelling != Spelling_SLASH
	}
	return key, spelling != Spelling_BARE
}
