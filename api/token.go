package api

import (
	"crypto/rand"
	"slices"
	"strings"
	"time"
)

// AllTypes is the name that, in a [Scope], stands for every entity type.
const AllTypes = "*"

// AdminName is the author of the changes made with an admin token. No other token can have it.
const AdminName = "admin"

// Scope is what an API token may do. Whatever it may write, it may read.
type Scope struct {
	// Read and Write are key prefixes. Each ends in a slash.
	Read  []string `json:"read,omitempty"`
	Write []string `json:"write,omitempty"`
	// ReadTypes and WriteTypes are entity types, or AllTypes.
	ReadTypes  []string `json:"read_types,omitempty"`
	WriteTypes []string `json:"write_types,omitempty"`
}

// Writes reports whether the scope may write a key, or every key under a prefix.
func (s Scope) Writes(key string) bool { return under(key, s.Write) }

// Reads reports whether the scope may read a key, or every key under a prefix.
func (s Scope) Reads(key string) bool { return under(key, s.Read) || s.Writes(key) }

// WritesType reports whether the scope may change the entities of a type.
func (s Scope) WritesType(entityType string) bool { return among(entityType, s.WriteTypes) }

// ReadsType reports whether the scope may read the entities of a type.
func (s Scope) ReadsType(entityType string) bool {
	return among(entityType, s.ReadTypes) || s.WritesType(entityType)
}

func under(key string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
}

func among(entityType string, types []string) bool {
	return slices.Contains(types, entityType) || slices.Contains(types, AllTypes)
}

// Token describes an API token. The cluster keeps only a digest of its secret.
type Token struct {
	// Name is the author, in the history, of the changes made with the token.
	Name string `json:"name"`
	Scope
	// Revision and Time are those of its creation.
	Revision uint64    `json:"revision"`
	Time     time.Time `json:"time"`
}

// TokenList is the tokens, in the order of their names.
type TokenList struct {
	Revision uint64  `json:"revision"`
	Tokens   []Token `json:"tokens"`
}

// TokenRequest asks for a new API token.
type TokenRequest struct {
	Name string `json:"name"`
	Scope
	// Secret, if set, is one from [NewTokenSecret]. A request that brings its own can be repeated.
	Secret string `json:"secret,omitempty"`
}

// CreatedToken answers a TokenRequest. Nothing shows its secret again.
type CreatedToken struct {
	Name     string `json:"name"`
	Secret   string `json:"secret"`
	Revision uint64 `json:"revision"`
}

// tokenMark begins every token's secret, so that a scanner can spot one that has leaked.
const tokenMark = "tenure_"

// NewTokenSecret returns a random secret for an API token.
func NewTokenSecret() string { return tokenMark + rand.Text() }

// CheckTokenSecret returns ErrInvalid unless the secret has the form that [NewTokenSecret] gives.
func CheckTokenSecret(secret string) error {
	const least, most = 26, 128
	random, marked := strings.CutPrefix(secret, tokenMark)
	other := func(r rune) bool { return (r < '0' || r > '9') && (r < 'A' || r > 'Z') && (r < 'a' || r > 'z') }
	if !marked || len(random) < least || len(random) > most || strings.ContainsFunc(random, other) {
		return ErrInvalid.Errorf("a token's secret is %q and %d to %d random letters and digits; leave it out to have one made", tokenMark, least, most)
	}
	return nil
}
