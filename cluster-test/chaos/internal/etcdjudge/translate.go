package main

import (
	"slices"
	"strings"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/tests/v3/robustness/model"
	"go.etcd.io/etcd/tests/v3/robustness/report"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
)

// changeLog is the revisions that changed the clients' folder. The model counts only those, from 2.
type changeLog struct {
	revisions []int64
	requests  []model.EtcdRequest
}

func newChangeLog(events []api.Event) (l changeLog) {
	for _, e := range events {
		if !strings.HasPrefix(e.Key, "/"+history.EtcdFolder) {
			continue
		}
		if n := len(l.revisions); n == 0 || l.revisions[n-1] != int64(e.Revision) {
			l.revisions = append(l.revisions, int64(e.Revision))
			l.requests = append(l.requests, model.EtcdRequest{Type: model.Txn, Txn: new(model.TxnRequest)})
		}
		op := deleteOp(e.Key[1:])
		if e.Type == api.EventPut {
			op = putOp(e.Key[1:], string(e.Value))
		}
		txn := l.requests[len(l.requests)-1].Txn
		txn.OperationsOnSuccess = append(txn.OperationsOnSuccess, op)
	}
	return l
}

// rank returns the model's revision for a time at which the store had the given one.
func (l changeLog) rank(revision int64) int64 {
	if revision == 0 {
		return 0
	}
	before, _ := slices.BinarySearch(l.revisions, revision+1)
	return int64(before) + 1
}

// exact is rank for the revision of a change. If there was no such change, the model will not match it.
func (l changeLog) exact(revision int64) int64 {
	if _, found := slices.BinarySearch(l.revisions, revision); !found {
		return -revision
	}
	return l.rank(revision)
}

func putOp(key, value string) model.EtcdOperation {
	return model.EtcdOperation{Type: model.PutOperation, Put: model.PutOptions{Key: key, Value: model.ToValueOrHash(value)}}
}

func deleteOp(key string) model.EtcdOperation {
	return model.EtcdOperation{Type: model.DeleteOperation, Delete: model.DeleteOptions{Key: key}}
}

func (l changeLog) reports(seen history.Etcd) []report.ClientReport {
	var all report.ClientReport
	for i, op := range seen.Ops {
		all.KeyValue = append(all.KeyValue, porcupine.Operation{
			ClientId: i, Call: int64(op.Call), Return: int64(op.Return), Input: l.request(op), Output: l.response(op),
		})
	}
	for _, watch := range seen.Watches {
		all.Watch = append(all.Watch, l.watch(watch))
	}
	return []report.ClientReport{all}
}

func (l changeLog) request(op history.EtcdOp) model.EtcdRequest {
	keys := model.RangeOptions{Start: op.Key}
	if op.Key == "" {
		keys = model.RangeOptions{Start: history.EtcdFolder, End: clientv3.GetPrefixRangeEnd(history.EtcdFolder)}
	}
	if op.Value == "" {
		return model.EtcdRequest{Type: model.Range, Range: &model.RangeRequest{RangeOptions: keys, Revision: l.rank(op.At)}}
	}
	txn := &model.TxnRequest{OperationsOnSuccess: []model.EtcdOperation{putOp(op.Key, op.Value)}}
	if op.Deletes != "" {
		txn.Conditions = []model.EtcdCondition{{Key: op.Key, ExpectedRevision: l.exact(op.Expected)}}
		txn.OperationsOnSuccess = append(txn.OperationsOnSuccess, deleteOp(op.Deletes))
		txn.OperationsOnFailure = []model.EtcdOperation{{Type: model.RangeOperation, Range: keys}}
	}
	return model.EtcdRequest{Type: model.Txn, Txn: txn}
}

func (l changeLog) version(key history.EtcdKey) model.ValueRevision {
	return model.ValueRevision{Value: model.ToValueOrHash(key.Value), ModRevision: l.exact(key.Revision), Version: key.Version}
}

func (l changeLog) response(op history.EtcdOp) model.MaybeEtcdResponse {
	read := model.RangeResponse{KVs: []model.KeyValue{}, Count: int64(len(op.Read))}
	for _, key := range op.Read {
		read.KVs = append(read.KVs, model.KeyValue{Key: key.Key, ValueRevision: l.version(key)})
	}
	response := model.EtcdResponse{Revision: l.rank(op.Revision)}
	switch {
	case op.Error != "":
		return model.MaybeEtcdResponse{Error: op.Error}
	case op.Value == "":
		response.Range = &read
	case op.Refused:
		response.Txn = &model.TxnResponse{Failure: true, Results: []model.EtcdOperationResult{{RangeResponse: read}}}
	case op.Deletes != "":
		response.Txn = &model.TxnResponse{Results: []model.EtcdOperationResult{{}, {Deleted: op.Deleted}}}
	default:
		response.Txn = &model.TxnResponse{Results: []model.EtcdOperationResult{{}}}
	}
	return model.MaybeEtcdResponse{EtcdResponse: response}
}

func (l changeLog) watch(watch history.EtcdWatch) model.WatchOperation {
	from := max(l.rank(watch.From-1), 1) + 1
	out := model.WatchOperation{Request: model.WatchRequest{Key: history.EtcdFolder, Revision: from, WithPrefix: true, WithPrevKV: true}}
	for _, reply := range watch.Replies {
		response := model.WatchResponse{Time: reply.At, Revision: l.rank(reply.Revision), IsProgressNotify: len(reply.Events) == 0}
		for _, e := range reply.Events {
			event := model.WatchEvent{PersistedEvent: model.PersistedEvent{
				Event:    model.Event{Type: model.PutOperation, Key: e.Key, Value: model.ToValueOrHash(e.Value)},
				Revision: l.exact(e.Revision), IsCreate: e.Version == 1,
			}}
			if e.Version == 0 {
				event.Type = model.DeleteOperation
			}
			if e.Previous != nil {
				event.PrevValue = new(l.version(*e.Previous))
			}
			response.Events = append(response.Events, event)
		}
		out.Responses = append(out.Responses, response)
	}
	return out
}
