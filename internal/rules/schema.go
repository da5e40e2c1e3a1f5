package rules

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"
	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"github.com/tenure/tenure/api"
)

const (
	maxDepth = 64
	// Compiling is quadratic in a schema's objects.
	maxSchemaObjects = 10_000
	// The validator works numbers out exactly, which for 1e999999 takes long.
	maxNumberBytes, maxExponent = 100, 400

	maxReasons = 3
	// schemaURL is what a schema's relative references are resolved against. Nothing is ever loaded from it.
	schemaURL = "tenure:///schema"
)

// schema is a compiled JSON Schema.
type schema struct {
	compiled *jsonschema.Schema
	meter    *meter
	// takesText says that the schema asks for a string, so that a value needs no quotes.
	takesText bool
}

// noLoader keeps a schema from the network and the disk.
type noLoader struct{}

func (noLoader) Load(string) (any, error) { return nil, errors.ErrUnsupported }

func compileSchema(source []byte, m *meter) (*schema, error) {
	doc, shape, err := parse(source)
	if err != nil {
		return nil, api.ErrInvalid.Errorf("the schema cannot be read: %v", err)
	}
	if shape.objects > maxSchemaObjects {
		return nil, api.ErrTooLarge.Errorf("the schema has %d objects and booleans; the limit is %d", shape.objects, maxSchemaObjects)
	}
	compiler := jsonschema.NewCompiler()
	compiler.DefaultDraft(jsonschema.Draft2020)
	compiler.AssertFormat()
	compiler.UseLoader(noLoader{})
	compiler.UseRegexpEngine(func(source string) (jsonschema.Regexp, error) { return m.compile(source) })
	s := &schema{meter: m}
	if err = compiler.AddResource(schemaURL, doc); err == nil {
		s.compiled, err = compiler.Compile(schemaURL)
	}
	if err == nil {
		s.takesText = asksForString(s.compiled, map[*jsonschema.Schema]bool{})
		err = m.attach(s.compiled, map[*jsonschema.Schema]bool{})
	}
	if m.left < 0 {
		return nil, api.ErrTooLarge.Errorf("the schema's patterns are too complex; use fewer or shorter repeats")
	}
	if load, ok := errors.AsType[*jsonschema.LoadURLError](err); ok {
		return nil, api.ErrInvalid.Errorf("the schema refers to %.200q, and nothing is loaded from the network or the disk; put that under $defs",
			strings.TrimPrefix(load.URL, "tenure:///"))
	}
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, api.ErrInvalid.Errorf("the schema is not a valid JSON Schema: %s", explain(invalid.Err, false))
	}
	if err != nil {
		return nil, api.ErrInvalid.Errorf("the schema cannot be used: %.500s", strings.ReplaceAll(err.Error(), schemaURL, ""))
	}
	return s, nil
}

// asksForString says whether a schema names strings among what it takes at its top.
func asksForString(s *jsonschema.Schema, seen map[*jsonschema.Schema]bool) bool {
	if s == nil || seen[s] {
		return false
	}
	seen[s] = true
	isString := func(v any) bool { _, is := v.(string); return is }
	if s.Types != nil {
		return slices.Contains(s.Types.ToStrings(), "string")
	}
	return s.Pattern != nil || s.Format != nil || s.MinLength != nil || s.MaxLength != nil ||
		s.Const != nil && isString(*s.Const) || s.Enum != nil && slices.ContainsFunc(s.Enum.Values, isString) ||
		slices.ContainsFunc(slices.Concat(s.AllOf, s.AnyOf, s.OneOf, []*jsonschema.Schema{s.Ref}), func(sub *jsonschema.Schema) bool { return asksForString(sub, seen) })
}

// objection reads a value as JSON. If that does not fit and the schema asks for a string, it reads it as plain text.
func (s *schema) objection(value []byte, secret bool) string {
	if !utf8.Valid(value) {
		return "the value is not UTF-8, and so neither JSON nor text"
	}
	if s.meter.charge(len(value)/bytesPerStep) != nil {
		return errTooManySteps.Error()
	}
	doc, shape, parseErr := parse(value)
	s.meter.depth = shape.depth
	var err error
	if parseErr == nil {
		if err = s.compiled.Validate(doc); err == nil {
			return ""
		}
	}
	// What looks like a document or a quoted string was meant as JSON, unless it is not JSON at all.
	if s.takesText && (parseErr != nil || !bytes.ContainsAny(bytes.TrimSpace(value)[:1], `"{[`)) {
		textErr := s.compiled.Validate(string(value))
		if textErr == nil {
			return ""
		}
		if parseErr != nil || isTypeError(err) {
			err = textErr
		}
	}
	switch {
	case s.meter.left < 0:
		return errTooManySteps.Error()
	case err != nil:
		return explain(err, secret)
	case secret:
		return "the value cannot be read as JSON"
	}
	return "the value cannot be read as JSON: " + parseErr.Error()
}

func isTypeError(err error) bool {
	e, ok := errors.AsType[*jsonschema.ValidationError](err)
	for ok && len(e.Causes) == 1 {
		e = e.Causes[0]
	}
	if ok {
		_, ok = e.ErrorKind.(*kind.Type)
	}
	return ok
}

// shape is what bounds the work on a document.
type shape struct{ depth, objects int }

func parse(text []byte) (doc any, s shape, err error) {
	if bytes.HasPrefix(text, []byte("\uFEFF")) {
		return nil, s, errors.New("it starts with a byte-order mark")
	}
	doc, err = jsonschema.UnmarshalJSON(bytes.NewReader(text))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, s, fmt.Errorf("%w, at byte %d", err, syntax.Offset)
	}
	switch {
	case errors.Is(err, io.EOF):
		return nil, s, errors.New("it is empty")
	case errors.Is(err, io.ErrUnexpectedEOF):
		return nil, s, errors.New("it ends early")
	case err != nil:
		return nil, s, err
	}
	err = s.measure(doc, 0)
	return doc, s, err
}

func (s *shape) measure(v any, depth int) (err error) {
	if s.depth = max(s.depth, depth); depth > maxDepth {
		return fmt.Errorf("it nests more than %d deep", maxDepth)
	}
	var parts []any
	switch v := v.(type) {
	case bool:
		s.objects++
	case map[string]any:
		s.objects++
		for _, member := range v {
			parts = append(parts, member)
		}
	case []any:
		parts = v
	case json.Number:
		_, digits, scaled := strings.Cut(strings.ToLower(string(v)), "e")
		if exponent, err := strconv.Atoi(digits); len(v) > maxNumberBytes || scaled && (err != nil || exponent > maxExponent || exponent < -maxExponent) {
			return fmt.Errorf("it has a number of over %d digits, or with an exponent beyond %d", maxNumberBytes, maxExponent)
		}
	}
	for _, part := range parts {
		if err := s.measure(part, depth+1); err != nil {
			return err
		}
	}
	return nil
}

// explain words the first few places at which a document fails, the same way each time.
func explain(err error, secret bool) string {
	failure, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return fmt.Sprintf("%.300s", err)
	}
	return firstOf(reasons(failure, message.NewPrinter(language.English), secret), "; ")
}

func firstOf(reasons []string, separator string) string {
	slices.Sort(reasons)
	if reasons = slices.Compact(reasons); len(reasons) > maxReasons {
		reasons = append(reasons[:maxReasons], fmt.Sprintf("%d more", len(reasons)-maxReasons))
	}
	return fmt.Sprintf("%.1000s", strings.Join(reasons, separator))
}

func reasons(e *jsonschema.ValidationError, p *message.Printer, secret bool) (found []string) {
	switch e.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf, *kind.AnyOf, *kind.OneOf:
		for _, cause := range e.Causes {
			found = append(found, reasons(cause, p, secret)...)
		}
	}
	quotesValue := true
	switch k := e.ErrorKind.(type) {
	case *kind.AnyOf, *kind.OneOf:
		if found != nil {
			return []string{"no alternative fits (" + firstOf(found, ", or ") + ")"}
		}
	case *kind.AdditionalProperties:
		slices.Sort(k.Properties)
	case *kind.Type, *kind.Required, *kind.FalseSchema:
		quotesValue = false
	}
	if found != nil {
		return found
	}
	place := "the top"
	if len(e.InstanceLocation) > 0 {
		place = fmt.Sprintf("%.200q", "/"+strings.Join(e.InstanceLocation, "/"))
	}
	if secret && quotesValue {
		return []string{fmt.Sprintf("at %s: it fails %q", place, strings.Join(e.ErrorKind.KeywordPath(), "/"))}
	}
	return []string{fmt.Sprintf("at %s: %.200s", place, e.ErrorKind.LocalizedString(p))}
}
