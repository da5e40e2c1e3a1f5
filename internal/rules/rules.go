// Package rules holds keys and values to the rules of their prefixes.
//
// The leader checks each transaction before it enters the log. The state machine
// does not, so replicas cannot disagree over a schema, whichever validator they link.
package rules

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/pb"
)

const maxKeyPatterns = 200

// Rule is a compiled rule. It is safe for concurrent use.
type Rule struct {
	prefix string

	mu       sync.Mutex // for the meter, which the patterns and the schema charge
	meter    meter
	patterns []*pattern
	schema   *schema // nil if any value will do
}

// Compile returns api.ErrInvalid or api.ErrTooLarge for a rule that cannot be used.
func Compile(rule *pb.Rule) (_ *Rule, err error) {
	r := &Rule{prefix: rule.Prefix, meter: meter{left: compileSteps}}
	if len(rule.KeyPatterns) > maxKeyPatterns {
		return nil, api.ErrTooLarge.Errorf("the rule has %d key patterns; the limit is %d", len(rule.KeyPatterns), maxKeyPatterns)
	}
	for _, source := range rule.KeyPatterns {
		p, err := r.meter.compileWhole(source)
		if err != nil {
			return nil, api.ErrInvalid.Errorf("the key pattern %.200q cannot be used: %.300s", source, err)
		}
		r.patterns = append(r.patterns, p)
	}
	if len(rule.Schema) > 0 {
		r.schema, err = compileSchema(rule.Schema, &r.meter)
	}
	return r, err
}

// CompactSchema returns a schema as it is stored: without spaces, and nil for none.
func CompactSchema(schema []byte) ([]byte, error) {
	var compact bytes.Buffer
	if len(schema) == 0 || string(schema) == "null" {
		return nil, nil
	}
	if err := json.Compact(&compact, schema); err != nil {
		return nil, api.ErrInvalid.Errorf("the schema is not JSON: %v", err)
	}
	if compact.Len() > api.MaxSchemaBytes {
		return nil, api.ErrTooLarge.Errorf("the schema is %d bytes long without its spaces; the limit is %d", compact.Len(), api.MaxSchemaBytes)
	}
	return compact.Bytes(), nil
}

// Objection says how a key under the rule's prefix breaks it, or is "". Of a secret value it quotes nothing.
func (r *Rule) Objection(key string, value []byte, secret bool) string {
	reason, _ := r.check(&pb.Op{Key: key, Value: value}, secret)
	return reason
}

func (r *Rule) check(put *pb.Op, secret bool) (reason string, steps int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.meter.left = valueSteps
	name := strings.TrimPrefix(put.Key, r.prefix)
	switch {
	case r.patterns != nil && !slices.ContainsFunc(r.patterns, func(p *pattern) bool { return p.MatchString(name) }):
		sources := make([]string, len(r.patterns))
		for i, p := range r.patterns {
			sources[i] = p.String()
		}
		reason = fmt.Sprintf("the name %q matches no key pattern (%.300s)", name, strings.Join(sources, ", "))
	case r.schema != nil && !put.KeepValue:
		reason = r.schema.objection(put.Value, secret)
	}
	if r.meter.left < 0 {
		reason = "checking it takes too many steps; make the value smaller or the rule simpler"
	}
	return reason, valueSteps - r.meter.left
}

// Checker checks transactions, and compiles each rule when it is first needed.
// The zero Checker is ready, and safe for concurrent use.
type Checker struct {
	mu       sync.Mutex
	set      *pb.RuleSet
	byPrefix map[string]*lazyRule
}

type lazyRule struct {
	*pb.Rule
	compiled func() (*Rule, error)
}

func (c *Checker) index(set *pb.RuleSet) map[string]*lazyRule {
	c.mu.Lock()
	defer c.mu.Unlock()
	if set != c.set {
		byPrefix := make(map[string]*lazyRule, len(set.Rules))
		for _, rule := range set.Rules {
			lazy := c.byPrefix[rule.Prefix]
			if lazy == nil || lazy.Rule != rule {
				lazy = &lazyRule{rule, sync.OnceValues(func() (*Rule, error) { return Compile(rule) })}
			}
			byPrefix[rule.Prefix] = lazy
		}
		c.set, c.byPrefix = set, byPrefix
	}
	return c.byPrefix
}

// Check returns api.ErrInvalid if any put of a transaction breaks a rule. Both
// branches count, since which one runs is not known before the transaction is applied.
func (c *Checker) Check(set *pb.RuleSet, txn *pb.Txn) error {
	if set == nil || txn == nil {
		return nil
	}
	check := txnCheck{rules: c.index(set)}
	return check.txn(txn)
}

type txnCheck struct {
	rules map[string]*lazyRule
	steps int
}

func (c *txnCheck) txn(txn *pb.Txn) (err error) {
	for _, branch := range [...][]*pb.Op{txn.GetThen(), txn.GetOtherwise()} {
		for _, op := range branch {
			switch op.Kind {
			case pb.Op_TXN:
				err = c.txn(op.Txn)
			case pb.Op_PUT:
				err = c.put(op)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (c *txnCheck) put(op *pb.Op) error {
	var applying []*lazyRule
	secret := false
	for end := range len(op.Key) {
		if op.Key[end] != '/' {
			continue
		}
		if rule := c.rules[op.Key[:end+1]]; rule != nil {
			applying, secret = append(applying, rule), secret || rule.Secret
		}
	}
	for _, rule := range applying {
		compiled, err := rule.compiled()
		if err != nil {
			return api.ErrConflict.Errorf("the rule of %q cannot be used by this version, so nothing under it can be written; set it again, or remove it: %s",
				rule.Prefix, pb.NewRefusal(err).Message)
		}
		reason, steps := compiled.check(op, secret)
		if reason != "" {
			return api.ErrInvalid.Errorf("%q breaks the rule of %q, so nothing was written: %s", op.Key, rule.Prefix, reason)
		}
		if c.steps += steps; c.steps > txnSteps {
			return api.ErrTooLarge.Errorf("checking the transaction against the rules takes too many steps, from %q on; write fewer keys at a time", op.Key)
		}
	}
	return nil
}

// Stamp returns a transaction's command, or else its refusal, marked as checked
// against the rules. The refusal goes through the log too, since only that knows
// whether an earlier attempt under the same id was applied.
func (c *Checker) Stamp(set *pb.RuleSet, cmd *pb.Command) *pb.Command {
	if set == nil || cmd.GetTxn() == nil {
		return cmd
	}
	// An earlier attempt may still be reading cmd, so this is a shallow copy.
	stamped := new(pb.Command)
	cmd.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		stamped.ProtoReflect().Set(field, value)
		return true
	})
	stamped.RulesChecked = set.Revision
	if err := c.Check(set, cmd.GetTxn()); err != nil {
		stamped.Op = &pb.Command_Refuse{Refuse: pb.NewRefusal(err)}
	}
	return stamped
}
