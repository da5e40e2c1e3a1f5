package dump

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tenure/tenure/api"
)

const maxMapBytes = 64 << 20

// ReadMap reads a JSON or YAML map of keys to values. A scalar is kept as it was
// typed, whatever it would mean as a number or a truth value.
//
// What starts with a brace is JSON, unless the file's name says YAML: YAML
// would give a meaning to some mistakes in JSON.
func ReadMap(r io.Reader, name string) ([]api.Item, error) {
	text, err := readText(r, maxMapBytes)
	if err != nil {
		return nil, err
	}
	extension := strings.ToLower(filepath.Ext(name))
	namedYAML := extension == ".yaml" || extension == ".yml"
	braced := bytes.HasPrefix(bytes.TrimSpace(text), []byte("{"))
	read := readYAMLMap
	if extension == ".json" || (braced && (!namedYAML || json.Valid(text))) {
		read = readJSONMap
	}
	var set itemSet
	if err := read(text, &set); err != nil {
		return nil, err
	}
	return set.items, nil
}

func readJSONMap(text []byte, set *itemSet) error {
	f, err := openJSON(text)
	if err != nil {
		return err
	}
	return f.object(func(line int, key string) error {
		switch first, _ := f.peek(); first {
		case '{', '[':
			return notScalar(line, key)
		case 'n':
			return noValue(line, key)
		case '"':
			var value string
			if err := f.dec.Decode(&value); err != nil {
				return err
			}
			return set.add(line, key, []byte(value))
		}
		var typed json.RawMessage
		if err := f.dec.Decode(&typed); err != nil {
			return err
		}
		return set.add(line, key, typed)
	})
}

func readYAMLMap(text []byte, set *itemSet) error {
	root, err := onlyDocument(text)
	if err != nil {
		return err
	}
	if root.Kind != yaml.MappingNode {
		return atLine(root.Line, errors.New("the file must be a map of keys to values, as in /app/greeting: hello"))
	}
	for i := 0; i < len(root.Content); i += 2 {
		line, key := root.Content[i].Line, unalias(root.Content[i])
		if key.Kind != yaml.ScalarNode {
			return atLine(line, errors.New("a key must be text; quote it"))
		}
		value, err := yamlValue(line, key.Value, unalias(root.Content[i+1]))
		if err != nil {
			return err
		}
		if err := set.add(line, key.Value, value); err != nil {
			return err
		}
	}
	return nil
}

// onlyDocument returns the root of the one YAML document that is not empty.
func onlyDocument(text []byte) (root *yaml.Node, err error) {
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := dec.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the file holds no keys; write {} if that is meant")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, yamlMistake(text, err)
		case isBlank(document.Content[0]):
		case root != nil:
			return nil, atLine(document.Line, errors.New("a second document starts here; join the two maps"))
		default:
			root = document.Content[0]
		}
	}
}

// yamlMistake puts the parser's error in the form of all others.
func yamlMistake(text []byte, err error) error {
	mistake, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return err
	}
	line, message := mistake.Mark.Line, mistake.Message
	if line == 0 { // A forbidden character is found before lines are counted.
		line = 1 + bytes.Count(text[:min(mistake.Mark.Index, len(text))], []byte("\n"))
	}
	if begun := mistake.ContextMark.Line; begun != 0 && begun != line {
		message += fmt.Sprintf(", %s from line %d", mistake.ContextMsg, begun)
	}
	return atLine(line, fmt.Errorf("this is not valid YAML: %s", message))
}

func yamlValue(line int, key string, node *yaml.Node) ([]byte, error) {
	switch {
	case node.Kind != yaml.ScalarNode:
		return nil, notScalar(line, key)
	case isBlank(node):
		return nil, noValue(line, key)
	case node.Tag == "!!binary":
		value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(node.Value), ""))
		if err != nil {
			return nil, atLine(line, fmt.Errorf("the value of %q: %w", key, err))
		}
		return value, nil
	case !strings.HasPrefix(node.Tag, "!!"):
		return nil, atLine(line, fmt.Errorf("the value of %q starts with %s, which YAML takes for a tag; quote it", key, node.Tag))
	}
	return []byte(node.Value), nil
}

func unalias(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isBlank(node *yaml.Node) bool { return node.Tag == "!!null" && node.Value == "" }

// notScalar refuses what could mean either keys below the key, or one value in some encoding.
func notScalar(line int, key string) error {
	return atLine(line, fmt.Errorf(`the value of %q is a map or a list; spell each key out whole, or quote the value to store it as text (for a dump, use "tenure import")`, key))
}

func noValue(line int, key string) error {
	return atLine(line, fmt.Errorf(`the key %q has no value; write "" for an empty one`, key))
}
