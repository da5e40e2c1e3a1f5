package api

import "encoding/json"

// Txn is a transaction. If every condition holds, Then is applied, and
// otherwise Else, as one revision. Each operation sees those before it.
// With a nil Else, a failed condition is ErrPreconditionFailed.
type Txn struct {
	If   []Condition `json:"if,omitempty"`
	Then []Op        `json:"then,omitempty"`
	Else []Op        `json:"else,omitzero"`
}

// Condition is one test in a transaction: Key with one of Revision, Value and
// Exists, or else an entity with its FencingToken.
type Condition struct {
	Key string `json:"key,omitempty"`
	// Revision is the revision that last wrote the key; 0 means that it is absent.
	Revision *uint64 `json:"revision,omitempty"`
	// Value is compared unless it is nil.
	Value  []byte `json:"-"`
	Exists *bool  `json:"exists,omitempty"`

	EntityType   string `json:"entity_type,omitempty"`
	EntityID     string `json:"entity_id,omitempty"`
	FencingToken uint64 `json:"fencing_token,omitempty"`
}

// IfRevision holds while the key was last written at the revision.
func IfRevision(key string, revision uint64) Condition {
	return Condition{Key: key, Revision: &revision}
}

// IfValue holds while the key exists and has the value.
func IfValue(key string, value []byte) Condition {
	return Condition{Key: key, Value: append([]byte{}, value...)}
}

// IfExists holds while the key exists, or while it does not.
func IfExists(key string, exists bool) Condition {
	return Condition{Key: key, Exists: &exists}
}

// IfToken holds while the grant with this fencing token is the entity's current one.
func IfToken(entity EntityID, token uint64) Condition {
	return Condition{EntityType: entity.Type, EntityID: entity.ID, FencingToken: token}
}

type (
	plainCondition Condition
	wireCondition  struct {
		plainCondition
		wireValue
	}
)

// MarshalJSON implements [json.Marshaler].
func (c Condition) MarshalJSON() ([]byte, error) {
	w := wireCondition{plainCondition: plainCondition(c)}
	if c.Value != nil {
		w.wireValue = encodeValue(c.Value)
	}
	return marshal(w)
}

// UnmarshalJSON implements [json.Unmarshaler], and refuses unknown fields.
func (c *Condition) UnmarshalJSON(data []byte) (err error) {
	var w wireCondition
	if err := unmarshalStrict(data, &w); err != nil {
		return err
	}
	*c = Condition(w.plainCondition)
	c.Value, err = w.decode()
	return err
}

// OpKind says what an operation does.
type OpKind string

// The kinds of operation.
const (
	OpPut    OpKind = "put"
	OpDelete OpKind = "delete"
	OpGet    OpKind = "get"
)

// Op is one operation in a transaction.
type Op struct {
	Kind OpKind `json:"op"`
	Key  string `json:"key"`
	// Value is what a put writes.
	Value []byte `json:"-"`
	// Lease, in a put, has the key deleted when that lease ends.
	Lease string `json:"lease,omitempty"`
	// TTL, in a put, has the key deleted after that time, unless it is written again.
	TTL Duration `json:"ttl,omitempty"`
	// Spelling, in a put, is given to a new key. One that has the other spelling is refused.
	Spelling Spelling `json:"spelling,omitempty"`
}

// Put returns the operation that writes a key.
func Put(key string, value []byte) Op { return Op{Kind: OpPut, Key: key, Value: value} }

// Delete returns the operation that deletes a key, if it exists.
func Delete(key string) Op { return Op{Kind: OpDelete, Key: key} }

// Get returns the operation that reads a key.
func Get(key string) Op { return Op{Kind: OpGet, Key: key} }

type (
	plainOp Op
	wireOp  struct {
		plainOp
		wireValue
	}
)

// MarshalJSON implements [json.Marshaler].
func (o Op) MarshalJSON() ([]byte, error) {
	w := wireOp{plainOp: plainOp(o)}
	if o.Kind == OpPut || o.Value != nil {
		w.wireValue = encodeValue(o.Value)
	}
	return marshal(w)
}

// UnmarshalJSON implements [json.Unmarshaler], and refuses unknown fields.
// Value is nil only if the JSON has no value.
func (o *Op) UnmarshalJSON(data []byte) (err error) {
	var w wireOp
	if err := unmarshalStrict(data, &w); err != nil {
		return err
	}
	*o = Op(w.plainOp)
	o.Value, err = w.decode()
	return err
}

// TxnResult answers a transaction.
type TxnResult struct {
	// Succeeded says that Then was applied, not Else.
	Succeeded bool `json:"succeeded"`
	// Revision is the store's revision after the transaction.
	Revision uint64     `json:"revision"`
	Results  []OpResult `json:"results"`
}

// OpResult answers one operation.
type OpResult struct {
	Kind OpKind `json:"op"`
	Key  string `json:"key"`
	// Found says that the key existed before the operation.
	Found bool `json:"found"`
	// Value is what a get found.
	Value []byte `json:"-"`
	// Revision is that of the value which a put wrote or a get found.
	Revision uint64 `json:"revision,omitempty"`
}

type (
	plainOpResult OpResult
	wireOpResult  struct {
		plainOpResult
		wireValue
	}
)

// MarshalJSON implements [json.Marshaler].
func (r OpResult) MarshalJSON() ([]byte, error) {
	w := wireOpResult{plainOpResult: plainOpResult(r)}
	if r.Kind == OpGet && r.Found {
		w.wireValue = encodeValue(r.Value)
	}
	return marshal(w)
}

// UnmarshalJSON implements [json.Unmarshaler].
func (r *OpResult) UnmarshalJSON(data []byte) (err error) {
	var w wireOpResult
	if err := json.Unmarshal(data, &w); err != nil {
		return err
	}
	*r = OpResult(w.plainOpResult)
	r.Value, err = w.decode()
	return err
}
