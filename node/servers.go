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

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/node/internal/console"
	"github.com/tenure/tenure/node/internal/httpapi"
	"github.com/tenure/tenure/node/internal/metrics"
)

// drainTimeout is how long a stopping node waits for the requests in progress.
const drainTimeout = 2 * time.Second

const defaultMaxWatches = 10_000

// defaultMaxConnections leaves files for the log, the peers and Kafka.
func defaultMaxConnections() int {
	const most = 16_384
	var files syscall.Rlimit
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files) != nil {
		return most
	}
	return int(min(most, files.Cur/4*3))
}

// servers serves the HTTP API twice: on its port, and within the process. So an
// embedding program, and the node's own lease, use the very client and routes
// that everyone else does.
type servers struct {
	public, private       *http.Server
	api                   *httpapi.API // the public server's
	connections           *httpapi.Connections
	port                  net.Listener
	pipes                 *pipeListener
	client                *client.Client
	endStreams, closeIdle func()
}

func listenForClients(config Config, creds credentials, backend httpapi.Backend, metrics *metrics.Metrics) (_ *servers, endpoint string, err error) {
	s := &servers{pipes: newPipeListener()}
	transport := &http.Transport{DialContext: s.pipes.dial, MaxIdleConnsPerHost: 256, IdleConnTimeout: time.Minute, DisableCompression: true}
	s.closeIdle = transport.CloseIdleConnections
	s.client, err = client.New(client.Config{Endpoints: []string{"http://in-process"}, HTTPClient: &http.Client{Transport: transport}})
	if err != nil {
		return nil, "", err
	}
	var addr string
	if s.port, addr, err = config.httpPort().listen(); err != nil {
		return nil, "", err
	}
	endpoint = "http://" + addr
	if creds.certificate != nil {
		s.port, endpoint = tls.NewListener(s.port, creds.apiTLS()), "https://"+addr
	}
	streams, endStreams := context.WithCancel(context.Background())
	s.endStreams = endStreams
	s.api = httpapi.New(streams, backend, metrics, config.MaxWatches)
	var public http.Handler = s.api
	if creds.admin != nil {
		public = s.api.Guarded(creds.isAdmin)
	}
	public = console.Before(public)
	// Rebinding gains a page nothing where it needs a token, or where its browser checks a certificate.
	if creds.certificate == nil && (creds.admin == nil || config.httpPort().loopback()) {
		public = httpapi.OwnNames(public, append([]string{hostOf(addr)}, config.HTTPNames...))
	}
	s.public = httpapi.NewServer(httpapi.SameOrigin(public), config.Logger)
	s.connections = httpapi.LimitConnections(s.public, config.MaxConnections)
	// It has limits of its own, so that callers from outside cannot crowd out the node's lease.
	s.private = httpapi.NewServer(httpapi.New(streams, backend, metrics, defaultMaxWatches), config.Logger)
	return s, endpoint, nil
}

func (s *servers) serve(loops *sync.WaitGroup, fail func(error)) {
	loops.Go(func() { _ = s.private.Serve(s.pipes) }) // It ends only when it is closed.
	loops.Go(func() {
		if err := s.public.Serve(s.port); !errors.Is(err, http.ErrServerClosed) {
			fail(fmt.Errorf("the HTTP server has failed: %w", err))
		}
	})
}

func (s *servers) close() {
	s.endStreams()
	s.closeIdle()
	var closing sync.WaitGroup
	for _, server := range []*http.Server{s.public, s.private} {
		closing.Go(func() {
			if within(context.Background(), drainTimeout, server.Shutdown) != nil {
				_ = server.Close()
			}
		})
	}
	closing.Wait()
	// A server closes only the listener that it has begun to serve.
	_, _ = s.port.Close(), s.pipes.Close()
	s.client.Close()
}
