package rules

import (
	"errors"
	"regexp"
	"regexp/syntax"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Work is counted in steps and not in time, so that a verdict does not depend on the
// load. A step is about a quarter of what the validator does for one value and one subschema.
const (
	compileSteps = 500_000
	valueSteps   = 2_000_000
	txnSteps     = 16_000_000

	visitSteps = 4
	// A pattern's worst case is each of its instructions at each byte.
	matchesPerStep = 64
	bytesPerStep   = 64
)

// meter counts the steps of one check down. Once it is below zero, all else fails at once.
type meter struct {
	left int
	// depth is how deeply the value nests, for which each of the validator's errors pays.
	depth int
}

var errTooManySteps = errors.New("it is too complex")

func (m *meter) charge(steps int) error {
	if m.left >= 0 {
		m.left -= steps
	}
	if m.left < 0 {
		return errTooManySteps
	}
	return nil
}

// pattern is a regular expression that charges a meter. It implements [jsonschema.Regexp].
type pattern struct {
	source       string
	compiled     *regexp.Regexp
	instructions int
	meter        *meter
}

func (p *pattern) String() string { return p.source }

func (p *pattern) MatchString(s string) bool {
	return p.meter.charge(1+len(s)*p.instructions/matchesPerStep) == nil && p.compiled.MatchString(s)
}

func (m *meter) compile(source string) (*pattern, error) {
	parsed, err := syntax.Parse(source, syntax.Perl)
	if err != nil {
		return nil, err
	}
	p := &pattern{source: source, instructions: instructions(parsed), meter: m}
	if err := m.charge(p.instructions); err != nil {
		return nil, err
	}
	p.compiled, err = regexp.Compile(source)
	return p, err
}

// compileWhole compiles a pattern that must match all of a string.
func (m *meter) compileWhole(source string) (*pattern, error) {
	p, err := m.compile(source) // Alone first, so that it cannot close the group below.
	if err == nil {
		p.compiled, err = regexp.Compile(`\A(?:` + source + `)\z`)
	}
	return p, err
}

// instructions estimates the size of an expression once its repeats are spelled out.
func instructions(re *syntax.Regexp) int {
	size := 1
	if re.Op == syntax.OpLiteral {
		size = len(re.Rune)
	}
	for _, sub := range re.Sub {
		size += instructions(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= max(re.Min, re.Max, 1)
	}
	return size
}

// attach has a compiled schema charge the meter each time that one of its
// subschemas is tried. A few lines of $ref and allOf can otherwise take years.
//
// The validator has no hook for this. So each subschema becomes a format, which
// charges, and a reference to its former self, which is followed only if the format passes.
func (m *meter) attach(s *jsonschema.Schema, seen map[*jsonschema.Schema]bool) error {
	if s == nil || seen[s] || s.Bool != nil {
		return nil
	}
	if s.DynamicRef != nil { // Its targets cannot be reached from here.
		return errors.New("$dynamicRef is not supported; use $ref")
	}
	seen[s] = true
	inner := *s
	fixed := visitSteps + len(s.Required) + len(s.Dependencies) + len(s.DependentRequired) + len(s.DependentSchemas) +
		len(s.AllOf) + len(s.AnyOf) + len(s.OneOf)
	for _, required := range s.DependentRequired {
		fixed += len(required)
	}
	for _, dependency := range s.Dependencies {
		required, _ := dependency.([]string)
		fixed += len(required)
	}
	if s.Enum != nil {
		fixed += weigh(s.Enum.Values)
	}
	if s.Const != nil {
		fixed += weigh(*s.Const)
	}
	const lastDraftWhereRefStandsAlone = 7
	s.Types, s.Const, s.Enum, s.Ref, s.DraftVersion = nil, nil, nil, &inner, lastDraftWhereRefStandsAlone
	s.Format = &jsonschema.Format{Name: "steps", Validate: func(v any) error {
		return m.charge((fixed + breadth(v, inner.UniqueItems)) * (1 + m.depth/16))
	}}
	for _, sub := range subschemas(&inner) {
		if err := m.attach(sub, seen); err != nil {
			return err
		}
	}
	return nil
}

func subschemas(s *jsonschema.Schema) []*jsonschema.Schema {
	all := []*jsonschema.Schema{
		s.Ref, s.RecursiveRef, s.Not, s.If, s.Then, s.Else, s.PropertyNames, s.UnevaluatedProperties,
		s.Contains, s.Items2020, s.UnevaluatedItems, s.ContentSchema,
	}
	loose := []any{s.AllOf, s.AnyOf, s.OneOf, s.PrefixItems, s.Items, s.AdditionalItems, s.AdditionalProperties}
	for _, named := range []map[string]*jsonschema.Schema{s.Properties, s.DependentSchemas} {
		for _, sub := range named {
			all = append(all, sub)
		}
	}
	for _, sub := range s.PatternProperties {
		all = append(all, sub)
	}
	for _, dependency := range s.Dependencies {
		loose = append(loose, dependency)
	}
	for _, field := range loose {
		switch field := field.(type) {
		case *jsonschema.Schema:
			all = append(all, field)
		case []*jsonschema.Schema:
			all = append(all, field...)
		}
	}
	return all
}

// breadth is the steps that a subschema spends on a value itself, and not on its parts.
func breadth(v any, unique bool) int {
	switch v := v.(type) {
	case string:
		return len(v) / bytesPerStep
	case map[string]any:
		return len(v)
	case []any:
		if unique {
			return visitSteps * weigh(v)
		}
		return len(v)
	}
	return 0
}

// weigh is the steps of comparing all of a value.
func weigh(v any) int {
	steps := 1 + breadth(v, false)
	switch v := v.(type) {
	case map[string]any:
		for _, member := range v {
			steps += weigh(member)
		}
	case []any:
		for _, item := range v {
			steps += weigh(item)
		}
	}
	return steps
}
