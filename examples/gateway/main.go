// Gateway is a reverse proxy whose routes come from a Tenure mirror.
//
// The key /routes/NAME holds the URL of the backend for the paths under /NAME.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
)

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "gateway:", err)
		os.Exit(1)
	}
}

func run() error {
	var (
		listen    = flag.String("listen", "127.0.0.1:8080", "the address to serve on")
		endpoints = flag.String("endpoints", "127.0.0.1:7420,127.0.0.1:7430,127.0.0.1:7440", "Tenure's nodes, for the first snapshot")
		brokers   = flag.String("kafka-brokers", "127.0.0.1:9092", "Kafka's brokers")
		cache     = flag.String("cache", "", "a file from which to start when Tenure and Kafka are down")
	)
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	cluster, err := client.New(client.Config{Endpoints: strings.Split(*endpoints, ",")})
	if err != nil {
		return err
	}
	defer cluster.Close()
	routes, err := mirror.Open(ctx, mirror.Config{
		Prefix:    routesPrefix,
		Client:    cluster,
		Kafka:     api.KafkaConnection{Brokers: strings.Split(*brokers, ",")},
		CacheFile: *cache,
		OnChange: func(u mirror.Update) {
			slog.Info("routes changed", "revision", u.View.Revision(), "changed", len(u.Changes), "routes", u.View.Len())
		},
	})
	if err != nil {
		return err
	}
	return errors.Join(serve(ctx, *listen, gateway{routes}), routes.Close())
}

func serve(ctx context.Context, addr string, handler http.Handler) error {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return fmt.Errorf("%w; choose another -listen", err)
	}
	slog.Info("serving", "addr", listener.Addr())
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	grace, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	return server.Shutdown(grace)
}
