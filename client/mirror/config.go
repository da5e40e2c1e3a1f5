package mirror

import (
	"cmp"
	"errors"
	"log/slog"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/internal/kafka"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/reports"
)

const (
	defaultTopic       = "tenure"
	defaultStaleAfter  = 10 * time.Second
	defaultReloadDelay = 5 * time.Second
)

// Config says what to mirror, and from where. Only Kafka.Brokers is required.
type Config struct {
	// Prefix selects the keys. The default is all of them. Keys that the feed's
	// routes do not publish are left out, because they could not be kept current.
	Prefix string
	// Prefixes selects the keys under several, in place of Prefix or beside it. Each view holds them all at one revision.
	Prefixes []string
	// As shows the keys under this prefix instead of their own, which must be the only one.
	As string
	// Ownership also mirrors who owns each entity.
	Ownership bool

	// Client fetches a snapshot at the start, and again only when the feed cannot
	// be followed on. Without it, the keys must lie within compacted routes.
	Client *client.Client
	Kafka  api.KafkaConnection
	// Topic is the feed's main topic, whatever topics its routes name. The default
	// is the one that the snapshot names, or else "tenure".
	Topic string

	// CacheFile keeps a recent view on disk, from which the next Open starts
	// with no snapshot, even if the cluster and Kafka are both down.
	CacheFile string

	// OnChange is called with the first view, perhaps before Open returns, and
	// then whenever the contents differ. Calls never overlap. A slow call delays
	// no view: whatever changed meanwhile comes as one Update. It must not call Close.
	OnChange func(Update)

	// Name, if set, has the mirror report through Kafka what its gateway has applied,
	// on a change and every 30s. A view counts as applied once OnChange has returned.
	Name string
	// ManualReport leaves it to [Mirror.Report] to say what is applied, and what has failed.
	ManualReport bool

	// StaleAfter is the age at which a view counts as stale. The default is 10s.
	// An idle cluster confirms its revision every 2s.
	StaleAfter time.Duration
	// ReloadDelay bounds the random wait before a running mirror asks for a
	// snapshot, so that a fleet does not ask all at once. The default is 5s.
	ReloadDelay time.Duration
	// Logger is told when following stops and resumes. The default is [slog.Default].
	Logger *slog.Logger
}

// complete checks the config and fills in its defaults.
func (c *Config) complete(keys selection) error {
	if c.StaleAfter < 0 || c.ReloadDelay < 0 {
		return errors.New("a mirror's StaleAfter and ReloadDelay cannot be negative")
	}
	if c.Ownership && c.Client == nil {
		return errors.New("a mirror of ownership starts from a snapshot, because that topic is not compacted; give it a client of the cluster")
	}
	if c.Name != "" {
		if err := cmp.Or(names.Check(c.Name), reports.CheckPrefixes(keys.prefixes)); err != nil {
			return err
		}
	}
	c.StaleAfter = cmp.Or(c.StaleAfter, defaultStaleAfter)
	c.ReloadDelay = cmp.Or(c.ReloadDelay, defaultReloadDelay)
	c.Logger = cmp.Or(c.Logger, slog.Default()).With("mirror", keys.String())
	return kafka.Check(c.Kafka)
}
