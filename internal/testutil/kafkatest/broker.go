package kafkatest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/tenure/tenure/internal/testutil/freeport"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// A Broker is one broker of a cluster. The methods that start, stop or freeze it must not overlap.
type Broker struct {
	*Cluster
	ID int32

	server          server
	port            freeport.Port
	transacts       bool
	exited          <-chan struct{}
	running, frozen atomic.Bool
}

type server interface {
	start() (exited <-chan struct{}, err error)
	stop() error
	kill()
	freeze() error
	thaw() error
	lastWords() string
}

// Addr returns the broker's host:port, which restarts do not change.
func (b *Broker) Addr() string { return b.port.Addr() }

// Real reports whether the broker is Apache Kafka.
func (b *Broker) Real() bool {
	_, ok := b.server.(*apache)
	return ok
}

// Up reports whether the broker is running and not frozen.
func (b *Broker) Up() bool { return b.running.Load() && !b.frozen.Load() }

// Stop shuts the broker down in good order, if it is running.
func (b *Broker) Stop() error {
	if !b.running.Swap(false) {
		return nil
	}
	if err := b.server.stop(); err != nil {
		return fmt.Errorf("stop Kafka: %w\n%s", err, b.server.lastWords())
	}
	return nil
}

// Kill is kill -9, if the broker is running. The stand-in can only be stopped.
func (b *Broker) Kill() {
	if b.running.Swap(false) {
		b.server.kill()
	}
}

// Freeze is kill -STOP: the broker's port accepts connections, and answers nothing.
func (b *Broker) Freeze() error {
	b.frozen.Store(true)
	return b.server.freeze()
}

// Thaw lets a frozen broker run again. It does not wait for it to catch up; see AwaitInSync.
func (b *Broker) Thaw() error {
	b.frozen.Store(false)
	return b.server.thaw()
}

// Restart starts the broker on the same address and data, stopping it first if
// it is running, and waits until it serves. It may yet have to catch up; see AwaitInSync.
func (b *Broker) Restart() error {
	if err := b.Stop(); err != nil {
		return err
	}
	if err := b.launch(); err != nil {
		return err
	}
	if len(b.Brokers) > 1 { // Transactions depend on the others too.
		return b.await(context.Background(), b.listed)
	}
	return b.await(context.Background(), b.probe)
}

func (b *Broker) launch() (err error) {
	if b.exited, err = b.server.start(); err != nil {
		return fmt.Errorf("start Kafka: %w", err)
	}
	b.frozen.Store(false)
	b.running.Store(true)
	return nil
}

func (b *Broker) await(ctx context.Context, check func(context.Context) error) error {
	var hopeless error
	err := wait.Poll(patience, func() error {
		select {
		case <-b.exited:
			hopeless = errors.New("it exited")
		case <-ctx.Done():
			hopeless = ctx.Err()
		default:
			ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
			defer cancel()
			return check(ctx)
		}
		return nil
	})
	if err = errors.Join(err, hopeless); err != nil {
		return fmt.Errorf("the Kafka broker %d does not serve: %w\n%s", b.ID, err, b.server.lastWords())
	}
	return nil
}

// listed succeeds once the broker counts itself among the cluster's live ones.
func (b *Broker) listed(ctx context.Context) error {
	reply, err := ask[*kmsg.MetadataResponse](ctx, b, &kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{}})
	if err == nil && !slices.ContainsFunc(reply.Brokers, func(l kmsg.MetadataResponseBroker) bool { return int(l.Port) == b.port.Number }) {
		return errors.New("it has not joined the cluster")
	}
	return err
}

// probe succeeds once the cluster can coordinate transactions, which is the last
// thing that it becomes able to do.
func (b *Broker) probe(ctx context.Context) error {
	if !b.transacts {
		return b.listed(ctx)
	}
	request := kmsg.NewPtrInitProducerIDRequest()
	request.TransactionalID = new("kafkatest")
	request.TransactionTimeoutMillis = 1000
	reply, err := ask[*kmsg.InitProducerIDResponse](ctx, b, request)
	if err != nil {
		return err
	}
	return kerr.ErrorForCode(reply.ErrorCode)
}
