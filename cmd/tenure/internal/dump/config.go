package dump

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"github.com/tenure/tenure/api"
)

// The limits on all that a [Config] holds, with aliases and paths spelled out.
const (
	MaxBytes = 64 << 20
	MaxKeys  = 1_000_000
)

// Format is the syntax of a config file.
type Format string

// The formats that a [Config] reads.
const (
	YAML       Format = "yaml"
	JSON       Format = "json"
	Properties Format = "properties"
	Env        Format = "env"
)

// formatNamed returns the format for a name or an extension, or "".
func formatNamed(name string) Format {
	switch format := Format(strings.ToLower(strings.TrimPrefix(name, "."))); format {
	case YAML, JSON, Properties, Env:
		return format
	case "yml":
		return YAML
	}
	return ""
}

// formatOfFile returns the format that a file's name states, or "".
func formatOfFile(path string) Format {
	format := formatNamed(filepath.Ext(path))
	if format == "" && strings.HasPrefix(filepath.Base(path), ".env.") {
		return Env // as in .env.production
	}
	return format
}

// ConfigOptions says how config files are read.
type ConfigOptions struct {
	// Under, if set, is the prefix below which the keys are put.
	Under string
	// Format, if set, outranks the files' names.
	Format string
	// Document, if set, is the only YAML document to read. The first that is not empty is 1.
	Document int
}

// Config merges config files and directories into one set of keys. A value is
// kept as it was typed, whatever it would mean as a number or a truth value.
type Config struct {
	format   Format
	document int
	set      itemSet
}

// NewConfig returns a Config without keys.
func NewConfig(options ConfigOptions) (*Config, error) {
	under, err := optionalFolder(options.Under)
	format := formatNamed(options.Format)
	switch {
	case err != nil:
		return nil, err
	case format == "" && options.Format != "":
		return nil, fmt.Errorf("the format %q is unknown; choose yaml, json, properties or env", options.Format)
	}
	return &Config{format, options.Document, itemSet{under: under, bounded: true}}, nil
}

func optionalFolder(prefix string) (string, error) {
	if prefix == "" {
		return "", nil
	}
	return api.ParseFolder(prefix)
}

// Items returns the keys that were read, or lists all that collide or that the store would refuse.
func (c *Config) Items() ([]api.Item, error) { return c.set.all() }

// ReadFile adds the keys of a file. If neither its name nor the options state a
// format, what starts with a brace is JSON and all else is YAML: YAML would give
// a meaning to some mistakes in JSON.
func (c *Config) ReadFile(r io.Reader, name string) error {
	text, err := readText(r, MaxBytes)
	if err != nil {
		return err
	}
	format := cmp.Or(c.format, formatOfFile(name))
	braced := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	// YAML refuses some of JSON's escapes, so valid JSON is never left to it.
	if format == "" && braced || (format == "" || format == YAML) && json.Valid(text) {
		format = JSON
	}
	c.set.reading = place{file: name}
	switch {
	case format == "" || format == YAML:
		return readYAML(text, c.document, &c.set)
	case c.document > 1:
		return noSuchDocument(c.document, 1)
	case format == JSON:
		return readJSON(text, &c.set)
	}
	before := c.set.count()
	if format == Env {
		err = readEnv(text, &c.set)
	} else {
		err = readProperties(text, &c.set)
	}
	if err == nil && c.set.count() == before {
		return errors.New("the file holds no keys")
	}
	return err
}
