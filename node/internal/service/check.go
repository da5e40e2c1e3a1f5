package service

import (
	"cmp"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/names"
	"github.com/tenure/tenure/internal/pb"
)

// InList has an error name its place in one of a request's lists.
func InList(list string, i int, err error) error {
	e := pb.AsError(err)
	return e.Code.Errorf("%s[%d]: %s", list, i, e.Message)
}

func checkEach[T any](list string, all []T, check func(T) error) error {
	for i, v := range all {
		if err := check(v); err != nil {
			return InList(list, i, err)
		}
	}
	return nil
}

func checkTxn(txn *pb.Txn) error {
	if ops := len(txn.Then) + len(txn.Otherwise); max(ops, len(txn.Conditions)) > api.MaxLargeTxnOps {
		return api.ErrTooLarge.Errorf("the transaction has %d operations and %d conditions; the limit is %d of each, so split it",
			ops, len(txn.Conditions), api.MaxLargeTxnOps)
	}
	return cmp.Or(checkEach("if", txn.Conditions, checkCondition), checkEach("then", txn.Then, checkOp), checkEach("else", txn.Otherwise, checkOp))
}

// isLarge says whether a transaction is past what format 1 takes.
func isLarge(txn *pb.Txn) bool {
	ops := len(txn.Then) + len(txn.Otherwise)
	return max(ops, len(txn.Conditions)) > api.MaxTxnOps || ops+len(txn.Conditions) > 1 && proto.Size(txn) > api.MaxTxnBytes
}

func checkMessage(message string) error {
	if len(message) > api.MaxMessageBytes {
		return api.ErrTooLarge.Errorf("the message is %d bytes long; shorten it to %d", len(message), api.MaxMessageBytes)
	}
	if !utf8.ValidString(message) {
		return api.ErrInvalid.Errorf("the message is not valid UTF-8")
	}
	return nil
}

func checkCondition(c *pb.Condition) (err error) {
	if compare := c.GetCompare(); compare != nil {
		if compare.Field <= pb.Field_KEY || compare.Field > pb.Field_LEASE || compare.Relation < 0 || compare.Relation > pb.Compare_NOT_EQUAL {
			return api.ErrInvalid.Errorf("the comparison has an unknown target or operator")
		}
		return nil
	}
	switch fence := c.GetFence(); {
	case fence.GetToken() != 0 && c.Key == "":
		return names.CheckEntity(fence.Entity.API())
	case fence != nil || c.Test == nil || c.Key == "":
		return api.ErrInvalid.Errorf(
			`a condition is a "key" with one of "revision", "value" and "exists", or an "entity_type" and "entity_id" with a "fencing_token" above 0`)
	}
	c.Key, err = api.ParseKey(c.Key)
	return err
}

func checkOp(op *pb.Op) (err error) {
	switch {
	case op.Kind == pb.Op_RANGE, op.Kind == pb.Op_DELETE_RANGE:
		return nil // Their bounds may be any bytes.
	case op.Kind == pb.Op_TXN && op.Txn != nil:
		return checkTxn(op.Txn)
	case op.Kind < pb.Op_PUT || op.Kind > pb.Op_GET || op.Range != nil || op.Txn != nil:
		return api.ErrInvalid.Errorf(`"op" must be "put", "delete" or "get"`)
	case op.Key == "":
		return api.ErrInvalid.Errorf(`the operation has no "key"`)
	case op.Kind != pb.Op_PUT && (op.Value != nil || op.Lease != "" || op.Ttl != 0 || op.Spelling != 0):
		return api.ErrInvalid.Errorf(`only a put takes a "value" or a "lease", a "ttl" or a "spelling"`)
	case op.Ttl != 0 && op.Lease != "":
		return api.ErrInvalid.Errorf("a key has a TTL or a lease, not both")
	case op.Ttl != 0 && op.Ttl < int64(time.Second):
		return api.ErrInvalid.Errorf("the TTL is %v; it must be at least 1s", time.Duration(op.Ttl))
	case op.Spelling < pb.Spelling_EITHER || op.Spelling > pb.Spelling_BARE:
		return api.ErrInvalid.Errorf(`"spelling" must be "slash" or "bare"`)
	}
	if op.Key, err = api.ParseKey(op.Key); err != nil {
		return err
	}
	if op.Spelling == pb.Spelling_BARE && (op.Key == "/" || op.Key[1] == '/') {
		return api.ErrInvalid.Errorf("the key %q has no spelling without its slash", op.Key)
	}
	return api.CheckValue(op.Key, op.Value)
}

func checkCandidacy(c *pb.Candidacy) error {
	return cmp.Or(names.CheckEntity(c.Entity.API()), names.Check(c.Name))
}

func checkRelease(r *pb.Release) error {
	if r.Lease == "" || r.Token == 0 {
		return api.ErrInvalid.Errorf(`give the holder's "lease", and the "fencing_token" of the grant that it has stopped acting on`)
	}
	return names.CheckEntity(r.Entity.API())
}

// maxScopeEntries bounds the work of checking the right to one key.
const maxScopeEntries = 100

func checkToken(t *pb.Token) error {
	if t.Name == api.AdminName {
		return api.ErrInvalid.Errorf("the name %q is the admin token's; choose another", api.AdminName)
	}
	if entries := len(t.Read) + len(t.Write) + len(t.ReadTypes) + len(t.WriteTypes); entries > maxScopeEntries {
		return api.ErrTooLarge.Errorf("the scope has %d prefixes and types; the limit is %d, so use shorter prefixes", entries, maxScopeEntries)
	}
	checkType := func(typ string) error {
		if typ == api.AllTypes {
			return nil
		}
		return names.CheckType(typ)
	}
	return cmp.Or(names.Check(t.Name), checkEach("read_types", t.ReadTypes, checkType), checkEach("write_types", t.WriteTypes, checkType))
}
