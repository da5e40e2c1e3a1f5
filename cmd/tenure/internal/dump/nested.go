package dump

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/api"
)

type nodeKind int

const (
	scalarNode nodeKind = iota
	blankNode           // nothing in YAML, and null in JSON
	mapNode
	listNode
)

// node is a value of YAML or JSON. The aliases of a node share it.
type node struct {
	kind    nodeKind
	text    []byte
	members []member
	// keys counts the keys below it, so that aliases are refused before they are spelled out.
	keys int
}

// member is an entry of a map, or an item of a list.
type member struct {
	name string
	line int
	*node
}

func (n *node) isCollection() bool { return n.kind == mapNode || n.kind == listNode }

// append adds a member. That of a list is named by its position.
func (n *node) append(m member) error {
	if n.kind == listNode {
		m.name = strconv.Itoa(len(n.members))
	}
	n.members = append(n.members, m)
	if n.keys += max(m.keys, 1); n.keys > MaxKeys {
		return errExpansion()
	}
	return nil
}

// addDocument adds a key for each scalar, and for each map or list that is empty.
func (s *itemSet) addDocument(line int, root *node) error {
	switch {
	case root.kind == listNode && s.under == "":
		return atLine(line, errors.New("the file must be a map of keys to values, and is a list; to number its items below a prefix, add --under"))
	case !root.isCollection():
		return atLine(line, errors.New("the file must be a map of keys to values, as in /app/greeting: hello; for a .properties or .env file, add --format"))
	}
	nested := slices.ContainsFunc(root.members, member.isCollection)
	for _, m := range root.members {
		// In a plain map of keys to values, a blank is more likely a slip than a value.
		if m.kind == blankNode && (!nested || strings.HasPrefix(m.name, "/")) {
			return noValue(m.line, m.name)
		}
	}
	return s.addMembers(make([]byte, 0, 2*api.MaxKeyBytes), root)
}

// addMembers takes a path that is empty or ends in a slash.
func (s *itemSet) addMembers(path []byte, parent *node) error {
	seen := map[string]member{}
	for _, m := range parent.members {
		path := append(path, m.name...)
		first, repeated := seen[m.name]
		var err error
		switch {
		case m.isCollection() && strings.HasPrefix(m.name, "/"):
			// It could mean either keys below the key, or one value in some encoding.
			err = atLine(m.line, fmt.Errorf("the value of %q is a map or a list; quote it to store it as text, or drop the key's first slash to store keys below it", m.name))
		case repeated && (m.keys > 0 || first.keys > 0): // The set finds those that give one key twice.
			err = atLine(m.line, fmt.Errorf("the key %q is repeated from line %d; join the two", path, first.line))
		case m.keys == 0 || len(path) == 0 || len(path) > api.MaxKeyBytes:
			err = s.add(m.line, string(path), m.text)
		default:
			err = s.addMembers(append(path, '/'), m.node)
		}
		if err != nil {
			return err
		}
		seen[m.name] = m
	}
	return nil
}

func noValue(line int, key string) error {
	return atLine(line, fmt.Errorf(`the key %q has no value; write "" for an empty one`, key))
}

func readJSON(text []byte, set *itemSet) error {
	f, err := openJSON(text)
	if err != nil {
		return err
	}
	switch head := f.head(); {
	case head.Format == exportFormat:
		return readExport(f, head.Version, set)
	case head.Header.ClusterID != nil || head.Action != "" && (head.Node.Dir || head.Node.ModifiedIndex != nil) || f.isPairList():
		return errors.New(`this is a dump from etcd or Consul, not a config file; use "tenure import"`)
	}
	_, line := f.peek()
	root, err := f.node()
	if err != nil {
		return err
	}
	return set.addDocument(line, root)
}

// node reads the value that comes next.
func (f *jsonFile) node() (*node, error) {
	n := new(node)
	readMember := func(line int, name string) error {
		value, err := f.node()
		if err != nil {
			return err
		}
		return n.append(member{name, line, value})
	}
	switch first, _ := f.peek(); first {
	case '{':
		n.kind = mapNode
		return n, f.object(readMember)
	case '[':
		n.kind = listNode
		return n, f.list(func(line int) error { return readMember(line, "") })
	case 'n':
		n.kind = blankNode
		return n, f.skip()
	case '"':
		var text string
		err := f.dec.Decode(&text)
		n.text = []byte(text)
		return n, err
	}
	return n, f.dec.Decode((*json.RawMessage)(&n.text))
}
