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

func Example() {
	ctx := context.Background()
	endpoint, stop := startCluster(ctx)
	defer stop()

	c, err := client.New(client.Config{Endpoints: []string{endpoint}})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	switch _, err := c.Put(ctx, "/app/greeting", []byte("hello")); {
	case errors.Is(err, api.ErrOutcomeUnknown):
		log.Fatal("perhaps applied: ", err)
	case err != nil:
		log.Fatal("not applied: ", err)
	}
	item, err := c.Get(ctx, "/app/greeting")
	fmt.Println(string(item.Value), err)
	_, err = c.Get(ctx, "/app/farewell")
	fmt.Println(errors.Is(err, api.ErrNotFound))
	// Output:
	// hello <nil>
	// true
}

// A key's revision guards it against a change that the writer has not seen.
func ExampleIfRevision() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	seen, _ := c.Put(ctx, "/app/mode", []byte("blue"))
	_, err := c.Put(ctx, "/app/mode", []byte("green"), client.IfRevision(seen))
	fmt.Println("the first writer:", err)
	_, err = c.Put(ctx, "/app/mode", []byte("red"), client.IfRevision(seen))
	fmt.Println("the second is refused:", errors.Is(err, api.ErrPreconditionFailed))
	// Output:
	// the first writer: <nil>
	// the second is refused: true
}

func ExampleClient_Txn() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	for _, name := range []string{"ann", "bob"} {
		result, err := c.Txn(ctx, api.Txn{
			If:   []api.Condition{api.IfExists("/app/lock", false)},
			Then: []api.Op{api.Put("/app/lock", []byte(name))},
			Else: []api.Op{api.Get("/app/lock")},
		})
		switch {
		case err != nil:
			log.Fatal(err)
		case result.Succeeded:
			fmt.Println(name, "took it")
		default:
			fmt.Printf("%s finds that %s has it\n", name, result.Results[0].Value)
		}
	}
	// Output:
	// ann took it
	// bob finds that ann has it
}

func ExampleClient_Items() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	before, _ := c.Put(ctx, "/app/a", []byte("1"))
	_, _ = c.Put(ctx, "/app/a", []byte("2"))
	_, _ = c.Put(ctx, "/app/b", []byte("3"))

	for item, err := range c.Items(ctx, "/app/", client.AtRevision(before)) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(item.Key, string(item.Value))
	}
	// Output: /app/a 1
}

func ExampleClient_Watch() {
	ctx := context.Background()
	c, stop := connect(ctx)
	defer stop()

	start, _ := c.Put(ctx, "/app/a", []byte("1"))
	_, _ = c.Txn(ctx, api.Txn{Then: []api.Op{api.Delete("/app/a"), api.Put("/app/b", []byte("1"))}})

	for events, err := range c.Watch(ctx, api.Watch{Prefix: "/app/", AfterRevision: &start}) {
		if err != nil {
			log.Fatal(err)
		}
		if events[0].Type == api.EventProgress {
			break // caught up
		}
		for _, event := range events {
			fmt.Println(event.Type, event.Key)
		}
	}
	// Output:
	// DELETE /app/a
	// PUT /app/b
}

// startCluster starts a cluster of one.
func startCluster(ctx context.Context) (endpoint string, stop func()) {
	dir, err := os.MkdirTemp("", "tenure")
	if err != nil {
		log.Fatal(err)
	}
	n, err := node.Open(ctx, node.Config{
		Name: "n1", DataDir: dir, Logger: slog.New(slog.DiscardHandler),
		HTTPAddr: "127.0.0.1:0", RaftAddr: "127.0.0.1:0", GossipAddr: "127.0.0.1:0",
	})
	if err == nil {
		err = n.WaitReady(ctx)
	}
	if err != nil {
		log.Fatal(err)
	}
	return n.Endpoint(), func() {
		if err := errors.Join(n.Close(), os.RemoveAll(dir)); err != nil {
			log.Fatal(err)
		}
	}
}

// connect starts a cluster of one, and a client of it.
func connect(ctx context.Context) (c *client.Client, stop func()) {
	endpoint, stopCluster := startCluster(ctx)
	c, err := client.New(client.Config{Endpoints: []string{endpoint}})
	if err != nil {
		log.Fatal(err)
	}
	return c, func() {
		c.Close()
		stopCluster()
	}
}
