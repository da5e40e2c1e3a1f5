package node_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/node"
)

func ExampleNode_RegisterCandidate() {
	ctx := context.Background()
	n, stop := openMember(ctx)
	defer stop()

	device := api.EntityID{Type: "netconf", ID: "dev1"}
	registration, err := n.RegisterCandidate(ctx, device)
	if err != nil {
		log.Fatal(err)
	}
	_, err = n.RegisterCandidate(ctx, device)
	fmt.Println(errors.Is(err, api.ErrAlreadyRegistered))
	fmt.Println(registration.Withdraw(ctx))
	// Output:
	// true
	// <nil>
}

func ExampleNode_RegisterListener() {
	ctx := context.Background()
	n, stop := openMember(ctx)
	defer stop()

	changes := make(chan api.OwnershipChange, 2)
	listener, err := n.RegisterListener(ctx, "netconf", func(c api.OwnershipChange) { changes <- c })
	if err != nil {
		log.Fatal(err)
	}
	defer listener.Close()
	show := func(c api.OwnershipChange) {
		fmt.Printf("%s: was owner %t, is owner %t, owner %q, %s\n", c.Entity, c.WasOwner, c.IsOwner, c.Owner, c.Reason)
	}

	registration, err := n.RegisterCandidate(ctx, api.EntityID{Type: "netconf", ID: "dev1"})
	if err != nil {
		log.Fatal(err)
	}
	show(<-changes)
	if err := registration.Withdraw(ctx); err != nil {
		log.Fatal(err)
	}
	show(<-changes)
	// Output:
	// netconf/dev1: was owner false, is owner true, owner "n1", registered
	// netconf/dev1: was owner true, is owner false, owner "", withdrawn
}

func ExampleNode_OwnershipState() {
	ctx := context.Background()
	n, stop := openMember(ctx)
	defer stop()

	device := api.EntityID{Type: "netconf", ID: "dev1"}
	_, err := n.OwnershipState(ctx, device)
	fmt.Println("absent:", errors.Is(err, api.ErrNotFound))

	if _, err := n.RegisterCandidate(ctx, device); err != nil {
		log.Fatal(err)
	}
	state, err := n.OwnershipState(ctx, device)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(state.Owner, "is this process:", state.IsOwner)
	// Output:
	// absent: true
	// n1 is this process: true
}

func ExampleNode_IsCandidateRegistered() {
	ctx := context.Background()
	n, stop := openMember(ctx)
	defer stop()

	device := api.EntityID{Type: "netconf", ID: "dev1"}
	fmt.Println(n.IsCandidateRegistered(ctx, device))
	if _, err := n.RegisterCandidate(ctx, device); err != nil {
		log.Fatal(err)
	}
	fmt.Println(n.IsCandidateRegistered(ctx, device))
	// Output:
	// false <nil>
	// true <nil>
}

func ExampleNode_RunWhileOwner() {
	ctx := context.Background()
	n, stop := openMember(ctx)
	defer stop()

	job := api.EntityID{Type: "job", ID: "backup"}
	record := func(ctx context.Context, token uint64) error {
		_, err := n.Client().Txn(ctx, api.Txn{
			If:   []api.Condition{api.IfToken(job, token)},
			Then: []api.Op{api.Put("/backup/state", []byte("done"))},
		})
		return err
	}
	var kept uint64
	err := n.RunWhileOwner(ctx, job, func(ctx context.Context, token uint64) error {
		kept = token
		return record(ctx, token)
	})
	fmt.Println("as the owner:", err)
	fmt.Println("refused afterwards:", errors.Is(record(ctx, kept), api.ErrPreconditionFailed))
	// Output:
	// as the owner: <nil>
	// refused afterwards: true
}

// openMember starts a cluster of one.
func openMember(ctx context.Context) (n *node.Node, stop func()) {
	dir, err := os.MkdirTemp("", "tenure")
	if err != nil {
		log.Fatal(err)
	}
	n, err = node.Open(ctx, node.Config{
		Name: "n1", DataDir: dir, Logger: slog.New(slog.DiscardHandler),
		HTTPAddr: "127.0.0.1:0", RaftAddr: "127.0.0.1:0", GossipAddr: "127.0.0.1:0",
	})
	if err != nil {
		log.Fatal(err)
	}
	return n, func() {
		if err := errors.Join(n.Close(), os.RemoveAll(dir)); err != nil {
			log.Fatal(err)
		}
	}
}
