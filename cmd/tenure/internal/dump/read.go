package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tenure/tenure/api"
)

const maxDumpBytes = 2 << 30

// Dump is what a file holds for import.
type Dump struct {
	Items []api.Item
	// Warnings says what the file holds that the store will not.
	Warnings []string
	// KeysOnly says that the dump may have been made without its values. etcd's
	// format cannot tell that from values that are all empty.
	KeysOnly bool
}

// dumpReader gathers a Dump from any of the forms that hold keys.
type dumpReader struct {
	*jsonFile
	set itemSet
	// leased are the keys that end with their client, and are skipped.
	leased  []string
	flagged []string
	// valueless counts the keys whose value the dump leaves out.
	valueless int
}

// Read reads Tenure's export, or JSON in which etcd or Consul gives keys. It puts
// the keys below the prefix under, if that is set.
func Read(r io.Reader, under string) (Dump, error) {
	under, err := optionalFolder(under)
	if err != nil {
		return Dump{}, err
	}
	text, err := readText(r, maxDumpBytes)
	if err != nil {
		return Dump{}, err
	}
	f, err := openJSON(text)
	if err != nil {
		return Dump{}, notOneDocument(text, err)
	}
	d := dumpReader{jsonFile: f, set: itemSet{under: under}}
	if err := d.read(); err != nil {
		return Dump{}, err
	}
	items, err := d.set.all()
	return Dump{
		Items:    items,
		Warnings: append(warning("keys tied to a lease, a TTL or a session are skipped", d.leased), warning("Consul's flags are dropped", d.flagged)...),
		KeysOnly: len(items) > 0 && d.valueless == len(items),
	}, err
}

// read chooses the form. Tools such as jq reorder fields, so those that name it may come last.
func (d *dumpReader) read() error {
	if first, _ := d.peek(); first == '[' {
		return d.readList()
	}
	fields := d.fieldNames()
	if err := refuseForm(fields); err != nil {
		return err
	}
	switch {
	case fields.has("kvs") || fields.has("header") && fields.only("header", "more", "count"):
		return d.readEtcdRange()
	case fields.has("header") && fields.has("responses"):
		return d.readEtcdTxn()
	case fields.has("action") && fields.has("node"):
		return d.readEtcd2Reply()
	case fields.has("key") && fields.has("modifyindex"):
		_, line := d.peek()
		return d.readConsulEntry(line)
	case fields.has("header"):
		return fmt.Errorf("this is a reply of etcd's with %q, not one to a get; %s", fields, dumpEtcd)
	}
	if head := d.head(); head.Format == exportFormat {
		return readExport(d.jsonFile, head.Version, &d.set)
	}
	return errors.New(`this is not what "tenure export", "etcdctl get -w json" or "consul kv export" writes; for a map of keys to values, use "tenure apply"`)
}

// readList reads a list of keys, all in the form of the first.
func (d *dumpReader) readList() error {
	var readEntry func(line int) error
	return d.list(func(line int) error {
		if readEntry != nil {
			return readEntry(line)
		}
		switch fields := d.fieldNames(); {
		case fields.has("createrevision", "modrevision"):
			readEntry = d.readEtcdPair
		case fields.has("dir", "ttl", "index", "createdindex", "modifiedindex"):
			readEntry = d.readEtcd2Entry
		case fields.has("kv"):
			readEntry = d.readConsulOperation
		case fields.has("key") && fields.has("flags", "modifyindex"):
			readEntry = d.readConsulEntry
		case fields.has("key"):
			readEntry = d.readBareEntry
		case len(fields) == 0:
			return atLine(line, fmt.Errorf("this is a list without values, as Consul's ?keys gives; %s", dumpConsul))
		default:
			return atLine(line, fmt.Errorf("this is a list of entries with %q, and not of keys from etcd or Consul", fields))
		}
		return readEntry(line)
	})
}

// isPairList reports whether a list of the keys of etcd or Consul comes next, beyond doubt.
func (f *jsonFile) isPairList() bool {
	rest, isList := bytes.CutPrefix(bytes.TrimSpace(f.text), []byte("["))
	if !isList {
		return false
	}
	fields := fieldNamesOf(rest)
	return fields.has("key") && fields.has("flags", "modifyindex", "modrevision", "modifiedindex", "dir")
}

const (
	dumpEtcd   = `make a dump with "etcdctl get PREFIX --prefix -w json"`
	dumpConsul = `make a dump with "consul kv export PREFIX"`
)

// refuseForm names the objects of etcd and Consul that mention keys, but do not say what a store holds.
func refuseForm(fields fieldNames) error {
	switch {
	case fields.has("header") && fields.has("events", "created", "canceled"), fields.has("result") && len(fields) == 1:
		return errors.New(`this is from "etcdctl watch" or /v3/watch, which gives changes and not what a store holds; ` + dumpEtcd)
	case fields.has("header") && fields.has("deleted", "prevkv", "prevkvs"):
		return errors.New("this is etcd's reply to a put or a del, whose keys have since changed; " + dumpEtcd)
	case fields.has("compare", "success", "failure"):
		return errors.New(`this is a request to etcd's /v3/kv/txn; send it to Tenure's etcd API, or rewrite it for "tenure txn"`)
	case fields.has("key") && !fields.has("modifyindex"):
		return errors.New(`this is a single key, as in a request to etcd's /v3/kv/put; use "tenure put", or ` + dumpEtcd)
	case fields.has("errorcode", "error", "code") && fields.has("message"):
		return errors.New("this is an error from etcd, not a dump; read its message, and dump again")
	case fields.has("results") && fields.has("errors"):
		return errors.New("this is a reply from Consul's /v1/txn, which leaves out the values that were written; " + dumpConsul)
	}
	return nil
}

// notOneDocument explains text that is not valid JSON as a whole.
func notOneDocument(text []byte, invalid error) error {
	if first := bytes.TrimSpace(text)[0]; first != '{' && first != '[' {
		return errors.New(`this is not JSON; give etcdctl "-w json", or for a config file use "tenure apply"`)
	}
	dec := json.NewDecoder(bytes.NewReader(text))
	for range 2 {
		if dec.Decode(new(unread)) != nil {
			return invalid
		}
	}
	if err := refuseForm(fieldNamesOf(text)); err != nil {
		return err
	}
	return fmt.Errorf("%w; the file has several documents, so import each by itself", invalid)
}

// warning names the first few keys to which a loss applies, if there are any.
func warning(loss string, keys []string) []string {
	const named = 5
	switch {
	case len(keys) == 0:
		return nil
	case len(keys) > named:
		return []string{fmt.Sprintf("%s: %q and %d more", loss, keys[:named], len(keys)-named)}
	}
	return []string{fmt.Sprintf("%s: %q", loss, keys)}
}
