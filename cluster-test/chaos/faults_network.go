package main

import (
	"bytes"
	"fmt"
	"slices"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/cluster-test/internal/faultnet"
	"github.com/tenure/tenure/cluster-test/internal/rig"
)

// peerPlanes returns what a fault between nodes applies to.
func (r *round) peerPlanes() (faultnet.Plane, string) {
	switch r.random.IntN(4) {
	case 0:
		return faultnet.Raft, "Raft"
	case 1:
		return faultnet.Gossip, "gossip"
	}
	return faultnet.Raft | faultnet.Gossip, "Raft and gossip"
}

// split returns a minority, which the leader is often in, and the other members in a random order.
func (r *round) split() (few, rest []string) {
	first := r.victim(r.members)
	others := rig.Names(without(r.members, first))
	r.random.Shuffle(len(others), func(i, j int) { others[i], others[j] = others[j], others[i] })
	more := r.random.IntN(max(1, len(others)/2))
	return append([]string{first.Name}, others[:more]...), others[more:]
}

// disturb notes that the nodes no longer count towards a connected majority. Writes must not need gossip.
func (r *round) disturb(planes faultnet.Plane, nodes []string) {
	if planes&faultnet.Raft != 0 {
		r.disturbed = append(r.disturbed, nodes...)
	}
}

func partition(r *round) string {
	planes, name := r.peerPlanes()
	few, rest := r.split()
	r.disturb(planes, few)
	r.Net.Partition(planes, few, rest)
	return fmt.Sprintf("%v from %v, for %s", few, rest, name)
}

func partitionOneWay(r *round) string {
	planes, name := r.peerPlanes()
	from, to := r.split()
	r.disturb(planes, from)
	if r.random.IntN(2) == 0 {
		from, to = to, from
	}
	r.Net.Cut(links(planes, from, to)...)
	return fmt.Sprintf("from %v to %v, for %s", from, to, name)
}

func partitionWithBridge(r *round) string {
	planes, name := r.peerPlanes()
	few, rest := r.split()
	if len(rest) < 2 {
		return ""
	}
	r.disturb(planes, few)
	r.Net.Partition(planes, few, rest[1:])
	return fmt.Sprintf("%v from %v but not from %s, for %s", few, rest[1:], rest[0], name)
}

// cutOff cuts one direction between hosts and their servers, or both.
func (r *round) cutOff(plane faultnet.Plane, hosts, servers []string) string {
	switch r.random.IntN(3) {
	case 0:
		r.Net.Cut(links(plane, hosts, servers)...)
		return fmt.Sprintf("requests from %v to %v", hosts, servers)
	case 1:
		r.Net.Cut(links(plane, servers, hosts)...)
		return fmt.Sprintf("replies from %v to %v", servers, hosts)
	}
	r.Net.Partition(plane, hosts, servers)
	return fmt.Sprintf("%v from %v", hosts, servers)
}

func cutClients(r *round) string {
	nodes, _ := r.split()
	return r.cutOff(faultnet.HTTP, []string{faultnet.Anyone}, nodes)
}

// cutWorker silences a worker, an owner if it can find one, until its lease has run out.
func cutWorker(r *round) string {
	name, job := pick(r.random, r.hosts["worker"]), pick(r.random, jobs)
	if len(r.healthy) > 0 {
		if e, _ := ask[api.Entity](r.healthy[0], "/v1/entities/"+job.String()+"?consistency=stale"); e.Owner != "" {
			name = e.Owner
		}
	}
	detail := r.cutOff(faultnet.HTTP, []string{name}, []string{faultnet.Anyone})
	time.Sleep(workerTTL)
	return detail
}

// cutKafka cuts off some nodes, the mirrors, or everyone.
func cutKafka(r *round) string {
	nodes, _ := r.split()
	const mirrors = faultnet.Outside // They dial Kafka by themselves.
	return r.cutOff(faultnet.Kafka, pick(r.random, [][]string{nodes, nodes, {mirrors}, {faultnet.Anyone}}), []string{rig.KafkaHost})
}

func delay(r *round) string {
	nodes, _ := r.split()
	by, anyone := between(r.random, 20*time.Millisecond, 400*time.Millisecond), []string{faultnet.Anyone}
	r.disturb(faultnet.AllPlanes, nodes)
	r.Net.Delay(by, slices.Concat(links(faultnet.AllPlanes, nodes, anyone), links(faultnet.AllPlanes, anyone, nodes))...)
	return fmt.Sprintf("all to and from %v, by %v", nodes, by.Round(time.Millisecond))
}

// loseWriteReply lets one write of each writer through, and resets the connection as its reply begins.
func loseWriteReply(r *round) string {
	isWrite := func(request []byte) bool {
		return bytes.Contains(request, []byte(api.HeaderRequestID)) || bytes.HasPrefix(request, []byte("POST /v1/batch"))
	}
	var losses []func() bool
	for _, link := range links(faultnet.HTTP, slices.Concat(r.hosts["writer"], r.hosts["crowd"]), []string{faultnet.Anyone}) {
		losses = append(losses, closed(r.Net.LoseReply(link, isWrite)))
	}
	if !soon(func() bool { return slices.ContainsFunc(losses, func(lost func() bool) bool { return lost() }) }) {
		return ""
	}
	return "to a write"
}

func links(planes faultnet.Plane, from, to []string) (all []faultnet.Link) {
	for _, a := range from {
		for _, b := range to {
			all = append(all, faultnet.Link{Plane: planes, From: a, To: b})
		}
	}
	return all
}
