package clustertest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/cluster-test/internal/rig"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// fortress is three nodes with every safeguard, each with its own copy of the cluster secret.
type fortress struct {
	*rig.Cluster
	t         *testing.T
	authority *rig.Authority
	// files holds admin-token, cert and key, which the nodes share, and a secret for each.
	files              string
	secret, adminToken string
}

// newFortress lays the cluster out, and starts nothing.
func newFortress(t *testing.T, authority *rig.Authority, cfg rig.Config) *fortress {
	f := &fortress{t: t, authority: authority, files: rig.TempDir(t), secret: keygen(t), adminToken: keygen(t)}
	f.certify(authority)
	cfg.Flags = append(cfg.Flags, "--admin-token-file", f.write("admin-token", f.adminToken), "--tls-cert", f.path("cert"), "--tls-key", f.path("key"))
	f.Cluster = rig.New(t, cfg)
	for _, n := range f.Nodes {
		n.Flags = append(n.Flags, "--secret-file", f.write(n.Name, f.secret))
	}
	return f
}

func keygen(t *testing.T) string {
	return strings.TrimSpace(rig.Output(t, "", rig.Tenure(t), "keygen"))
}

func (f *fortress) path(name string) string { return filepath.Join(f.files, name) }

// write replaces a file in one step, and returns its path.
func (f *fortress) write(name string, lines ...string) string {
	check(f.t, os.WriteFile(f.path("draft"), []byte(strings.Join(lines, "\n")+"\n"), 0o600))
	check(f.t, os.Rename(f.path("draft"), f.path(name)))
	return f.path(name)
}

func (f *fortress) certify(authority *rig.Authority) {
	cert, key := authority.Issue(rand.Text())
	check(f.t, os.Rename(cert, f.path("cert")))
	check(f.t, os.Rename(key, f.path("key")))
	f.authority = authority
}

func (f *fortress) start() {
	for _, n := range f.Nodes {
		n.Start()
	}
	f.awaitHealth(f.Nodes...)
}

// awaitHealth waits until the nodes report no problem, and returns their leader.
func (f *fortress) awaitHealth(nodes ...*rig.Node) (leader *rig.Node) {
	f.t.Helper()
	for _, n := range nodes {
		c := f.client(f.adminToken, n)
		wait.For(f.t, n.Name+" to be healthy", func() error {
			status, err := c.Status(f.t.Context())
			if err != nil || status.Leader == "" || len(status.Problems) > 0 {
				return errors.Join(err, fmt.Errorf("the leader is %q, and the problems are %q", status.Leader, status.Problems))
			}
			leader = f.Node(status.Leader)
			return nil
		})
	}
	return leader
}

func urls(nodes []*rig.Node) (all []string) {
	for _, n := range nodes {
		all = append(all, "https://"+n.Listen.HTTP)
	}
	return all
}

func (f *fortress) client(token string, nodes ...*rig.Node) *client.Client {
	c, err := client.New(client.Config{Endpoints: urls(nodes), Token: token, TLS: f.authority.Trust(), Timeout: wait.Patience})
	check(f.t, err)
	f.t.Cleanup(c.Close)
	return c
}

// cli returns a command line for the admin. Flags among the arguments override its own.
func (f *fortress) cli(args ...string) []string {
	return slices.Concat([]string{rig.Tenure(f.t), "--timeout", "1m", "--tls-ca", f.authority.File, "--token-file", f.path("admin-token")},
		args, []string{"--endpoints", strings.Join(urls(f.Nodes), ",")})
}

// fails runs a command that must fail with a message that holds the text.
func (f *fortress) fails(text string, argv ...string) {
	f.t.Helper()
	if result := rig.Exec(f.t, "", argv...); result.Status == 0 || !strings.Contains(result.Stderr, text) {
		f.t.Errorf("%q: got status %d and %q, want a failure with %q", argv, result.Status, result.Stderr, text)
	}
}

// keepWriting writes through each client until the function that it returns is called. No write may fail.
func (f *fortress) keepWriting(clients ...*client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(f.t.Context())
	done := make(chan error)
	for i, c := range clients {
		go func() {
			var err error
			for err == nil {
				_, err = c.Put(ctx, fmt.Sprint("/load/", i), nil)
			}
			if ctx.Err() != nil {
				err = nil
			}
			done <- err
		}()
	}
	return func() {
		cancel()
		for range clients {
			check(f.t, <-done)
		}
	}
}

func (f *fortress) checkLogsLack(secrets ...string) {
	for _, n := range f.Nodes {
		for _, secret := range append(secrets, f.secret, f.adminToken) {
			if strings.Contains(n.Log(), secret) {
				f.t.Errorf("the log of %s holds the secret %q", n.Name, secret)
			}
		}
	}
}
