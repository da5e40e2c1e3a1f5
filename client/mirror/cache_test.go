package mirror

import (
	"bytes"
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tenure/tenure/api"
)

// cached leaves a cache of what following shows, and returns its bytes.
func (f *fixture) cached() []byte {
	f.t.Helper()
	f.config.CacheFile = filepath.Join(f.t.TempDir(), "new", "cache")
	if err := f.following().Close(); err != nil {
		f.t.Fatal(err)
	}
	data, err := os.ReadFile(f.config.CacheFile)
	if err != nil {
		f.t.Fatal(err)
	}
	return data
}

func TestCacheServesWithEverythingDown(t *testing.T) {
	f := newFixture(t)
	f.config.Ownership, f.config.CacheFile = true, filepath.Join(t.TempDir(), "cache")
	running := f.following()
	f.WriteOwnership(api.Event{Type: api.EventOwnerChanged, EntityType: "dev", EntityID: "a", Owner: "n1", FencingToken: 2})
	f.Write("/b=\x00\xff", "/x/1=", "/x/2")
	f.converge(running, 1)

	// It is written without a Close, which a crash would skip.
	f.await("the cache has caught up", func() bool {
		_, header, _ := running.cache.load()
		return header.Revision == f.Next.Revision
	})
	f.node.Close()
	f.Broker.Close()
	m := f.open()
	f.expect(m.View(), "/a=1 /b=\x00\xff /x/1=")
	if owner, _ := m.View().Owner(api.EntityID{Type: "dev", ID: "a"}); owner.Name != "n1" || owner.FencingToken != 2 {
		t.Errorf("the owner is %+v", owner)
	}
	if got, want := m.Status().AsOf, running.Status().AsOf; !got.Equal(want) {
		t.Errorf("the view is as of %v, want %v", got, want)
	}
	if info, err := os.Stat(f.config.CacheFile); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the cache is %v, %v", info, err)
	}
}

func TestCacheResumesWithoutASnapshot(t *testing.T) {
	f := newFixture(t)
	f.cached()
	f.Write("/a", "/c=2")
	f.converge(f.open(), 1)
}

func TestCacheOlderThanTombstonesIsRebuilt(t *testing.T) {
	f := newFixture(t)
	f.Route(compacted)
	f.config.CacheFile = filepath.Join(t.TempDir(), "cache")
	f.config.Client = nil
	f.Store("/vanished=1")
	f.Checkpoint()
	m := f.open()
	m.Close()
	old := *m.state.Load()
	d := newDraft(old.view)
	d.put(f.Items("/")[0])
	d.view.revision, old.view, old.AsOf = old.view.revision, d.view, time.Now().Add(-25*time.Hour)
	if err := m.cache.save(&old); err != nil {
		t.Fatal(err)
	}

	// Compaction has removed every trace of the key, its deletion included.
	f.Store("/vanished")
	f.Write("/a=2")
	f.Checkpoint()
	f.converge(f.open(), 0)
}

func TestUnusableCacheIsDiscarded(t *testing.T) {
	newer := func(data []byte) []byte {
		body := bytes.Replace(data[:len(data)-sha256.Size], []byte("cache 1"), []byte("cache 2"), 1)
		sum := sha256.Sum256(body)
		return slices.Concat(body, sum[:])
	}
	for name, c := range map[string]struct {
		file    func([]byte) []byte
		config  func(*Config)
		warning string
	}{
		"empty":           {file: func([]byte) []byte { return nil }, warning: "damaged"},
		"truncated":       {file: func(b []byte) []byte { return b[:len(b)/2] }, warning: "damaged"},
		"altered":         {file: func(b []byte) []byte { return bytes.Replace(b, []byte(`"1"`), []byte(`"3"`), 1) }, warning: "damaged"},
		"newer":           {file: newer, warning: "another version"},
		"other prefix":    {config: func(c *Config) { c.Prefix = "/x/" }, warning: "another mirror"},
		"other topic":     {config: func(c *Config) { c.Topic = topic }, warning: "another mirror"},
		"needs ownership": {config: func(c *Config) { c.Ownership = true }, warning: "another mirror"},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			data := f.cached()
			if c.config != nil {
				c.config(&f.config)
			} else if err := os.WriteFile(f.config.CacheFile, c.file(data), 0o600); err != nil {
				t.Fatal(err)
			}
			f.converge(f.open(), 2)
			if log := f.log.String(); !strings.Contains(log, "level=WARN") || !strings.Contains(log, c.warning) {
				t.Errorf("the log has no warning with %q:\n%s", c.warning, log)
			}
		})
	}
}

func TestViewsAndCachesCarryKeyInfo(t *testing.T) {
	f := newFixture(t)
	f.config.CacheFile = filepath.Join(t.TempDir(), "cache")
	m := f.following()
	info := api.KeyInfo{CreateRevision: 1, Version: 2, Spelling: api.SpellingBare}
	event := f.Store("/a=2")[0]
	event.KeyInfo = info
	f.Send(topic, event)
	running := f.settle(m)
	m.Close()
	for name, view := range map[string]*View{"view": running, "cache": f.open().View()} {
		if item, _ := view.Get("/a"); item.KeyInfo != info {
			t.Errorf("the %s has %+v", name, item)
		}
	}
}
