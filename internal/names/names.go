// Package names says what members, workers and entities may be called. The
// ownership rules refuse by it, so replicas must agree on it.
//
// It imports only api.
package names

import (
	"cmp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
)

const (
	maxNameBytes  = 253 // any host name fits
	maxTypeBytes  = 256
	maxIDBytes    = 1024
	maxLeaseBytes = 128
)

// Check returns an [*api.Error] unless a member or a worker can have this name.
func Check(name string) error {
	alphanumeric := func(r rune) bool { return r < utf8.RuneSelf && (unicode.IsLetter(r) || unicode.IsDigit(r)) }
	forbidden := func(r rune) bool { return !alphanumeric(r) && !strings.ContainsRune("._-:@", r) }
	if err := CheckText("name", name, maxNameBytes); err != nil {
		return err
	}
	if !alphanumeric(rune(name[0])) || strings.ContainsFunc(name, forbidden) {
		return api.ErrInvalid.Errorf("the name %q must start with an ASCII letter or digit, and hold only those and . _ - : @", name)
	}
	return nil
}

// CheckType returns an [*api.Error] unless entities can have this type.
func CheckType(typ string) error {
	if err := CheckText("entity type", typ, maxTypeBytes); err != nil {
		return err
	}
	if strings.Contains(typ, "/") {
		return api.ErrInvalid.Errorf("the entity type %q holds a slash; only the id may", typ)
	}
	return nil
}

// CheckEntity returns an [*api.Error] unless an entity can have this type and id.
func CheckEntity(id api.EntityID) error {
	return cmp.Or(CheckType(id.Type), CheckText("entity id", id.ID, maxIDBytes))
}

// CheckLease returns an [*api.Error] unless a lease can have this id. The error does not quote it, as it is a secret.
func CheckLease(id string) error {
	if CheckText("lease", id, maxLeaseBytes) != nil {
		return api.ErrInvalid.Errorf("the lease is missing or malformed; give the id with which it was opened")
	}
	return nil
}

// CheckText returns an [*api.Error] unless the text is printable, not empty, and within the limit.
func CheckText(what, text string, limit int) error {
	switch {
	case text == "":
		return api.ErrInvalid.Errorf("the %s is empty; give one", what)
	case len(text) > limit:
		return api.ErrInvalid.Errorf("the %s %.20q… is %d bytes long; shorten it to %d", what, text, len(text), limit)
	case !utf8.ValidString(text):
		return api.ErrInvalid.Errorf("the %s %q is not valid UTF-8", what, text)
	case strings.ContainsFunc(text, unicode.IsControl):
		return api.ErrInvalid.Errorf("the %s %q holds a control character; remove it", what, text)
	}
	return nil
}
