package mirror

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/backoff"
)

// A cache file is this line; then a cacheHeader, its items and its owners, one
// JSON value a line; then the SHA-256 of all that.
const cacheFormat = "tenure mirror cache 1\n"

const (
	// cachePause is the least time between two writes. A large cache also pauses
	// for cachePauseFactor times as long as it took to write.
	cachePause       = time.Second
	cachePauseFactor = 20
	// A cache is rewritten for its offsets alone, lest they expire: soon after a change
	// if they have moved, and then at ever longer intervals. After cacheRefresh it is rewritten in any case.
	cacheRefresh = 10 * time.Minute
)

// subject is what a mirror was asked to follow. A cache serves only the same subject.
type subject struct {
	// Prefix holds the prefixes, one a line.
	Prefix    string `json:"prefix"`
	As        string `json:"as,omitempty"`
	Topic     string `json:"topic"`
	Ownership bool   `json:"ownership"`
}

type cacheHeader struct {
	Subject  subject `json:"subject"`
	Revision uint64  `json:"revision"`
	Items    int     `json:"items"`
	Owners   int     `json:"owners"`
	origin
}

// cache keeps a recent view in a file.
type cache struct {
	path    string
	subject subject
	logger  *slog.Logger
	// changed holds a token while the view's contents are ahead of the file's.
	changed chan struct{}
}

func newCache(config Config, keys selection) *cache {
	return &cache{
		path:    config.CacheFile,
		subject: subject{strings.Join(keys.prefixes, "\n"), keys.as, config.Topic, config.Ownership},
		logger:  config.Logger.With("file", config.CacheFile),
		changed: make(chan struct{}, 1),
	}
}

// prepare makes the cache's directory, so that a bad path is found at Open rather than in an outage.
func (c *cache) prepare() error {
	if info, err := os.Stat(c.path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("the cache %s is not a regular file; name a file", c.path)
	}
	if err := os.MkdirAll(filepath.Dir(c.path), 0o700); err != nil {
		return fmt.Errorf("make the cache's directory: %w", err)
	}
	return nil
}

// load returns the cached view, if there is one that can be used.
func (c *cache) load() (*draft, cacheHeader, bool) {
	data, err := os.ReadFile(c.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, cacheHeader{}, false
	}
	d := newDraft(emptyView())
	var header cacheHeader
	if err == nil {
		header, err = decodeCache(data, d)
	}
	if err == nil && header.Subject != c.subject {
		err = fmt.Errorf("it is of another mirror, with %+v; give each mirror its own file", header.Subject)
	}
	if err != nil {
		c.logger.Warn("discarding the cache", "err", err)
		return nil, cacheHeader{}, false
	}
	return d, header, true
}

// run keeps the file close behind the newest state until the context ends.
func (c *cache) run(ctx context.Context, newest func() *state) {
	signal(c.changed) // Even an empty view is worth having.
	var (
		failing  bool
		began    time.Time
		progress int64
		refresh  = backoff.Backoff{Min: cachePause, Max: cacheRefresh}
	)
	for {
		select {
		case <-c.changed:
			refresh.Reset()
		case <-time.After(refresh.Next()):
			if newest().progress == progress && time.Since(began) < cacheRefresh {
				continue
			}
		case <-ctx.Done():
			return
		}
		s := newest()
		began, progress = time.Now(), s.progress
		err := c.save(s)
		if err != nil {
			signal(c.changed)
			if !failing {
				c.logger.Warn("the cache is falling behind", "err", err)
			}
		}
		failing = err != nil
		select {
		case <-time.After(max(cachePause, cachePauseFactor*time.Since(began))):
		case <-ctx.Done():
			return
		}
	}
}

// save replaces the file atomically: after a crash it holds the old view or the new.
func (c *cache) save(s *state) error {
	// Values may be secret. The temporary file stays beside the real one for that reason too.
	file, err := renameio.NewPendingFile(c.path, renameio.WithPermissions(0o600), renameio.WithTempDir(filepath.Dir(c.path)))
	if err == nil {
		defer file.Cleanup() //nolint:errcheck // It only removes what a failure left.
		if err = encodeCache(file, c.subject, s); err == nil {
			err = file.CloseAtomicallyReplace()
		}
	}
	if err != nil {
		return fmt.Errorf("write the mirror's cache: %w", err)
	}
	return nil
}

func encodeCache(w io.Writer, of subject, s *state) error {
	sum := sha256.New()
	body := bufio.NewWriter(io.MultiWriter(w, sum))
	if _, err := body.WriteString(cacheFormat); err != nil {
		return err
	}
	lines := json.NewEncoder(body)
	lines.SetEscapeHTML(false)
	if err := lines.Encode(cacheHeader{of, s.view.revision, s.view.items.Len(), s.view.owners.Len(), s.origin}); err != nil {
		return err
	}
	for item := range s.view.List("") {
		if err := lines.Encode(item); err != nil {
			return err
		}
	}
	for owner := range s.view.Owners("") {
		if err := lines.Encode(owner); err != nil {
			return err
		}
	}
	if err := body.Flush(); err != nil {
		return err
	}
	_, err := w.Write(sum.Sum(nil))
	return err
}

func decodeCache(data []byte, into *draft) (header cacheHeader, err error) {
	end := len(data) - sha256.Size
	if end < 0 || sha256.Sum256(data[:end]) != [sha256.Size]byte(data[end:]) {
		return header, errors.New("it is damaged: its checksum does not match")
	}
	body, ok := bytes.CutPrefix(data[:end], []byte(cacheFormat))
	if !ok {
		return header, errors.New("it was written by another version of Tenure")
	}
	lines := json.NewDecoder(bytes.NewReader(body))
	if err := lines.Decode(&header); err != nil {
		return header, err
	}
	for range header.Items {
		var item api.Item
		if err := lines.Decode(&item); err != nil {
			return header, err
		}
		into.put(item)
	}
	for range header.Owners {
		var owner Owner
		if err := lines.Decode(&owner); err != nil {
			return header, err
		}
		into.grant(owner)
	}
	return header, nil
}
