package pb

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

// ReadOnly says whether every operation of the transaction is a get.
func (t *Txn) ReadOnly() bool { return t.Gets() == len(t.GetThen())+len(t.GetOtherwise()) }
