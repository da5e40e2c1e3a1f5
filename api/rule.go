package api

import (
	"encoding/json"
	"slices"
	"strings"
)

// MaxSchemaBytes bounds a rule's schema, as JSON without spaces.
const MaxSchemaBytes = 256 << 10

// Rule says what may be written under a prefix. A key is held to every rule whose prefix it has.
type Rule struct {
	// Prefix ends in a slash.
	Prefix string `json:"prefix,omitempty"`
	// Schema, if set, is a JSON Schema that each value must satisfy.
	Schema json.RawMessage `json:"schema,omitempty"`
	// KeyPatterns, if set, are regular expressions. One of them must match all of a key after the prefix.
	KeyPatterns []string `json:"key_patterns,omitempty"`
	// Secret has the CLI and the console mask the values, and keeps wider routes from publishing them.
	Secret bool `json:"secret"`
	// Revision is the one that set the rule. A request's is ignored.
	Revision uint64 `json:"revision,omitempty"`
}

// RuleList is the rules, in the order of their prefixes.
type RuleList struct {
	Revision uint64 `json:"revision"`
	Rules    []Rule `json:"rules"`
}

// IsSecret reports whether a key lies under a secret prefix.
func (l RuleList) IsSecret(key string) bool {
	return slices.ContainsFunc(l.Rules, func(r Rule) bool { return r.Secret && strings.HasPrefix(key, r.Prefix) })
}

// RuleResult answers the setting of a rule. The keys that break it stay as they are.
type RuleResult struct {
	Revision uint64 `json:"revision"`
	// Broken counts the keys that break the rule, and Violations lists the first 1,000 of them.
	Broken     int         `json:"broken"`
	Violations []Violation `json:"violations"`
	// Unchecked counts the keys that there was no time to check.
	Unchecked int `json:"unchecked,omitempty"`
}

// Violation says how a key breaks a rule.
type Violation struct {
	Key    string `json:"key"`
	Reason string `json:"reason"`
}
