package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"slices"
	"sync"
)

// request is one line of JSON from a controller. The device answers with one
// line, "ok" or a refusal. Without Push it is a ping.
type request struct {
	Controller string `json:"controller"`
	Push       *push  `json:"push,omitempty"`
}

type push struct {
	Config string `json:"config"`
	Token  uint64 `json:"token"`
	// By is the controller, as the device records it.
	By string `json:"-"`
}

// device simulates a network device on a TCP port. It fences: a push whose
// token is below one that it has accepted comes from a deposed owner.
type device struct {
	listener net.Listener

	mu      sync.Mutex
	cutOff  []string
	applied push
}

func startDevice() (*device, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	d := &device{listener: listener}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go d.serve(conn)
		}
	}()
	return d, nil
}

func (d *device) serve(conn net.Conn) {
	defer conn.Close()
	for lines := bufio.NewScanner(conn); lines.Scan(); {
		var r request
		if json.Unmarshal(lines.Bytes(), &r) != nil || !d.reachableBy(r.Controller) {
			return
		}
		fmt.Fprintln(conn, d.answer(r))
	}
}

func (d *device) answer(r request) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	if r.Push == nil {
		return "ok"
	}
	if r.Push.Token < d.applied.Token {
		return "stale token"
	}
	d.applied = *r.Push
	d.applied.By = r.Controller
	return "ok"
}

// cut breaks the link to one controller: from now on the device hangs up on it.
func (d *device) cut(controller string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cutOff = append(d.cutOff, controller)
}

func (d *device) reachableBy(controller string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return !slices.Contains(d.cutOff, controller)
}

// running returns the last push that the device accepted.
func (d *device) running() push {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.applied
}
