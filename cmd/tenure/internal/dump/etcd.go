package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/tenure/tenure/api"
)

// readEtcdRange reads a range response. etcdctl writes its integers bare, and
// etcd's HTTP gateway quotes them; both leave out what is zero or empty.
func (d *dumpReader) readEtcdRange() error {
	var (
		held  int
		more  bool
		count json.Number
	)
	readPair := func(line int) error {
		held++
		return d.readEtcdPair(line)
	}
	switch err := d.record(d.listOf("kvs", readPair), into(d.jsonFile, "more", &more), into(d.jsonFile, "count", &count)); {
	case err != nil:
		return err
	case more:
		return fmt.Errorf(`the dump is incomplete: it ends after %d keys with "more":true; dump again without --limit`, held)
	case count != "" && !equals(count, held):
		return fmt.Errorf(`the dump is incomplete: it holds %d keys, but its "count" is %s; dump again`, held, count)
	}
	return nil
}

func (d *dumpReader) readEtcdPair(line int) error {
	var (
		key, value []byte
		lease      json.Number
	)
	if err := d.record(into(d.jsonFile, "key", &key), into(d.jsonFile, "value", &value), into(d.jsonFile, "lease", &lease)); err != nil {
		return err
	}
	if !equals(lease, 0) {
		d.leased = append(d.leased, string(key))
		return nil
	}
	if len(value) == 0 {
		d.valueless++
	}
	spelling := api.SpellingBare
	if bytes.HasPrefix(key, []byte("/")) {
		spelling = api.SpellingSlash
	}
	return d.set.addSpelled(line, string(key), value, spelling)
}

// readEtcdTxn reads the reply to a transaction of gets, which is how several
// prefixes are dumped at one revision.
func (d *dumpReader) readEtcdTxn() error {
	var readResponse func(line int) error
	readResponse = func(line int) error {
		return d.object(func(_ int, name string) error {
			switch plainName(name) {
			case "response": // etcdctl adds this level.
				return readResponse(line)
			case "responserange":
				return d.readEtcdRange()
			}
			return atLine(line, fmt.Errorf("this is etcd's reply to a transaction with a %q, and not only gets; %s", name, dumpEtcd))
		})
	}
	return d.record(d.listOf("responses", readResponse))
}

// etcd2Tree is what a listing from etcd's v2 API shows of its own depth.
type etcd2Tree struct {
	deep  bool     // a directory below the first has keys
	empty []string // the directories without any
}

// readEtcd2Reply reads the reply to a GET of /v2/keys.
func (d *dumpReader) readEtcd2Reply() error {
	if action := d.head().Action; action != "get" {
		return fmt.Errorf("this is the reply to a %q of etcd's v2 API; make a dump with GET /v2/keys/?recursive=true", action)
	}
	var tree etcd2Tree
	err := d.record(field{"node", func() error {
		_, line := d.peek()
		return d.readEtcd2Node(line, 0, &tree)
	}})
	if err == nil && !tree.deep && len(tree.empty) > 0 {
		return fmt.Errorf("this listing from etcd's v2 API shows no keys in the directory %q; list again with recursive=true, or remove the directories that are really empty", tree.empty[0])
	}
	return err
}

// readEtcd2Entry reads an entry of the flat lists that tools for the v2 API write.
func (d *dumpReader) readEtcd2Entry(line int) error { return d.readEtcd2Node(line, 0, new(etcd2Tree)) }

func (d *dumpReader) readEtcd2Node(line, depth int, tree *etcd2Tree) error {
	var (
		key      string
		value    *string
		dir      bool
		ttl      json.Number
		children int
	)
	readChild := func(line int) error {
		children++
		return d.readEtcd2Node(line, depth+1, tree)
	}
	f := d.jsonFile
	switch err := f.record(into(f, "key", &key), into(f, "value", &value), into(f, "dir", &dir), into(f, "ttl", &ttl), f.listOf("nodes", readChild)); {
	case err != nil:
		return err
	case dir && !equals(ttl, 0) && children > 0:
		return atLine(line, fmt.Errorf("the directory %q has a TTL, which its keys would lose; remove it from the file, or remove its ttl", key))
	case dir && depth > 0 && children == 0:
		tree.empty = append(tree.empty, key)
	case dir:
		tree.deep = tree.deep || depth > 0
	case value == nil:
		return atLine(line, errors.New(`a key of etcd's v2 API has a "value", and this one does not`))
	case !equals(ttl, 0):
		d.leased = append(d.leased, key)
	default:
		return d.set.add(line, key, []byte(*value))
	}
	return nil
}
