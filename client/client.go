// Package client connects to a Tenure cluster over its HTTP API.
//
// A call goes to the node that last answered. If that node is down, frozen or
// without a leader, the call moves on to the others, until its timeout.
//
// Concurrent calls of Put, Get and Delete share requests, as do registrations,
// withdrawals and releases, so one Client for a whole program is much faster than many.
//
// A write is applied at most once, however often it is sent. If it fails with
// [api.ErrOutcomeUnknown] it may have been applied, or may yet be. If it fails
// with any other error it was not applied, and never will be.
//
// Match errors against the codes of package api with [errors.Is], and read
// their details from an [*api.Error] with [errors.As]. A call that reached no
// node fails with [api.ErrNoLeader]. One that its context cut short matches the
// context's error as well.
//
// Of Tenure's packages it imports only api and internal/{backoff,ctxtime,holder,names,pb}, so
// it links neither Raft nor a Kafka library.
package client

import (
	"cmp"
	"crypto/tls"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"
	"unicode"

	"github.com/tenure/tenure/api"
)

const defaultTimeout = 10 * time.Second

// Config says how to reach a cluster.
type Config struct {
	// Endpoints lists the URLs of one or more nodes, in the order in which to
	// try them. HOST:PORT stands for http://HOST:PORT, or with TLS set for https://HOST:PORT.
	Endpoints []string
	// Token is the API token, if the cluster asks for one.
	Token string
	// TLS, if set, replaces the default settings for https endpoints: to trust a
	// private authority, say. It cannot go with HTTPClient, which has its own.
	TLS *tls.Config
	// Timeout bounds each call with all its retries, unless the call's context
	// ends sooner. For a watch or a snapshot it bounds the wait for the first
	// byte. The default is 10s.
	Timeout time.Duration
	// HTTPClient sends the requests, if set: through a proxy, say. Its
	// transport must return once a request's context ends. Redirects are never
	// followed.
	HTTPClient *http.Client
}

// Client is a connection to a cluster. It is safe for concurrent use.
type Client struct {
	http     http.Client
	ownsHTTP bool
	token    string
	timeout  time.Duration
	nodes    endpoints
	seen     seenPosition

	writes, reads, candidacies coalescer
}

// New returns a client. It contacts no node until the first call.
func New(cfg Config) (*Client, error) {
	switch {
	case len(cfg.Endpoints) == 0:
		return nil, api.ErrInvalid.Errorf("no endpoints; give the URL of at least one node")
	case cfg.Timeout < 0:
		return nil, api.ErrInvalid.Errorf("the timeout %s is negative", cfg.Timeout)
	case cfg.TLS != nil && cfg.HTTPClient != nil:
		return nil, api.ErrInvalid.Errorf("both TLS and HTTPClient are set; put the TLS settings in HTTPClient's transport")
	case strings.ContainsFunc(cfg.Token, unicode.IsControl):
		return nil, api.ErrInvalid.Errorf("the token holds a control character, perhaps a final newline; remove it")
	}
	c := &Client{token: cfg.Token, timeout: cmp.Or(cfg.Timeout, defaultTimeout)}
	c.writes.client, c.writes.write, c.reads.client = c, true, c
	c.candidacies.client, c.candidacies.write = c, true
	for _, endpoint := range cfg.Endpoints {
		if cfg.TLS != nil && !strings.Contains(endpoint, "://") {
			endpoint = "https://" + strings.TrimSpace(endpoint)
		}
		base, err := parseEndpoint(endpoint)
		if err != nil {
			return nil, err
		}
		c.nodes.urls = append(c.nodes.urls, base)
	}
	if cfg.HTTPClient != nil {
		c.http = *cfg.HTTPClient
	} else {
		c.http.Transport, c.ownsHTTP = newTransport(cfg.TLS), true
	}
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return c, nil
}

// Close closes the client's idle connections, unless they belong to
// [Config.HTTPClient]. Calls and watches end with their own contexts.
func (c *Client) Close() {
	if c.ownsHTTP {
		c.http.CloseIdleConnections()
	}
}

func newTransport(settings *tls.Config) *http.Transport {
	return &http.Transport{
		TLSClientConfig:     settings.Clone(),
		DialContext:         (&net.Dialer{Timeout: defaultTimeout}).DialContext,
		TLSHandshakeTimeout: defaultTimeout,
		// Each concurrent call holds a connection. With the default of two, a
		// busy client would dial for most calls, and run out of ports.
		MaxIdleConnsPerHost: 1024,
		IdleConnTimeout:     30 * time.Second,
		DisableCompression:  true,
	}
}

// parseEndpoint returns the URL to which a route's path is appended.
func parseEndpoint(endpoint string) (string, error) {
	base := strings.TrimSpace(endpoint)
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	u, err := url.Parse(base)
	switch {
	case err == nil && u.User != nil:
		return "", api.ErrInvalid.Errorf("the endpoint %q holds a user name; remove it, and give a token", u.Redacted())
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "", strings.ContainsAny(base, "?#"):
		return "", api.ErrInvalid.Errorf("the endpoint %q is not a URL such as http://127.0.0.1:7420", endpoint)
	}
	return strings.TrimSuffix(base, "/"), nil
}
