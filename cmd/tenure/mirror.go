package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/tenure/tenure/client"
	"github.com/tenure/tenure/client/mirror"
	"github.com/tenure/tenure/cmd/tenure/internal/sidecar"
	"github.com/tenure/tenure/node"
)

// mirrorFlags is the flags of tenure mirror.
type mirrorFlags struct {
	mirror.Config
	out, outMode, statusFile string
	check, exec              string
	timeout                  time.Duration
	etcd                     node.EtcdMirrorConfig
}

func newMirrorCommand(flags *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "mirror --prefix P (--out FILE | --etcd-addr ADDR)",
		Short: "Follow a prefix from Kafka, for a gateway that reads a file or speaks etcd",
		Long: `Keep a JSON file equal to the keys under some prefixes, and run a command after each change.

The file is replaced atomically, and always holds the store at one revision. It
starts from a snapshot, and then follows Kafka without asking the cluster.
SIGHUP, or deleting the file, has it written again.

--etcd-addr serves the same view to a gateway that speaks etcd's API, such as Traefik.

--check judges each new view first. If it fails, the gateway keeps the last view that passed.
It needs --out or --cache, to keep that view across a restart.

Both commands run in sh with TENURE_MIRROR_FILE and TENURE_MIRROR_REVISION set.
No key or value is passed to them. One that fails is run again until it succeeds.`,
		Example: `  tenure mirror --prefix /routes/ --out routes.json
  tenure mirror --prefix /routes/ --out routes.json --cache routes.cache --exec 'nginx -s reload'
  tenure mirror --prefix /traefik/ --etcd-addr 127.0.0.1:2379 --cache traefik.cache
  tenure mirror --prefix /canary/ --as /routes/ --out routes.json --check './validate "$TENURE_MIRROR_FILE"'`,
		Args: arguments(0, 0),
	}
	var f mirrorFlags
	set := cmd.Flags()
	kafka := addKafkaFlags(set, devBroker)
	set.StringArrayVar(&f.Prefixes, "prefix", []string{"/"}, "the `PREFIX` of the keys to mirror; repeat it for several")
	set.StringVar(&f.As, "as", "", "show the keys under this `PREFIX` instead of their own")
	set.StringVar(&f.Name, "name", "", "report what the gateway has applied under this `NAME`, for tenure gateways and apply --wait")
	set.BoolVar(&f.Ownership, "ownership", false, "also mirror the owner of each entity")
	set.StringVar(&f.out, "out", "", "the JSON `FILE` to keep")
	set.StringVar(&f.outMode, "out-mode", "", "the file's `MODE`, such as 640 (default: the one that it has)")
	set.StringVar(&f.etcd.Addr, "etcd-addr", "", "the `address` at which to serve etcd's reads and watches")
	set.StringVar(&f.etcd.Advertise, "etcd-advertise", "", "the `address` at which clients reach --etcd-addr")
	set.StringVar(&f.etcd.PasswordFile, "password-file", "", "the `file` with the password for --etcd-addr")
	set.StringVar(&f.etcd.TLSCert, "tls-cert", "", "the PEM `file` with the certificate for --etcd-addr")
	set.StringVar(&f.etcd.TLSKey, "tls-key", "", "the PEM `file` with the key of --tls-cert")
	set.BoolVar(&f.etcd.Insecure, "insecure", false, "serve --etcd-addr off loopback without a password or TLS")
	set.StringVar(&f.check, "check", "", "a shell `COMMAND` that must succeed on a view before it is shown")
	set.StringVar(&f.exec, "exec", "", "a shell `COMMAND` to run after each replacement of the file")
	set.DurationVar(&f.timeout, "exec-timeout", 30*time.Second, "how long either command may run before it is killed")
	set.StringVar(&f.CacheFile, "cache", "", "a `FILE` from which to start, even with the cluster and Kafka down")
	set.StringVar(&f.statusFile, "status-file", "", "a JSON `FILE` that says how current the mirror and the gateway are, for health checks")
	set.DurationVar(&f.StaleAfter, "stale-after", 10*time.Second, "how long without word from the leader makes the mirror stale")
	kafkaOnly := set.Bool("kafka-only", false, "never contact the cluster; the prefix must be on a compacted route")

	cmd.RunE = flags.run(func(ctx context.Context, c *client.Client, p *printer, _ []string) error {
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer signal.Stop(hangups)
		if !*kafkaOnly {
			f.Client = c
		}
		if set.Changed("kafka-topic") {
			f.Topic = kafka.topic
		}
		f.Kafka, f.Logger = kafka.connection, slog.New(slog.NewTextHandler(p.stderr, nil))
		config, err := f.sidecar(p.stderr)
		if err != nil {
			return usageError(cmd, err)
		}
		if f.etcd.Addr != "" {
			f.etcd.Prefixes, f.etcd.Cluster, f.etcd.Logger = f.shownPrefixes(), flags.endpoints, f.Logger
			server, err := node.ServeEtcdMirror(f.etcd)
			if err != nil {
				return err
			}
			defer server.Close()
			config.Outputs = append(config.Outputs, etcdOutput{server})
		}
		config.Again = hangups
		return sidecar.Run(ctx, config)
	})
	return cmd
}

// etcdOutput shows the views to etcd's clients.
type etcdOutput struct{ server *node.EtcdMirror }

func (o etcdOutput) Show(_ context.Context, view *mirror.View, _ bool) error {
	o.server.Show(view.Revision(), view.List("/"))
	return nil
}

func (f mirrorFlags) sidecar(stderr io.Writer) (config sidecar.Config, _ error) {
	switch {
	case f.out == "" && f.etcd.Addr == "":
		return config, errors.New("name the file to keep with --out, or the address to serve with --etcd-addr")
	case f.out == "" && (f.exec != "" || f.Ownership):
		return config, errors.New("--exec and --ownership are about the file; name it with --out")
	case f.check != "" && f.out == "" && f.CacheFile == "":
		return config, errors.New("--check needs a file in which the last view that passed survives a restart; add --cache or --out")
	case f.timeout <= 0:
		return config, errors.New("--exec-timeout must be positive")
	}
	mode, err := strconv.ParseUint(f.outMode, 8, 9)
	if f.outMode != "" && (err != nil || mode == 0) {
		return config, fmt.Errorf("--out-mode is %q; give permissions in octal, such as 640", f.outMode)
	}
	config = sidecar.Config{Mirror: f.Config, StatusFile: f.statusFile}
	if f.out != "" {
		config.Outputs = append(config.Outputs, &sidecar.ViewFile{
			File: sidecar.File{Path: f.out, Mode: fs.FileMode(mode), Logger: f.Logger}, Owners: f.Ownership,
			Exec: sidecar.Command{Flag: "--exec", Line: f.exec, Timeout: f.timeout, Output: stderr},
		})
	}
	// The cache holds the newest view, which may be one that was refused.
	var passedFile string
	if f.check != "" && f.CacheFile != "" {
		passedFile = f.CacheFile + ".passed"
		config.Outputs = append(config.Outputs, &sidecar.ViewFile{
			File: sidecar.File{Path: passedFile, Mode: 0o600, Logger: f.Logger}, Owners: f.Ownership, Quiet: true,
		})
	}
	if err := checkReplaceable(f.out, f.statusFile, f.CacheFile, passedFile); err != nil {
		return config, err
	}
	if f.check != "" {
		config.Check = sidecar.Command{Flag: "--check", Line: f.check, Timeout: f.timeout, Output: stderr}.Check(f.Ownership)
		config.Passed = f.newestViewIn(passedFile, f.out)
	}
	return config, nil
}

// newestViewIn returns nil if none of the files holds a view of the keys that this mirror shows.
func (f mirrorFlags) newestViewIn(files ...string) (newest *mirror.View) {
	for _, file := range files {
		view, err := sidecar.ReadView(file)
		if err == nil && !f.couldShow(view) {
			err = errors.New("it has keys under other prefixes")
		}
		switch {
		case err == nil && (newest == nil || view.Revision() > newest.Revision()):
			newest = view
		case err != nil && !errors.Is(err, fs.ErrNotExist):
			f.Logger.Warn("cannot take this file as the last view that passed", "file", file, "err", err)
		}
	}
	return newest
}

func (f mirrorFlags) shownPrefixes() []string {
	if f.As != "" {
		return []string{f.As}
	}
	return f.Prefixes
}

func (f mirrorFlags) couldShow(view *mirror.View) bool {
	shown := f.shownPrefixes()
	for item := range view.List("/") {
		if !slices.ContainsFunc(shown, func(prefix string) bool { return strings.HasPrefix(item.Key[1:], strings.TrimPrefix(prefix, "/")) }) {
			return false
		}
	}
	return true
}

func checkReplaceable(files ...string) error {
	taken := map[string]bool{}
	for _, file := range files {
		if file == "" {
			continue
		}
		// Replacing a device or a directory would do harm, and a symbolic link would be lost.
		if info, err := os.Lstat(file); err == nil && !info.Mode().IsRegular() {
			return fmt.Errorf("%s is not a regular file, so it cannot be replaced", file)
		}
		path, err := filepath.Abs(file)
		if err != nil {
			return err
		}
		if taken[path] {
			return fmt.Errorf("%s is named twice; --out, --status-file and --cache each need their own file", file)
		}
		taken[path] = true
	}
	return nil
}
