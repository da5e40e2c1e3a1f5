package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"unicode"
	"unicode/utf8"
)

// wireValue is a value in JSON: text under one name, anything else under another.
type wireValue struct {
	Text   *string `json:"value,omitempty"`
	Binary []byte  `json:"value_base64,omitzero"`
}

func encodeValue(value []byte) wireValue {
	if !isText(value) {
		return wireValue{Binary: value}
	}
	return wireValue{Text: new(string(value))}
}

// decode returns nil if there is no value, and never for an empty one.
func (w wireValue) decode() ([]byte, error) {
	switch {
	case w.Text == nil:
		return w.Binary, nil
	case w.Binary != nil:
		return nil, errors.New(`give "value" or "value_base64", not both`)
	}
	return []byte(*w.Text), nil
}

func isText(value []byte) bool {
	return printableASCII(value) || utf8.Valid(value) && !bytes.ContainsFunc(value, func(r rune) bool {
		return unicode.IsControl(r) && r != '\t' && r != '\r' && r != '\n'
	})
}

// printableASCII is the usual case of text, and much the quickest to check.
func printableASCII[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] < ' ' || text[i] > '~' {
			return false
		}
	}
	return true
}

// marshal is json.Marshal without the escapes for HTML, which would grow a
// value up to six times.
func marshal[T any](v T) ([]byte, error) {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false)
	if err := enc.Encode(v); err != nil {
		return nil, err
	}
	return buf.Bytes()[:buf.Len()-1], nil
}

// unmarshalStrict is json.Unmarshal for parts of a request, where an unknown
// field is a mistake. Replies and records are read leniently, as they may gain fields.
func unmarshalStrict[T any](data []byte, v *T) error {
	dec := json.NewDecoder(bytes.NewReader(data))
	dec.DisallowUnknownFields()
	return dec.Decode(v)
}
