package dump

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
)

// consulEntry is a key as "consul kv export", /v1/kv and /v1/txn have it.
type consulEntry struct {
	key, session, verb string
	value              []byte
	flags              json.Number
}

func (d *dumpReader) decodeConsul() (e consulEntry, err error) {
	f := d.jsonFile
	err = f.record(into(f, "key", &e.key), into(f, "value", &e.value), into(f, "flags", &e.flags), into(f, "session", &e.session), into(f, "verb", &e.verb))
	return e, err
}

func (d *dumpReader) addConsul(line int, e consulEntry) error {
	if e.session != "" {
		d.leased = append(d.leased, e.key)
		return nil
	}
	if e.value == nil {
		d.valueless++
	}
	if !equals(e.flags, 0) {
		d.flagged = append(d.flagged, e.key)
	}
	return d.set.add(line, e.key, e.value)
}

func (d *dumpReader) readConsulEntry(line int) error {
	entry, err := d.decodeConsul()
	if err != nil {
		return err
	}
	return d.addConsul(line, entry)
}

// readBareEntry reads an entry without flags, which "consul kv import" takes. Many
// other lists have a key and a value too, and plain words can pass for base64, so
// it refuses an entry that is more likely one of theirs.
func (d *dumpReader) readBareEntry(line int) error {
	fields := d.fieldNames()
	if fields.has("flags") {
		return d.readConsulEntry(line)
	}
	entry, err := d.decodeConsul()
	decodedKey, keyErr := base64.StdEncoding.DecodeString(entry.key)
	var doubt string
	switch {
	case err != nil:
		return fmt.Errorf(`%w; a list of keys and values is read as "consul kv import" does, with values in base64`, err)
	case !fields.only("key", "value", "namespace", "partition"):
		doubt = fmt.Sprintf("it has the fields %q", fields)
	case strings.HasPrefix(entry.key, "/"):
		doubt = "Consul's keys do not start with a slash"
	case !isText(entry.value):
		doubt = "its value may be plain text"
	case keyErr == nil && isText(decodedKey) && (strings.HasSuffix(entry.key, "=") || strings.Contains(string(decodedKey), "/")):
		doubt = "its key seems to be in base64, as etcd's are"
	default:
		return d.addConsul(line, entry)
	}
	return atLine(line, fmt.Errorf(`the entry for %q may not be Consul's: %s; add "flags":0 if it is, with its value in base64`, entry.key, doubt))
}

// readConsulOperation reads an entry of a request to /v1/txn.
func (d *dumpReader) readConsulOperation(line int) error {
	var entry consulEntry
	err := d.record(field{"kv", func() (err error) {
		entry, err = d.decodeConsul()
		return err
	}})
	switch {
	case err != nil:
		return err
	case entry.verb != "set":
		return atLine(line, fmt.Errorf(`this is a list of operations or events, as for Consul's /v1/txn, of which only the verb "set" can be imported, and not %q`, entry.verb))
	}
	return d.addConsul(line, entry)
}
