package pb

import "google.golang.org/protobuf/encoding/protowire"

// BatchContentType marks a body that is a Batch, or a BatchReply.
const BatchContentType = "application/vnd.tenure.batch+protobuf"

// Gets counts the transaction's get operations, in both branches.
func (t *Txn) Gets() (gets int) {
	for _, branch := range [...][]*Op{t.GetThen(), t.GetOtherwise()} {
		for _, op := range branch {
			if op.Kind == Op_GET {
				gets++
			}
		}
	}
	return gets
}

// BatchParts counts, without decoding them, the fields of an encoded Batch down
// to those of its transactions: each request, condition and operation is one.
func BatchParts(encoded []byte) int { return countFields(encoded, 3) }

func countFields(message []byte, depth int) (fields int) {
	for len(message) > 0 {
		number, kind, tagBytes := protowire.ConsumeTag(message)
		if tagBytes < 0 {
			break
		}
		valueBytes := protowire.ConsumeFieldValue(number, kind, message[tagBytes:])
		if valueBytes < 0 {
			break
		}
		if fields++; kind == protowire.BytesType && depth > 1 {
			inner, _ := protowire.ConsumeBytes(message[tagBytes:])
			fields += countFields(inner, depth-1)
		}
		message = message[tagBytes+valueBytes:]
	}
	return fields
}
