// Package kafka is what the publisher, the mirror and the tail command share of
// Kafka: one way to connect, a read_committed reader that knows its exact
// position, and the reading of checkpoints.
//
// Of Tenure it imports only api and internal/textfile.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/tenure/tenure/api"
)

const (
	defaultClientID = "tenure"
	defaultTimeout  = 10 * time.Second
)

// Client is a sarama client that lives no longer than a context. None of
// sarama's calls takes a context; when this one ends, every connection is cut,
// so that whatever is in flight fails at once.
//
// After an error a Client may hold stale metadata. Close it and make another.
type Client struct {
	sarama.Client
	ctx     context.Context
	cut     context.CancelFunc
	brokers []string
	timeout time.Duration
}

// NewClient returns a client that connects when it is first used. A caller that
// produces adds its own settings with tune.
func NewClient(ctx context.Context, conn api.KafkaConnection, tune ...func(*sarama.Config)) (*Client, error) {
	config, err := configure(conn)
	if err != nil {
		return nil, err
	}
	timeout := cmp.Or(conn.Timeout, defaultTimeout)
	ctx, cut := context.WithCancel(ctx)

	// The first version that has topic ids.
	config.Version = sarama.V2_8_0_0
	config.ClientID = cmp.Or(conn.ClientID, defaultClientID)
	config.MetricRegistry = noMetrics{metrics.NewRegistry()}
	config.Net.Proxy.Enable = true
	config.Net.Proxy.Dialer = dialer{ctx, timeout}
	config.Net.DialTimeout = timeout
	config.Net.WriteTimeout = timeout
	config.Net.ReadTimeout = timeout
	config.Admin.Timeout = timeout
	config.Metadata.AllowAutoTopicCreation = false
	config.Metadata.Full = false
	// sarama sleeps between these attempts, and nothing can interrupt it.
	config.Metadata.Retry.Max = 2
	config.Metadata.Retry.Backoff = 25 * time.Millisecond
	config.Consumer.IsolationLevel = sarama.ReadCommitted
	for _, f := range tune {
		f(config)
	}

	client, err := sarama.NewClient(conn.Brokers, config)
	if err != nil {
		cut()
		return nil, fmt.Errorf("configure the Kafka client: %w", err)
	}
	return &Client{Client: client, ctx: ctx, cut: cut, brokers: conn.Brokers, timeout: timeout}, nil
}

// Check reports settings with which no connection could ever succeed.
func Check(conn api.KafkaConnection) error {
	_, err := configure(conn)
	return err
}

// configure checks the settings, and returns sarama's defaults with their TLS and SASL.
func configure(conn api.KafkaConnection) (*sarama.Config, error) {
	if len(conn.Brokers) == 0 {
		return nil, errors.New("no Kafka broker is named; give at least one as HOST:PORT")
	}
	for _, broker := range conn.Brokers {
		if _, port, err := net.SplitHostPort(broker); err != nil || port == "" {
			return nil, fmt.Errorf("the Kafka broker %q is not HOST:PORT, as in 127.0.0.1:9092", broker)
		}
	}
	if conn.Timeout < 0 {
		return nil, fmt.Errorf("the Kafka timeout is %s; give a positive one", conn.Timeout)
	}
	config := sarama.NewConfig()
	return config, secure(config, conn)
}

// Close cuts the client's connections and ends its goroutines. It waits for no broker.
func (c *Client) Close() error {
	c.cut()
	return c.Client.Close()
}

// explain puts the cause of a lost connection in place of its symptom.
func (c *Client) explain(err error) error {
	if err == nil {
		return nil
	}
	switch blamed := c.blameCredential(err); {
	case c.ctx.Err() != nil:
		return c.ctx.Err()
	case blamed != nil:
		return blamed
	case errors.Is(err, sarama.ErrOutOfBrokers):
		return unreachable{c.brokers, err}
	}
	return err
}

// unreachable is sarama.ErrOutOfBrokers in plain words.
type unreachable struct {
	brokers []string
	err     error
}

func (u unreachable) Error() string {
	why, cure := "", "check the address, and that Kafka is running"
	cause, ok := errors.AsType[*net.OpError](u.err)
	if ok {
		why = " (" + cause.Error() + ")"
	}
	// A broker hangs up on a client that speaks another protocol than its listener.
	if !ok || cause.Op != "dial" {
		cure += ", and that the TLS settings, the client certificate and the SASL mechanism suit that port"
	}
	return fmt.Sprintf("no Kafka broker answers at %s%s; %s", strings.Join(u.brokers, ","), why, cure)
}

func (u unreachable) Unwrap() error { return u.err }

// dialer makes connections that close when a context ends.
type dialer struct {
	ctx     context.Context
	timeout time.Duration
}

func (d dialer) Dial(network, addr string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.timeout}).DialContext(d.ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return boundConn{conn, context.AfterFunc(d.ctx, func() { conn.Close() })}, nil
}

type boundConn struct {
	net.Conn
	unbind func() bool
}

func (c boundConn) Close() error {
	c.unbind()
	return c.Conn.Close()
}

// noMetrics turns sarama's metrics off for one client. Nothing reads them, yet
// they take over 100 KiB a connection, and a process may hold a thousand.
type noMetrics struct{ metrics.Registry }

func (r noMetrics) GetOrRegister(name string, build any) any {
	switch build.(type) {
	case func() metrics.Histogram:
		return metrics.NilHistogram{}
	case func() metrics.Meter:
		return metrics.NilMeter{}
	}
	return r.Registry.GetOrRegister(name, build)
}
