package dump

import (
	"encoding/json"
	"errors"
	"fmt"
)

// readEtcd reads a range response. etcdctl writes its integers bare, and etcd's
// HTTP gateway quotes them; both leave out what is zero or empty.
func readEtcd(f *jsonFile) (Dump, error) {
	var (
		set            itemSet
		leased         []string
		more, anyValue bool
		count          json.Number
	)
	readPair := func(line int) error {
		var (
			key, value []byte
			lease      json.Number
		)
		if err := f.record(into(f, "key", &key), into(f, "value", &value), into(f, "lease", &lease)); err != nil {
			return err
		}
		anyValue = anyValue || len(value) > 0
		if !equals(lease, 0) {
			leased = append(leased, string(key))
			return nil
		}
		return set.add(line, string(key), value)
	}
	err := f.record(field{"kvs", func() error { return f.list(readPair) }}, into(f, "more", &more), into(f, "count", &count))
	held := len(set.items) + len(leased)
	switch {
	case err != nil:
		return Dump{}, err
	case more:
		return Dump{}, fmt.Errorf(`the dump is incomplete: it ends after %d keys with "more":true; dump again without --limit`, held)
	case count != "" && !equals(count, held):
		return Dump{}, fmt.Errorf(`the dump is incomplete: it holds %d keys, but its "count" is %s; dump again`, held, count)
	}
	return Dump{
		Items:    set.items,
		Warnings: warning("keys tied to an etcd lease are skipped", leased),
		KeysOnly: len(set.items) > 0 && !anyValue,
	}, nil
}

func readConsul(f *jsonFile) (Dump, error) {
	var (
		set     itemSet
		flagged []string
	)
	err := f.list(func(line int) error {
		var (
			key   string
			value []byte
			flags json.Number
		)
		if err := f.record(into(f, "key", &key), into(f, "value", &value), into(f, "flags", &flags)); err != nil {
			return err
		}
		// Without "flags" it is some other list, whose values may only look like base64.
		if value == nil || flags == "" {
			return atLine(line, errors.New(`an entry of "consul kv export" has "key", "flags" and "value", and this one does not`))
		}
		if !equals(flags, 0) {
			flagged = append(flagged, key)
		}
		return set.add(line, key, value)
	})
	if err != nil {
		return Dump{}, err
	}
	return Dump{Items: set.items, Warnings: warning("Consul's flags are dropped", flagged)}, nil
}
