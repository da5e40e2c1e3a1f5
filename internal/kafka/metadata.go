package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/IBM/sarama"

	"github.com/tenure/tenure/internal/ctxtime"
)

const (
	// askNextAfter is how long one broker has to give metadata before the next is asked as well.
	askNextAfter = 250 * time.Millisecond
	// A partition that was just created or is changing hands gets this long to have a leader.
	leaderAttempts = 3
	leaderPause    = 25 * time.Millisecond
)

// roster is the live brokers of a cluster. It never changes.
type roster struct {
	cluster string
	addrs   map[int32]string
}

// Leader returns the connection to a partition's leader. Its error wraps ErrNoTopic if there is no such partition.
func (c *Client) Leader(topic string, index int32) (*sarama.Broker, error) {
	for attempt := 0; ; attempt++ {
		c.mu.Lock()
		id, exists := c.leaders[Partition{topic, index}]
		addr := c.roster.addrs[id]
		c.mu.Unlock()
		switch {
		case exists && addr != "":
			return c.open(addr), nil
		case attempt == leaderAttempts && exists:
			return nil, sarama.ErrLeaderNotAvailable
		case attempt == leaderAttempts:
			return nil, ErrNoTopic
		case attempt > 0:
			ctxtime.Sleep(c.ctx, leaderPause)
		}
		if _, err := c.Describe(topic); err != nil {
			return nil, err
		}
	}
}

// AnyBroker returns the connection to a broker that has just answered.
func (c *Client) AnyBroker() (*sarama.Broker, error) {
	if _, err := c.Metadata(); err != nil {
		return nil, err
	}
	c.mu.Lock()
	addr := c.informant
	c.mu.Unlock()
	return c.open(addr), nil
}

// Broker returns the connection to a broker, if the last metadata listed it as live.
func (c *Client) Broker(id int32) (*sarama.Broker, error) {
	addr, ok := c.live().addrs[id]
	if !ok {
		return nil, fmt.Errorf("the broker %d: %w", id, sarama.ErrBrokerNotAvailable)
	}
	return c.open(addr), nil
}

// Brokers returns the ids of the brokers that the last metadata listed as live.
func (c *Client) Brokers() []int32 { return slices.Sorted(maps.Keys(c.live().addrs)) }

// Controller returns the connection to a broker that creates and configures topics.
func (c *Client) Controller() (*sarama.Broker, error) {
	reply, err := c.Metadata()
	if err != nil {
		return nil, err
	}
	return c.Broker(reply.ControllerID)
}

// dropped reports whether the other brokers no longer list one that they did.
func (c *Client) dropped(addr string) bool {
	c.mu.Lock()
	worthAsking := c.listed[addr] && len(c.listed) > 1
	c.mu.Unlock()
	if !worthAsking {
		return false
	}
	reply, err := c.Metadata()
	return err == nil && !slices.ContainsFunc(reply.Brokers, func(b *sarama.Broker) bool { return b.Addr() == addr })
}

func (c *Client) live() *roster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.roster
}

// Metadata asks about the brokers and the named topics, and remembers who leads
// what. It asks one broker after another without waiting for any to fail, and takes the first answer.
func (c *Client) Metadata(topics ...string) (*sarama.MetadataResponse, error) {
	type answer struct {
		addr  string
		reply *sarama.MetadataResponse
		err   error
	}
	addrs := c.informants()
	answers := make(chan answer, len(addrs))
	var failures []error
	for asked := 0; len(failures) < len(addrs); {
		var askNext <-chan time.Time
		if asked < len(addrs) {
			addr := addrs[asked]
			asked, askNext = asked+1, time.After(askNextAfter)
			go func() {
				reply, err := c.askForMetadata(addr, topics)
				answers <- answer{addr, reply, err}
			}()
		}
		select {
		case <-askNext:
		case <-c.ctx.Done():
			return nil, c.ctx.Err()
		case a := <-answers:
			if a.err == nil {
				c.remember(a.addr, a.reply)
				return a.reply, nil
			}
			if errors.Is(a.err, sarama.ErrSASLAuthenticationFailed) || errors.Is(a.err, errNoToken) {
				return nil, c.explain(a.err) // It would be the same with every broker.
			}
			failures = append(failures, a.err)
		}
	}
	return nil, c.explain(errors.Join(sarama.ErrOutOfBrokers, errors.Join(failures...)))
}

// informants lists whom to ask: the last to answer, then those that were named,
// then those that were learned of. The last to answer has a second turn, since
// its connection may merely have been closed for being idle.
func (c *Client) informants() []string {
	named := slices.Clone(c.connector.conn.Brokers)
	learned := slices.DeleteFunc(slices.Collect(maps.Values(c.connector.roster.Load().addrs)), func(addr string) bool {
		return slices.Contains(named, addr)
	})
	rand.Shuffle(len(named), func(i, j int) { named[i], named[j] = named[j], named[i] })
	c.mu.Lock()
	last := c.informant
	c.mu.Unlock()
	if last == "" {
		return append(named, learned...)
	}
	others := slices.DeleteFunc(append(named, learned...), func(addr string) bool { return addr == last })
	return slices.Concat([]string{last}, others, []string{last})
}

func (c *Client) askForMetadata(addr string, topics []string) (*sarama.MetadataResponse, error) {
	request := sarama.NewMetadataRequest(c.config.Version, nil)
	request.Topics = append([]string{}, topics...) // Nil would mean all.
	reply, err := c.open(addr).GetMetadata(request)
	switch {
	case err != nil:
		return nil, err
	case len(reply.Brokers) == 0:
		return nil, fmt.Errorf("%s knows of no live broker", addr)
	case !slices.Contains(c.connector.conn.Brokers, addr) && clusterOf(reply) != c.connector.roster.Load().cluster:
		return nil, fmt.Errorf("%s now belongs to another Kafka cluster", addr)
	}
	return reply, nil
}

func clusterOf(reply *sarama.MetadataResponse) string { return *cmp.Or(reply.ClusterID, new("")) }

func (c *Client) remember(informant string, reply *sarama.MetadataResponse) {
	live := &roster{cluster: clusterOf(reply), addrs: map[int32]string{}}
	for _, broker := range reply.Brokers {
		live.addrs[broker.ID()] = broker.Addr()
	}
	c.connector.roster.Store(live)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.informant, c.roster = informant, live
	for _, addr := range live.addrs {
		c.listed[addr] = true
	}
	for _, topic := range reply.Topics {
		for i := int32(0); ; i++ {
			p := Partition{topic.Name, i}
			if _, known := c.leaders[p]; !known {
				break
			}
			delete(c.leaders, p)
		}
		for _, partition := range topic.Partitions {
			c.leaders[Partition{topic.Name, partition.ID}] = partition.Leader
		}
	}
}
