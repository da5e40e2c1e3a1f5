package httpapi

import (
	"context"

	"github.com/tenure/tenure/api"
)

// identity is a caller, and what it may do.
type identity struct {
	// Name is "" where no token is asked for.
	Name  string `json:"name"`
	Admin bool   `json:"admin"`
	api.Scope
}

func whoami(_ context.Context, c *call) error {
	if c.token != nil {
		return reply(c, identity{Name: c.token.Name, Scope: c.token.Scope})
	}
	who := identity{Admin: true, Scope: api.Scope{Write: []string{"/"}, WriteTypes: []string{api.AllTypes}}}
	if c.isAdmin != nil {
		who.Name = api.AdminName
	}
	return reply(c, who)
}
