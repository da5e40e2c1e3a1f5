package pb

import (
	"time"

	"github.com/tenure/tenure/api"
)

// NewToken converts what a token is created from.
func NewToken(name string, digest []byte, scope api.Scope) *Token {
	return &Token{Name: name, Digest: digest, Read: scope.Read, Write: scope.Write, ReadTypes: scope.ReadTypes, WriteTypes: scope.WriteTypes}
}

// API converts the token, less its digest.
func (t *Token) API() api.Token {
	return api.Token{
		Name: t.Name, Revision: t.Revision, Time: time.Unix(0, t.Time).UTC(),
		Scope: api.Scope{Read: t.Read, Write: t.Write, ReadTypes: t.ReadTypes, WriteTypes: t.WriteTypes},
	}
}
