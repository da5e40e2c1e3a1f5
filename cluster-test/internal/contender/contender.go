package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
)

const (
	entityType = "device"
	// windDown is how long the work goes on after its context has ended. A
	// successor that did not wait for it would begin within this time.
	windDown = 50 * time.Millisecond
)

type contender struct {
	name    string
	holder  holder
	client  *client.Client
	journal *os.File
	tokens  sync.Map // an entity's id -> the token of the last work on it
}

func (c *contender) orders() http.Handler {
	mux := http.NewServeMux()
	for pattern, obey := range map[string]func(context.Context, api.EntityID) error{
		"POST /listen":     c.listen,
		"POST /stand/{id}": c.stand,
		"POST /write/{id}": c.write,
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			err := obey(r.Context(), api.EntityID{Type: entityType, ID: r.PathValue("id")})
			if refusal, ok := errors.AsType[*api.Error](err); ok {
				w.WriteHeader(http.StatusConflict)
				_ = json.NewEncoder(w).Encode(api.ErrorReply{Error: refusal}) // The test fails on a broken reply.
			} else if err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			}
		})
	}
	return mux
}

// listen notes each change as OpenDaylight's (wasOwner,isOwner,hasOwner), with J for inJeopardy.
func (c *contender) listen(ctx context.Context, _ api.EntityID) error {
	letter := map[bool]string{false: "F", true: "T"}
	_, err := c.holder.RegisterListener(ctx, entityType, func(change api.OwnershipChange) {
		flags := letter[change.WasOwner] + "," + letter[change.IsOwner] + "," + letter[change.HasOwner]
		if change.InJeopardy {
			flags += ",J"
		}
		c.note(change.Entity, "("+flags+")", change.Token)
	})
	return err
}

// stand returns once the contender is a candidate. From then on it works whenever it owns the entity.
func (c *contender) stand(ctx context.Context, entity api.EntityID) error {
	if _, err := c.holder.RegisterCandidate(ctx, entity); err != nil {
		return err
	}
	go func() {
		log.Print(c.holder.RunWhileOwner(context.Background(), entity, func(ctx context.Context, token uint64) error {
			c.tokens.Store(entity.ID, token)
			c.note(entity, "begins", token)
			<-ctx.Done()
			time.Sleep(windDown)
			c.note(entity, "ends", token)
			return nil
		}))
	}()
	return nil
}

// write puts the contender's name at /ID under its last token, as work that has not noticed a loss would.
func (c *contender) write(ctx context.Context, entity api.EntityID) error {
	token, ok := c.tokens.Load(entity.ID)
	if !ok {
		return fmt.Errorf("%s has never worked on %s", c.name, entity)
	}
	_, err := c.client.Txn(ctx, api.Txn{
		If:   []api.Condition{api.IfToken(entity, token.(uint64))},
		Then: []api.Op{api.Put("/"+entity.ID, []byte(c.name))},
	})
	return err
}

// note appends a line in one write, so the journal is in the order in which things happened.
func (c *contender) note(entity api.EntityID, what string, token uint64) {
	if _, err := fmt.Fprintln(c.journal, c.name, entity.ID, what, token); err != nil {
		log.Fatal(err)
	}
}
