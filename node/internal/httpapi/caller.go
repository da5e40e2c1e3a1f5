package httpapi

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"net/http"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
)

// maxStrangers bounds the requests that wait to learn whether their token is new or wrong.
const maxStrangers = 1024

// Guarded returns the API for callers that must show a token. isAdmin says whether
// a digest is that of an admin token; its answer may change over time.
func (a *API) Guarded(isAdmin func(fsm.TokenDigest) bool) http.Handler {
	guarded := *a
	guarded.isAdmin = isAdmin
	return &guarded
}

// caller is who makes a request. The zero value is one that was asked for no token, and may do anything.
type caller struct {
	// token is set for a caller with a scope.
	token *api.Token
	// isAdmin is set for an admin, and says whether its digest is still an admin's.
	isAdmin func(fsm.TokenDigest) bool
	digest  fsm.TokenDigest
}

var (
	errNoToken = api.ErrUnauthorized.Errorf(`this node needs an API token; give it with --token, or as "Authorization: Bearer TOKEN"`)
	errUnknown = api.ErrUnauthorized.Errorf("the API token is wrong, or has been revoked; check it, and that it is this cluster's")
)

func (a *API) identify(r *http.Request, timeout time.Duration) (caller, error) {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if secret = strings.TrimSpace(secret); secret == "" || !strings.EqualFold(scheme, "Bearer") {
		return caller{}, errNoToken
	}
	// Only digests are compared, so the time that it takes says nothing of any secret.
	digest := fsm.DigestToken(secret)
	if a.isAdmin(digest) {
		return caller{isAdmin: a.isAdmin, digest: digest}, nil
	}
	if token := a.backend.View().Token(digest); token != nil {
		return caller{token: token}, nil
	}
	if api.CheckTokenSecret(secret) != nil {
		return caller{}, errUnknown
	}

	// The token may be newer than this node's view.
	if !a.strangers.TryAcquire(1) {
		return caller{}, overloaded("this node is checking too many unknown tokens")
	}
	defer a.strangers.Release(1)
	ctx, cancel := context.WithTimeout(r.Context(), min(timeout, defaultTimeout))
	defer cancel()
	view, err := a.backend.Read(ctx)
	if err != nil {
		return caller{}, api.ErrNoLeader.Errorf("this node does not know the API token, and cannot ask a leader whether it is new: %s", asError(err).Message)
	}
	if token := view.Token(digest); token != nil {
		return caller{token: token}, nil
	}
	return caller{}, errUnknown
}

// standsAt returns an error if the caller's token has been revoked in a view no older than its request.
func (who *caller) standsAt(view *fsm.View) error {
	switch {
	case who.token != nil:
		return view.CheckToken(who.token.Name, who.token.Revision)
	case who.isAdmin != nil && !who.isAdmin(who.digest):
		return api.ErrUnauthorized.Errorf("the admin token has been replaced; use the one in --admin-token-file")
	}
	return nil
}

// sign makes a command the caller's. A token's request ids and idempotency keys
// are digested with the token, so that no other caller's can equal them.
func (who *caller) sign(cmd *pb.Command) {
	if who.isAdmin != nil {
		cmd.Author = api.AdminName
	}
	if who.token == nil {
		return
	}
	cmd.Author, cmd.Token = who.token.Name, who.token.Revision
	for _, id := range [][]byte{cmd.Request.GetId(), cmd.IdempotencyKey.GetId()} {
		if id != nil {
			var both [8 + requestIDBytes]byte
			binary.BigEndian.PutUint64(both[:], cmd.Token)
			copy(both[8:], id)
			own := sha256.Sum256(both[:])
			copy(id, own[:])
		}
	}
}
