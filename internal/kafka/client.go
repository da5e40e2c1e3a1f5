// Package kafka is what the publisher, the mirror and the tail command share of
// Kafka: one way to connect and to find a partition's leader, a read_committed
// reader that knows its exact position, and the reading of checkpoints.
//
// Of Tenure it imports only api and small helpers under internal.
package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/IBM/sarama"
	"github.com/rcrowley/go-metrics"

	"github.com/tenure/tenure/api"
)

const (
	defaultClientID = "tenure"
	defaultTimeout  = 10 * time.Second
)

// A Connector makes clients of one Kafka cluster. From one client to the next it
// remembers which brokers there are, which of them are silent, and the OAuth token.
type Connector struct {
	conn    api.KafkaConnection
	timeout time.Duration
	// roster is the last answer to the question of which brokers there are.
	roster atomic.Pointer[roster]
	silent silentBrokers
	issued atomic.Pointer[issuedToken]
}

// NewConnector does not touch Kafka.
func NewConnector(conn api.KafkaConnection) *Connector {
	c := &Connector{conn: conn, timeout: cmp.Or(conn.Timeout, defaultTimeout)}
	c.roster.Store(new(roster))
	return c
}

// Client is a set of connections to brokers that lives no longer than a context.
// None of sarama's calls takes a context; when this one ends, every connection
// is cut, so that whatever is in flight fails at once.
//
// It stands in for sarama's own client, which waits for every broker that it is
// talking to before it asks any for metadata. This one waits only for brokers that it needs.
//
// After an error a Client may hold stale metadata. Close it and make another.
type Client struct {
	// OnThrottle, if set, is called when a quota holds up records that a caller is waiting for.
	OnThrottle func(error)

	connector *Connector
	config    *sarama.Config
	ctx       context.Context
	cut       context.CancelFunc
	closed    chan struct{}
	// fetchLimit is the most bytes that a fetch asks for.
	fetchLimit atomic.Int32

	mu sync.Mutex
	// connections is keyed by address.
	connections map[string]*sarama.Broker
	// informant is the address that last gave metadata.
	informant string
	roster    *roster
	// listed holds every address that a roster has had.
	listed  map[string]bool
	leaders map[Partition]int32
}

// NewClient is [Connector.Connect] for a caller that needs only one client.
func NewClient(ctx context.Context, conn api.KafkaConnection, tune ...func(*sarama.Config)) (*Client, error) {
	return NewConnector(conn).Connect(ctx, tune...)
}

// Connect returns a client that connects when it is first used.
func (c *Connector) Connect(ctx context.Context, tune ...func(*sarama.Config)) (*Client, error) {
	config, err := configure(c.conn)
	if err != nil {
		return nil, err
	}
	ctx, cut := context.WithCancel(ctx)
	client := &Client{
		connector: c, config: config, ctx: ctx, cut: cut, closed: make(chan struct{}),
		connections: map[string]*sarama.Broker{}, roster: new(roster), listed: map[string]bool{}, leaders: map[Partition]int32{},
	}
	client.fetchLimit.Store(fetchBytes)

	// The first version that has topic ids.
	config.Version = sarama.V2_8_0_0
	config.ClientID = cmp.Or(c.conn.ClientID, defaultClientID)
	config.MetricRegistry = noMetrics{metrics.NewRegistry()}
	config.Net.Proxy.Enable = true
	config.Net.Proxy.Dialer = dialer{ctx, c, client.dropped}
	config.Net.SASL.TokenProvider = tokenProvider{ctx, c}
	config.Net.DialTimeout = c.timeout
	config.Net.WriteTimeout = c.timeout
	config.Net.ReadTimeout = c.timeout
	config.Admin.Timeout = c.timeout
	for _, f := range tune {
		f(config)
	}
	if err := config.Validate(); err != nil {
		cut()
		return nil, fmt.Errorf("configure the Kafka client: %w", err)
	}
	context.AfterFunc(ctx, client.disconnect)
	return client, nil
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

// Config returns the settings of the client's connections.
func (c *Client) Config() *sarama.Config { return c.config }

// Close cuts the client's connections. It waits for no broker.
func (c *Client) Close() error {
	c.cut()
	<-c.closed
	return nil
}

// disconnect ends sarama's goroutines, and wakes the requests that are waiting out a quota.
func (c *Client) disconnect() {
	defer close(c.closed)
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, broker := range c.connections {
		_ = broker.Close() // It may have failed already.
	}
}

// open returns the connection to an address. It does not wait for the broker: the first request does.
func (c *Client) open(addr string) *sarama.Broker {
	c.mu.Lock()
	defer c.mu.Unlock()
	broker := c.connections[addr]
	if broker == nil {
		broker = sarama.NewBroker(addr)
		c.connections[addr] = broker
	}
	_ = broker.Open(c.config) // The settings are valid, so it fails only if it is open.
	return broker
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
		return unreachable{c.connector.conn.Brokers, err}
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
