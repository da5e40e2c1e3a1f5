package main

import (
	"errors"
	"os/exec"

	"github.com/tenure/tenure/cluster-test/chaos/internal/check"
	"github.com/tenure/tenure/cluster-test/chaos/internal/history"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// etcdJudge is a program of its own, because etcd's model links all of etcd, which is slow to build with the race detector.
func etcdJudge(t rig.T) string { return rig.Tool(t, "./chaos/internal/etcdjudge", "etcdjudge") }

// judgeEtcd judges the clients of the etcd API, by the history that has been saved at the path.
func judgeEtcd(t rig.T, h *history.History, path string) []check.Verdict {
	if h.Released {
		return nil
	}
	model := check.Verdict{Promise: "etcd's model", Count: len(h.Etcd.Ops), Cases: "operations"}
	if out, err := exec.Command(etcdJudge(t), path).CombinedOutput(); err != nil {
		model.Err = errors.Join(err, errors.New(string(out)))
	}
	return []check.Verdict{model, check.Mutex(h)}
}
