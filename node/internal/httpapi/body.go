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
	"time"
	"unicode/utf8"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/jsoncheck"
)

// emptyBody is the limit of a route that takes no body. It lets "{}" through, which some clients always send.
const emptyBody = 4

// maxMembers bounds a body's fields and elements. Decoded, each takes a hundred
// bytes, however few it was sent in. It is twice what the largest batch has, or
// what the largest transaction has if the body is as long as that would be.
func maxMembers(body []byte) int { return min(max(100_000, len(body)/7), 12*api.MaxLargeTxnOps) }

func (c *call) readBody(limit int64) error {
	if c.r.ContentLength > limit {
		return bodyTooLarge(limit)
	}
	if c.r.ContentLength == 0 {
		return nil
	}
	body, err := c.request.Body(c.r.Context(), c.r.Body, int(c.r.ContentLength), func() {
		_ = http.NewResponseController(c.w).SetReadDeadline(time.Now()) // Only a body in memory has no deadlines.
	})
	if err != nil {
		return err
	}
	if length := c.r.ContentLength; length > 0 {
		c.body = make([]byte, length)
		_, err = io.ReadFull(body, c.body)
	} else {
		c.body, err = io.ReadAll(http.MaxBytesReader(c.w, io.NopCloser(body), limit))
	}
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return bodyTooLarge(limit)
	}
	if errors.Is(err, api.ErrOverloaded) {
		c.w.Header().Set("Connection", "close")
		return err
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

// decode reads a JSON body, whatever its Content-Type.
func decode[T any](c *call) T {
	v, err := parseJSON[T](c.body)
	c.fail(err)
	return v
}

// decodeOptional is decode for a body that may be left out.
func decodeOptional[T any](c *call) (v T) {
	if len(c.body) == 0 {
		return v
	}
	return decode[T](c)
}

// parseJSON refuses what encoding/json would silently drop or replace.
func parseJSON[T any](body []byte) (v T, err error) {
	if v, err = parseJSONWithDocument[T](body); err != nil {
		return v, err
	}
	if name, repeated := jsoncheck.RepeatedField(body); repeated {
		return v, api.ErrInvalid.Errorf("the JSON body has the field %.100s twice in one object; give it once", name)
	}
	return v, nil
}

// parseJSONWithDocument is parseJSON for a body that holds a document of the
// caller's, whose objects may be large and have names that differ only in case.
func parseJSONWithDocument[T any](body []byte) (v T, err error) {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	_, loneSurrogate := jsoncheck.LoneSurrogate(body)
	switch {
	case !utf8.Valid(body):
		return v, api.ErrInvalid.Errorf("the body is not UTF-8; send binary values as value_base64")
	case !bytes.HasPrefix(body, []byte("{")):
		return v, api.ErrInvalid.Errorf("the body must be a JSON object")
	case loneSurrogate:
		return v, api.ErrInvalid.Errorf(`the body has half of a \u surrogate pair; send binary values as value_base64`)
	case jsoncheck.Members(body) > maxMembers(body):
		return v, api.ErrTooLarge.Errorf("the JSON body has over %d fields and elements; split the request", maxMembers(body))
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
