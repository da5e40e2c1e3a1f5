package node

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node/internal/console"
	"github.com/tenure/tenure/node/internal/etcdapi"
	"github.com/tenure/tenure/node/internal/httpapi"
	"github.com/tenure/tenure/node/internal/listener"
	"github.com/tenure/tenure/node/internal/metrics"
	"github.com/tenure/tenure/node/internal/service"
)

// drainTimeout is how long a stopping node waits for the requests in progress.
const drainTimeout = 2 * time.Second

// defaultMaxConnections leaves files for the log, the peers and Kafka.
func defaultMaxConnections() int {
	const most = 16_384
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return most
	}
	return int(min(most, files.Cur/4*3))
}

// servers is the node's side towards its clients: the service, and the protocols over it.
type servers struct {
	config      Config
	credentials credentials
	service     *service.Service
	connections *listener.Connections
	ports       []clientPort
	etcd        *etcdapi.Server // nil without that port
	// client calls the service within the process.
	client *client.Client
	// streams ends when the node begins to stop.
	streams    context.Context
	endStreams func()
	draining   sync.WaitGroup
}

type clientPort struct {
	net.Listener
	server *http.Server
}

func newServers(config Config, creds credentials, backend service.Backend, fleet service.Fleet) *servers {
	settings := service.Config{Backend: backend, Fleet: fleet, MaxWatches: config.MaxWatches}
	if creds.admin != nil {
		settings.IsAdmin = creds.isAdmin
	}
	s := &servers{config: config, credentials: creds, service: service.New(settings), connections: listener.NewConnections(config.MaxConnections)}
	s.streams, s.endStreams = context.WithCancel(context.Background())
	return s
}

func listenForClients(config Config, creds credentials, backend service.Backend, fleet service.Fleet, metrics *metrics.Metrics) (_ *servers, endpoint string, err error) {
	s := newServers(config, creds, backend, fleet)
	httpAPI := httpapi.New(s.streams, s.service, metrics)
	s.client, err = client.New(client.Config{Endpoints: []string{"http://in-process"}, HTTPClient: &http.Client{Transport: httpAPI}})
	if err != nil {
		return nil, "", err
	}
	// HTTP/1.1 alone, as without TLS: each request then has a connection, which the limit counts.
	_, endpoint, err = s.listen(config.httpPort(), console.Before(httpAPI), "http/1.1")
	return s, endpoint, err
}

// listen opens a port under the node's rules for connections, TLS and browsers. TLS offers the given protocols.
func (s *servers) listen(p port, handler http.Handler, protocols ...string) (_ *http.Server, endpoint string, err error) {
	socket, addr, err := p.listen()
	if err != nil {
		return nil, "", err
	}
	rules := listener.Rules{Connections: s.connections, Logger: s.config.Logger}
	endpoint = "http://" + addr
	// Rebinding gains a page nothing where its browser checks a certificate, or where it needs a token.
	if s.credentials.certificate != nil {
		socket, endpoint = tls.NewListener(socket, s.credentials.apiTLS(protocols)), "https://"+addr
	} else if s.credentials.admin == nil || p.loopback() {
		rules.Names = append([]string{hostOf(addr)}, s.config.HTTPNames...)
	}
	server := listener.NewServer(handler, rules)
	s.ports = append(s.ports, clientPort{socket, server})
	return server, endpoint, nil
}

func (s *servers) serve(loops *sync.WaitGroup, fail func(error)) {
	loops.Go(func() { s.service.Run(s.streams) })
	if s.etcd != nil {
		s.draining.Go(func() { s.etcd.Run(drainTimeout) })
	}
	for _, p := range s.ports {
		loops.Go(func() {
			if err := p.server.Serve(p); !errors.Is(err, http.ErrServerClosed) {
				fail(fmt.Errorf("the server on %s has failed: %w", p.Addr(), err))
			}
		})
	}
}

func (s *servers) close() {
	s.endStreams()
	for _, p := range s.ports {
		s.draining.Go(func() {
			if within(context.Background(), drainTimeout, p.server.Shutdown) != nil {
				_ = p.server.Close()
			}
			_ = p.Close() // A server closes only the listener that it has begun to serve.
		})
	}
	s.draining.Wait()
}

// memberBackend is the cluster as the member's own holder sees it. Its writes and
// watches resume as any client's do, and its renewals go straight to the service.
type memberBackend struct {
	*client.Client
	service *service.Service
}

func (b memberBackend) Pool(ctx context.Context, entityType string) (api.Pool, error) {
	return b.Client.Pool(ctx, entityType)
}

func (b memberBackend) RenewLease(ctx context.Context, name string, request api.RenewRequest) (api.Renewal, error) {
	r := b.service.Begin(service.Local())
	defer r.Release()
	return r.Renew(ctx, name, request)
}
