package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"strings"
	"sync"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/fsm"
	"github.com/tenure/tenure/internal/pb"
	"github.com/tenure/tenure/node/internal/credential"
	"github.com/tenure/tenure/node/internal/etcdapi"
	"github.com/tenure/tenure/node/internal/service"
	"github.com/tenure/tenure/ownership"
)

// EtcdMirrorConfig describes an [EtcdMirror]. Errors name its fields as the flags of "tenure mirror".
type EtcdMirrorConfig struct {
	// Addr is where to listen. Advertise is where clients reach that, if it differs.
	Addr, Advertise string
	// PasswordFile holds the password that clients must give. TLSCert and TLSKey are PEM files.
	PasswordFile, TLSCert, TLSKey string
	// Insecure allows an address other than loopback without those three.
	Insecure bool
	// Prefixes are those under which the keys are shown. A read that lies outside them all is refused.
	Prefixes []string
	// Cluster lists the nodes' URLs, for the error that answers a write.
	Cluster []string
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
}

// EtcdMirror serves etcd's reads and watches from the views of a mirror, with no node and no connection to one.
type EtcdMirror struct {
	keys    *fsm.Mirrored
	servers *servers
	loops   sync.WaitGroup
}

// ServeEtcdMirror starts to serve. Until the first [EtcdMirror.Show], reads are told to try again.
func ServeEtcdMirror(config EtcdMirrorConfig) (*EtcdMirror, error) {
	settings := Config{
		EtcdAddr: config.Addr, EtcdAdvertise: config.Advertise, TLSCert: config.TLSCert, TLSKey: config.TLSKey,
		MaxConnections: defaultMaxConnections(), MaxWatches: service.DefaultMaxWatches, Logger: cmp.Or(config.Logger, slog.Default()),
	}
	if err := errors.Join(checkAddress("--etcd-addr", config.Addr), checkAddress("--etcd-advertise", cmp.Or(config.Advertise, ":0"))); err != nil {
		return nil, err
	}
	if !settings.etcdPort().loopback() && !config.Insecure && (config.PasswordFile == "" || config.TLSCert == "") {
		return nil, fmt.Errorf("--etcd-addr %s is not a loopback address, so others could read the keys; give --password-file, --tls-cert and --tls-key, or --insecure if the network is trusted",
			config.Addr)
	}
	creds, err := loadCredentials(settings)
	if err == nil && config.PasswordFile != "" {
		creds.admin, err = credential.LoadAdminTokens("--password-file", config.PasswordFile)
	}
	if err != nil {
		return nil, err
	}
	limits := &etcdapi.Mirror{Refusal: api.ErrConflict.Errorf("this is a mirror, which only reads and watches; send writes, leases and locks to the cluster %s",
		strings.Join(config.Cluster, ", "))}
	for _, prefix := range config.Prefixes {
		if prefix, err = api.ParseKey(prefix); err != nil {
			return nil, err
		}
		limits.Prefixes = append(limits.Prefixes, prefix)
	}

	m := &EtcdMirror{keys: fsm.NewMirrored()}
	backend := &mirrorBackend{Mirrored: m.keys, refusal: limits.Refusal}
	m.servers = newServers(settings, creds, backend, nil)
	if backend.url, err = m.servers.listenForEtcd(etcdapi.Config{Cluster: mirrorCluster{backend}, ID: mirrorID, Mirror: limits}); err != nil {
		m.servers.close()
		return nil, err
	}
	m.loops.Go(func() { creds.admin.Follow(m.servers.streams, settings.Logger, nil) })
	m.loops.Go(func() { creds.certificate.Follow(m.servers.streams, settings.Logger, nil) })
	m.servers.serve(&m.loops, func(err error) { settings.Logger.Error("the etcd API is down", "err", err) })
	return m, nil
}

// Show moves to a later view, given all its items in order. Calls must not overlap.
func (m *EtcdMirror) Show(revision uint64, items iter.Seq[api.Item]) { m.keys.Advance(revision, items) }

// Close ends the watches, and stops.
func (m *EtcdMirror) Close() {
	m.servers.close()
	m.loops.Wait()
}

// mirrorBackend is a mirror as the service sees it. Every read is answered from the newest view.
type mirrorBackend struct {
	*fsm.Mirrored
	url     string
	refusal error
}

func (b *mirrorBackend) ReadStale() (*fsm.View, error) {
	if view := b.View(); view.Revision() > 0 {
		return view, nil
	}
	return nil, api.ErrNoLeader.Errorf("this mirror has no view to show yet")
}

func (b *mirrorBackend) Read(context.Context) (*fsm.View, error) { return b.ReadStale() }

func (b *mirrorBackend) HasLeader() bool { return b.View().Revision() > 0 }

func (b *mirrorBackend) Ready(context.Context) error {
	_, err := b.ReadStale()
	return err
}

func (b *mirrorBackend) WriteAll(_ context.Context, commands []*pb.Command) (results []*pb.Result) {
	for range commands {
		results = append(results, &pb.Result{Refusal: pb.NewRefusal(b.refusal)})
	}
	return results
}

func (b *mirrorBackend) TimeKeyLeases(context.Context, *pb.KeyLeaseQuery) ([]*pb.KeyLeaseTime, uint64, error) {
	return nil, 0, b.refusal
}

func (b *mirrorBackend) Renew(context.Context, string, api.RenewRequest) (api.Renewal, error) {
	return api.Renewal{}, b.refusal
}

func (b *mirrorBackend) Leave(context.Context, string) (uint64, error) { return 0, b.refusal }

func (*mirrorBackend) Members(*fsm.View) []ownership.Member { return nil }

func (*mirrorBackend) Status(context.Context) api.Status { return api.Status{} }

const mirrorID = "mirror"

// mirrorCluster shows a mirror as a cluster of one, so that a client which follows the member list stays with it.
type mirrorCluster struct{ backend *mirrorBackend }

func (mirrorCluster) Leadership() (id string, term uint64) { return mirrorID, 1 }

func (c mirrorCluster) Members(*fsm.View) []etcdapi.Member {
	return []etcdapi.Member{{ID: mirrorID, Name: mirrorID, URL: c.backend.url, Voter: true}}
}
