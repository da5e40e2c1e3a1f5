package httpapi

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
)

// emptyBody is the limit of a route that takes no body. It lets "{}" through, which some clients always send.
const emptyBody = 4

func (c *call) readBody(limit int64) (err error) {
	switch length := c.r.ContentLength; {
	case length > 0:
		c.body = make([]byte, length)
		_, err = io.ReadFull(c.r.Body, c.body)
	case length < 0:
		c.body, err = io.ReadAll(http.MaxBytesReader(c.w, c.r.Body, limit))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return bodyTooLarge(limit)
	}
	if err != nil {
		return api.ErrInvalid.Errorf("the body did not arrive whole: %v", err)
	}
	return nil
}

func bodyTooLarge(limit int64) error {
	if limit == emptyBody {
		return api.ErrInvalid.Errorf("this route takes no body")
	}
	return api.ErrTooLarge.Errorf("the body is longer than this route's limit of %d bytes; send less", limit)
}

// decode reads a JSON body, whatever its Content-Type. It refuses what
// encoding/json would silently drop or replace.
func decode[T any](body []byte) (v T, err error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	switch {
	case !utf8.Valid(body):
		return v, api.ErrInvalid.Errorf("the body is not UTF-8; send binary values as value_base64")
	case !bytes.HasPrefix(body, []byte("{")):
		return v, api.ErrInvalid.Errorf("the body must be a JSON object")
	case hasLoneSurrogate(body):
		return v, api.ErrInvalid.Errorf(`the body has half of a \u surrogate pair; send binary values as value_base64`)
	}
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&v); err != nil {
		return v, api.ErrInvalid.Errorf("the JSON body is malformed: %.300s", explain(err))
	}
	if end := decoder.InputOffset(); end < int64(len(body)) {
		return v, api.ErrInvalid.Errorf("the JSON body goes on after its object ends, at byte %d", end)
	}
	return v, nil
}

// explain words a decoding error without Go's type names.
func explain(err error) string {
	if e, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := e.Field[strings.LastIndex(e.Field, ".")+1:]
		return "the field " + strconv.Quote(field) + " is " + e.Value + ", and must be " + describeType(e.Type)
	}
	if e, ok := errors.AsType[*json.SyntaxError](err); ok {
		return e.Error() + ", at byte " + strconv.FormatInt(e.Offset, 10)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return "it ends early"
	}
	return strings.TrimPrefix(err.Error(), "json: ")
}

func describeType(t reflect.Type) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[api.Duration]():
		return `a duration such as "10s"`
	case kind == reflect.String, t == reflect.TypeFor[[]byte]():
		return "a string"
	case kind == reflect.Bool:
		return "true or false"
	case kind == reflect.Slice:
		return "an array"
	case kind == reflect.Struct:
		return "an object"
	}
	return "a whole number"
}

func hasLoneSurrogate(body []byte) bool {
	// escaped returns the rune that a \uXXXX at the start of b spells, or 0.
	escaped := func(b []byte) rune {
		if len(b) < 6 || b[0] != '\\' || b[1] != 'u' {
			return 0
		}
		n, _ := strconv.ParseUint(string(b[2:6]), 16, 16)
		return rune(n)
	}
	for {
		i := bytes.IndexByte(body, '\\')
		if i < 0 || i+2 > len(body) {
			return false
		}
		first := escaped(body[i:])
		switch {
		case !utf16.IsSurrogate(first):
			body = body[i+2:]
		case utf16.DecodeRune(first, escaped(body[i+6:])) == utf8.RuneError:
			return true
		default:
			body = body[i+12:]
		}
	}
}
