package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node"
)

func ExampleWorker_RegisterCandidate() {
	ctx := context.Background()
	_, w, stop := openWorker(ctx)
	defer stop()

	device := api.EntityID{Type: "netconf", ID: "dev1"}
	registration, err := w.RegisterCandidate(ctx, device)
	if err != nil {
		log.Fatal(err)
	}
	_, err = w.RegisterCandidate(ctx, device)
	fmt.Println(errors.Is(err, api.ErrAlreadyRegistered))
	fmt.Println(registration.Withdraw(ctx))
	// Output:
	// true
	// <nil>
}

func ExampleWorker_RegisterListener() {
	ctx := context.Background()
	_, w, stop := openWorker(ctx)
	defer stop()

	changes := make(chan api.OwnershipChange, 2)
	listener, err := w.RegisterListener(ctx, "netconf", func(c api.OwnershipChange) { changes <- c })
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	show := func(c api.OwnershipChange) {
		fmt.Printf("%s: was owner %t, is owner %t, owner %q, %s\n", c.Entity, c.WasOwner, c.IsOwner, c.Owner, c.Reason)
	}

	registration, err := w.RegisterCandidate(ctx, api.EntityID{Type: "netconf", ID: "dev1"})
	if err != nil {
		log.Fatal(err)
	}
	show(<-changes)
	if err := registration.Withdraw(ctx); err != nil {
		log.Fatal(err)
	}
	show(<-changes)
	// Output:
	// netconf/dev1: was owner false, is owner true, owner "w1", registered
	// netconf/dev1: was owner true, is owner false, owner "", withdrawn
}

func ExampleWorker_OwnershipState() {
	ctx := context.Background()
	_, w, stop := openWorker(ctx)
	defer stop()

	device := api.EntityID{Type: "netconf", ID: "dev1"}
	_, err := w.OwnershipState(ctx, device)
	fmt.Println("absent:", errors.Is(err, api.ErrNotFound))

	if _, err := w.RegisterCandidate(ctx, device); err != nil {
		log.Fatal(err)
	}
	state, err := w.OwnershipState(ctx, device)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Owner, "is this process:", state.IsOwner)
	// Output:
	// absent: true
	// w1 is this process: true
}

func ExampleWorker_IsCandidateRegistered() {
	ctx := context.Background()
	_, w, stop := openWorker(ctx)
	defer stop()

	device := api.EntityID{Type: "netconf", ID: "dev1"}
	fmt.Println(w.IsCandidateRegistered(ctx, device))
	if _, err := w.RegisterCandidate(ctx, device); err != nil {
		log.Fatal(err)
	}
	fmt.Println(w.IsCandidateRegistered(ctx, device))
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleWorker_RunWhileOwner() {
	ctx := context.Background()
	c, w, stop := openWorker(ctx)
	defer stop()

	job := api.EntityID{Type: "job", ID: "backup"}
	record := func(ctx context.Context, token uint64) error {
		_, err := c.Txn(ctx, api.Txn{
			If:   []api.Condition{api.IfToken(job, token)},
			Then: []api.Op{api.Put("/backup/state", []byte("done"))},
		})
		return err
	}
	var kept uint64
	err := w.RunWhileOwner(ctx, job, func(ctx context.Context, token uint64) error {
		kept = token
		return record(ctx, token)
	})
	fmt.Println("as the owner:", err)
	fmt.Println("refused afterwards:", errors.Is(record(ctx, kept), api.ErrPreconditionFailed))
	// Output:
	// as the owner: <nil>
	// refused afterwards: true
}

// openWorker starts a cluster of one, and a worker outside it.
func openWorker(ctx context.Context) (c *client.Client, w *client.Worker, stop func()) {
	dir, err := os.MkdirTemp("", "tenure")
	if err != nil {
		log.Fatal(err)
	}
	n, err := node.Open(ctx, node.Config{
		Name: "n1", DataDir: dir, Logger: slog.New(slog.DiscardHandler),
		HTTPAddr: "127.0.0.1:0", RaftAddr: "127.0.0.1:0", GossipAddr: "127.0.0.1:0",
	})
	if err != nil {
		log.Fatal(err)
	}
	if c, err = client.New(client.Config{Endpoints: []string{n.Endpoint()}}); err != nil {
		log.Fatal(err)
	}
	if w, err = c.OpenWorker(ctx, client.WorkerConfig{Name: "w1"}); err != nil {
		log.Fatal(err)
	}
	return c, w, func() {
		defer c.Close()
		if err := errors.Join(w.Close(ctx), n.Close(), os.RemoveAll(dir)); err != nil {
			log.Fatal(err)
		}
	}
}
