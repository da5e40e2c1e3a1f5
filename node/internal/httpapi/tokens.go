package httpapi

import (
	"cmp"
	"context"
	"slices"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/service"
)

func createToken(ctx context.Context, c *call) error {
	request := decode[api.TokenRequest](c)
	// A repeat is answered from the recorded result, which holds no secret.
	c.require(request.Secret != "" || !c.named(),
		`a request for a token can be repeated only if it brings its own "secret"; give one, or leave out %s`, api.HeaderIdempotencyKey)
	secret := cmp.Or(request.Secret, api.NewTokenSecret())
	var readErr, writeErr error
	request.Read, readErr = parseEach("read", request.Read, api.ParseFolder)
	request.Write, writeErr = parseEach("write", request.Write, api.ParseFolder)
	c.fail(cmp.Or(api.CheckTokenSecret(secret), readErr, writeErr))
	digest := fsm.DigestToken(secret)
	cmd := &pb.Command{Op: &pb.Command_CreateToken{CreateToken: pb.NewToken(request.Name, digest[:], request.Scope)}}
	c.w.Header().Set("Cache-Control", "no-store")
	return change(ctx, c, cmd, func(r *pb.Result) api.CreatedToken {
		return api.CreatedToken{Name: request.Name, Secret: secret, Revision: r.Revision}
	})
}

func listTokens(ctx context.Context, c *call) error {
	return show(ctx, c, service.Configuration, func(view *fsm.View) (api.TokenList, error) {
		return api.TokenList{Revision: view.Revision(), Tokens: slices.AppendSeq([]api.Token{}, view.Tokens())}, nil
	})
}

func revokeToken(ctx context.Context, c *call) error {
	return c.commit(ctx, &pb.Command{Op: &pb.Command_RevokeToken{RevokeToken: c.path.name}})
}

// identity is a caller, and what it may do.
type identity struct {
	// Name is "" where no token is asked for.
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
	api.Scope
}

func whoami(_ context.Context, c *call) error {
	caller := c.request.Caller()
	return reply(c, identity{Name: caller.Name(), Admin: caller.IsAdmin(), Scope: caller.Scope()})
}
