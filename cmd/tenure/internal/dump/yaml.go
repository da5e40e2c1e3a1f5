package dump

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v4"
)

// readYAML adds the keys of every document or, unless it is 0, of only one.
func readYAML(text []byte, only int, set *itemSet) error {
	roots, err := yamlDocuments(text)
	switch {
	case err != nil:
		return err
	case len(roots) == 0:
		return errors.New("the file holds no keys; write {} if that is meant")
	case only > len(roots):
		return noSuchDocument(only, len(roots))
	}
	resolver := yamlResolver{anchored: map[*yaml.Node]*node{}}
	for i, root := range roots {
		if only != 0 && only != i+1 {
			continue
		}
		if len(roots) > 1 {
			set.reading.document = i + 1
		}
		document, err := resolver.resolve(root)
		if err != nil {
			return err
		}
		if err := set.addDocument(root.Line, document); err != nil {
			return err
		}
	}
	return nil
}

func noSuchDocument(wanted, count int) error {
	return fmt.Errorf("there is no document %d, as the file has %d", wanted, count)
}

// yamlDocuments returns the roots of the documents that are not empty.
func yamlDocuments(text []byte) (roots []*yaml.Node, err error) {
	for dec := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := dec.Decode(&document); {
		case errors.Is(err, io.EOF):
			return roots, nil
		case err != nil:
			return nil, yamlMistake(text, err)
		case !isBlank(document.Content[0]):
			roots = append(roots, document.Content[0])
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
	return atLine(line, fmt.Errorf("this is not valid YAML: %s%s", message, hardToSee(text, line)))
}

const noBreakSpace = "\u00a0"

// hardToSee names what is on a line or the one before it, that YAML refuses and the parser does not name.
func hardToSee(text []byte, line int) string {
	number := 0
	for content := range bytes.Lines(text) {
		switch number++; {
		case number < line-1:
		case number > line:
			return ""
		case bytes.HasPrefix(bytes.TrimLeft(content, " "), []byte("\t")):
			return fmt.Sprintf("; line %d is indented with a tab, so use spaces", number)
		case bytes.Contains(content, []byte(noBreakSpace)):
			return fmt.Sprintf("; line %d has a no-break space, so use a plain one", number)
		case bytes.HasPrefix(content, []byte("```")):
			return "; remove Markdown's ```"
		}
	}
	return ""
}

// yamlResolver resolves aliases and merge keys. The library would too, but only
// while it gives scalars their types and drops their lines.
type yamlResolver struct {
	// anchored has each node with an anchor, which is nil while it is being resolved.
	anchored map[*yaml.Node]*node
	// merged counts the entries that merge keys have offered.
	merged int
}

func (r *yamlResolver) resolve(source *yaml.Node) (*node, error) {
	target := unalias(source)
	if target.Anchor == "" {
		return r.convert(target)
	}
	n, begun := r.anchored[target]
	switch {
	case n != nil:
		return n, nil
	case begun:
		return nil, atLine(source.Line, fmt.Errorf("the alias *%s is inside its own anchor, and would never end", target.Anchor))
	}
	r.anchored[target] = nil
	n, err := r.convert(target)
	r.anchored[target] = n
	return n, err
}

func (r *yamlResolver) convert(source *yaml.Node) (*node, error) {
	switch {
	case !strings.HasPrefix(source.Tag, "!!"):
		return nil, atLine(source.Line, fmt.Errorf("the value starts with %s, which YAML takes for a tag; quote it", source.Tag))
	case source.Kind == yaml.MappingNode:
		return r.convertMap(source)
	case source.Kind == yaml.SequenceNode:
		return r.convertList(source)
	case isBlank(source):
		return &node{kind: blankNode}, nil
	case source.Tag == "!!binary":
		value, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(source.Value), ""))
		if err != nil {
			return nil, atLine(source.Line, err)
		}
		return &node{text: value}, nil
	}
	return &node{text: []byte(source.Value)}, nil
}

func (r *yamlResolver) convertList(source *yaml.Node) (*node, error) {
	list := &node{kind: listNode}
	for _, item := range source.Content {
		value, err := r.resolve(item)
		if err != nil {
			return nil, err
		}
		if err := list.append(member{line: item.Line, node: value}); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (r *yamlResolver) convertMap(source *yaml.Node) (*node, error) {
	result := &node{kind: mapNode}
	var bases []member
	for i := 0; i < len(source.Content); i += 2 {
		line, key := source.Content[i].Line, unalias(source.Content[i])
		if key.Kind != yaml.ScalarNode {
			return nil, atLine(line, errors.New("a key must be text; quote it"))
		}
		// Text pasted from a web page is often still valid YAML, of another shape.
		if below := source.Content[i+1]; key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace) ||
			below.Style == 0 && below.Line > line && strings.Contains(below.Value, ":"+noBreakSpace) {
			return nil, atLine(below.Line, errors.New("YAML takes this line's no-break space for text; use a plain space, or quote the text"))
		}
		value, err := r.resolve(source.Content[i+1])
		switch {
		case err != nil:
		case key.Tag != "!!merge":
			err = result.append(member{key.Value, line, value})
		case value.kind == listNode:
			bases = append(bases, value.members...)
		default:
			bases = append(bases, member{line: line, node: value})
		}
		if err != nil {
			return nil, err
		}
	}
	return result, r.merge(result, bases)
}

// merge gives a map the entries that it lacks, each from the first base that has it.
func (r *yamlResolver) merge(into *node, bases []member) error {
	if len(bases) == 0 {
		return nil
	}
	taken := map[string]bool{}
	for _, m := range into.members {
		taken[m.name] = true
	}
	for _, base := range bases {
		if base.kind != mapNode {
			return atLine(base.line, errors.New("<< merges a map or a list of maps; quote it if it is meant as a key"))
		}
		if r.merged += 1 + len(base.members); r.merged > MaxKeys {
			return errExpansion()
		}
		start := len(into.members)
		for _, m := range base.members {
			if taken[m.name] {
				continue
			}
			if err := into.append(m); err != nil {
				return err
			}
		}
		// Only now, so that a key which the base repeats is still refused.
		for _, m := range into.members[start:] {
			taken[m.name] = true
		}
	}
	return nil
}

func unalias(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func isBlank(n *yaml.Node) bool { return n.Tag == "!!null" && n.Value == "" }
