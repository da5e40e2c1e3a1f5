package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sync/errgroup"
)

const keyPrefix = "/bench/"

// A dataset is numbered keys. A value is random text that the key's number
// determines, so that any read can be checked.
type dataset struct {
	text       []byte
	valueBytes int
}

const distinctValues = 1 << 16

func newDataset(valueBytes int) dataset {
	const letters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	random := rand.New(rand.NewPCG(1, 1))
	text := make([]byte, distinctValues+valueBytes)
	for i := range text {
		text[i] = letters[random.IntN(len(letters))]
	}
	return dataset{text, valueBytes}
}

func (d dataset) key(n int) string { return keyPrefix + strconv.Itoa(100_000_000+n) }

func (d dataset) value(n int) []byte { return d.text[n%distinctValues:][:d.valueBytes:d.valueBytes] }

func (d dataset) write(ctx context.Context, s store, n int) (revision uint64, err error) {
	return s.put(ctx, d.key(n), d.value(n))
}

func (d dataset) read(ctx context.Context, s store, n int) error {
	value, err := s.get(ctx, d.key(n))
	if err == nil && !bytes.Equal(value, d.value(n)) {
		return fmt.Errorf("%s has a value that was not written to it", d.key(n))
	}
	return err
}

// overwrite is an operation that writes one of the first keys, at random.
func (d dataset) overwrite(s store, keys int) operation {
	return func(ctx context.Context) error {
		_, err := d.write(ctx, s, rand.IntN(keys))
		return err
	}
}

// readAny is an operation that reads one of the first keys, at random.
func (d dataset) readAny(s store, keys int) operation {
	return func(ctx context.Context) error { return d.read(ctx, s, rand.IntN(keys)) }
}

// readAll lists a store that holds the first keys, and no others.
func (d dataset) readAll(ctx context.Context, s store, keys int) error {
	listed, right := 0, 0
	err := s.list(ctx, func(key string, value []byte) {
		if key == d.key(listed) && bytes.Equal(value, d.value(listed)) {
			right++
		}
		listed++
	})
	if err == nil && (listed != keys || right != keys) {
		return fmt.Errorf("a list of %d keys has %d, of which %d are right", keys, listed, right)
	}
	return err
}

// fill grows the store to the given number of keys.
func (t *trial) fill(s store, keys int) {
	const chunk, loaders = 1000, 8
	_, have := t.state(s)
	ctx, cancel := context.WithTimeout(context.Background(), longPatience)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(loaders)
	for first := have; first < keys; first += chunk {
		group.Go(func() error {
			var pairs []pair
			for n := first; n < min(first+chunk, keys); n++ {
				pairs = append(pairs, pair{t.data.key(n), t.data.value(n)})
			}
			return s.putAll(ctx, pairs)
		})
	}
	t.must(group.Wait())
	if _, have = t.state(s); have != keys {
		t.Fatalf("%d keys were loaded, but the store has %d", keys, have)
	}
}

func (t *trial) state(s store) (revision uint64, keys int) {
	ctx, cancel := patiently()
	defer cancel()
	revision, keys, err := s.state(ctx)
	t.must(err)
	return revision, keys
}
