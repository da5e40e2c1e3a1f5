package dump

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/tenure/tenure/internal/jsoncheck"
)

// jsonFile walks through valid JSON, and knows the line that it is on.
// Unmarshal could name no line, and would let a repeated field pass.
type jsonFile struct {
	text    []byte
	dec     *json.Decoder
	counted int // the offset up to which lines have been counted
	lines   int
}

func openJSON(text []byte) (*jsonFile, error) {
	if json.Valid(text) {
		if offset, found := jsoncheck.LoneSurrogate(text); found {
			line := 1 + bytes.Count(text[:offset], []byte("\n"))
			return nil, atLine(line, fmt.Errorf("%s is half of a surrogate pair, which UTF-8 cannot hold; complete it or remove it", text[offset:offset+6]))
		}
		return &jsonFile{text: text, dec: json.NewDecoder(bytes.NewReader(text))}, nil
	}
	// A line break after the cut would pass for a mistake inside a string.
	text = bytes.TrimRight(text, " \t\r\n")
	err := json.Unmarshal(text, new(json.RawMessage))
	syntax, ok := errors.AsType[*json.SyntaxError](err)
	if !ok {
		return nil, err
	}
	line := 1 + bytes.Count(text[:max(syntax.Offset-1, 0)], []byte("\n"))
	// Only a Decoder tells an early end from a wrong last character.
	if errors.Is(json.NewDecoder(bytes.NewReader(text)).Decode(new(json.RawMessage)), io.ErrUnexpectedEOF) {
		return nil, atLine(line, errors.New("the JSON ends too soon: the file is truncated, or lacks a closing bracket"))
	}
	return nil, atLine(line, fmt.Errorf("this is not valid JSON: %w", err))
}

// peek returns the first byte of what comes next, and its line.
func (f *jsonFile) peek() (first byte, line int) {
	rest := bytes.TrimLeft(f.text[f.dec.InputOffset():], " \t\r\n,:")
	offset := len(f.text) - len(rest)
	f.lines += bytes.Count(f.text[f.counted:offset], []byte("\n"))
	f.counted = offset
	return rest[0], f.lines + 1
}

// each calls visit for every member of the object or list that comes next. It must read the member.
func (f *jsonFile) each(open byte, what string, visit func(line int) error) error {
	if first, line := f.peek(); first != open {
		return atLine(line, fmt.Errorf("%s belongs here", what))
	}
	if _, err := f.dec.Token(); err != nil {
		return err
	}
	for f.dec.More() {
		_, line := f.peek()
		if err := visit(line); err != nil {
			return err
		}
	}
	_, err := f.dec.Token()
	return err
}

func (f *jsonFile) list(visit func(line int) error) error { return f.each('[', "a list", visit) }

// unread takes the place of a value that is of no interest, and copies nothing.
type unread struct{}

func (*unread) UnmarshalJSON([]byte) error { return nil }

func (f *jsonFile) skip() error { return f.dec.Decode(new(unread)) }

// fileHead is the fields by which a dump tells what wrote it.
type fileHead struct {
	Format  string
	Version json.Number
	Header  struct {
		ClusterID *unread `json:"cluster_id"`
	}
	Action string
	Node   struct {
		Dir           bool
		ModifiedIndex *unread
	}
}

func (f *jsonFile) head() (head fileHead) {
	_ = json.Unmarshal(f.text, &head) // Any other file may have fields of these names and of other types.
	return head
}

// fieldNames is the plain names of an object's fields, in order.
type fieldNames []string

// fieldNames looks ahead at the object that comes next. Any other value has no fields.
func (f *jsonFile) fieldNames() fieldNames {
	f.peek()
	return fieldNamesOf(f.text[f.counted:])
}

func fieldNamesOf(text []byte) (names fieldNames) {
	var fields map[string]unread
	if json.NewDecoder(bytes.NewReader(text)).Decode(&fields) != nil {
		return nil
	}
	for name := range fields {
		names = append(names, plainName(name))
	}
	slices.Sort(names)
	return names
}

// plainName is a field's name whichever way a program spells it: mod_revision, modRevision or ModRevision.
func plainName(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }

// has reports whether the object has any of the fields.
func (n fieldNames) has(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return slices.Contains(n, name) })
}

// only reports whether the object has no other fields.
func (n fieldNames) only(names ...string) bool {
	return !slices.ContainsFunc(n, func(name string) bool { return !slices.Contains(names, name) })
}

func (f *jsonFile) object(visit func(line int, name string) error) error {
	return f.each('{', "an object", func(line int) error {
		token, err := f.dec.Token()
		if err != nil {
			return err
		}
		name, _ := token.(string)
		return visit(line, name)
	})
}

// equals compares a number by its value, however it is spelt. One that is absent is 0.
func equals(n json.Number, want int) bool {
	value, _ := n.Float64() // 0 if absent, and infinite if out of range
	return value == float64(want)
}

// field is a member of a record, and the way to read its value.
type field struct {
	name string
	read func() error
}

// into returns the field that is decoded into a variable.
func into[T any](f *jsonFile, name string, target *T) field {
	return field{name, func() error {
		_, line := f.peek()
		err := f.dec.Decode(target)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			return atLine(line, fmt.Errorf("%q cannot be this %s", name, wrong.Value))
		}
		if err != nil {
			return atLine(line, fmt.Errorf("%q: %w", name, err))
		}
		return nil
	}}
}

// listOf returns the field that is a list, or null in place of an empty one.
func (f *jsonFile) listOf(name string, visit func(line int) error) field {
	return field{name, func() error {
		if first, _ := f.peek(); first == 'n' {
			return f.skip()
		}
		return f.list(visit)
	}}
}

// record reads an object. It skips the fields that it is not given, and refuses one that comes twice.
func (f *jsonFile) record(fields ...field) error {
	seen := make([]bool, len(fields))
	return f.object(func(line int, name string) error {
		i := slices.IndexFunc(fields, func(known field) bool { return strings.EqualFold(known.name, name) })
		switch {
		case i < 0:
			return f.skip()
		case seen[i]:
			return atLine(line, fmt.Errorf("the field %q is repeated", name))
		}
		seen[i] = true
		return fields[i].read()
	})
}
