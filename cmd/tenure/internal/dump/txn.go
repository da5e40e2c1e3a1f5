package dump

import (
	"fmt"
	"io"

	"github.com/tenure/tenure/api"
)

// ReadTxn reads a transaction in the JSON of the HTTP API.
func ReadTxn(r io.Reader) (api.Txn, error) {
	// The file may be indented, and so longer than what is sent.
	text, err := readText(r, 2*api.MaxLargeTxnBytes)
	if err != nil {
		return api.Txn{}, err
	}
	f, err := openJSON(text)
	if err != nil {
		return api.Txn{}, err
	}
	var txn api.Txn
	seen := map[string]bool{}
	err = f.object(func(line int, name string) error {
		if seen[name] {
			return atLine(line, fmt.Errorf("the field %q is repeated", name))
		}
		seen[name] = true
		switch name {
		case "if":
			return into(f, name, &txn.If).read()
		case "then":
			return readOps(f, line, name, &txn.Then)
		case "else":
			return readOps(f, line, name, &txn.Else)
		}
		return atLine(line, fmt.Errorf(`unknown field %q; a transaction has "if", "then" and "else"`, name))
	})
	if err != nil {
		return api.Txn{}, err
	}
	return txn, nil
}

func readOps(f *jsonFile, line int, name string, ops *[]api.Op) error {
	if err := into(f, name, ops).read(); err != nil {
		return err
	}
	for _, op := range *ops {
		// Sent on, it would write an empty value.
		if op.Kind == api.OpPut && op.Value == nil {
			return noValue(line, op.Key)
		}
	}
	return nil
}
