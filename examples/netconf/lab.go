package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tenure/tenure/client"
)

var (
	controllerNames = []string{"c1", "c2", "c3"}
	deviceIDs       = []string{"dev1", "dev2", "dev3"}
)

// lab is the world around the controllers: the devices, the operator and the faults.
type lab struct {
	dir         string
	store       *client.Client
	controllers map[string]*exec.Cmd // those that are running
	devices     map[string]*device
	configs     map[string]string // what each device should run
}

func startLab(ctx context.Context) (*lab, error) {
	dir, err := os.MkdirTemp("", "netconf")
	if err != nil {
		return nil, err
	}
	l := &lab{dir: dir, controllers: map[string]*exec.Cmd{}, devices: map[string]*device{}, configs: map[string]string{}}
	if err := l.populate(ctx); err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *lab) populate(ctx context.Context) (err error) {
	var endpoints, gossip []string
	for _, name := range controllerNames {
		endpoint, addr, err := l.startController(name, gossip)
		if err != nil {
			return err
		}
		endpoints, gossip = append(endpoints, endpoint), append(gossip, addr)
	}
	if l.store, err = client.New(client.Config{Endpoints: endpoints, Timeout: time.Minute}); err != nil {
		return err
	}
	for _, id := range deviceIDs {
		d, err := startDevice()
		if err != nil {
			return err
		}
		l.devices[id] = d
		if err := l.configure(ctx, id, "hostname "+id); err != nil {
			return err
		}
	}
	return nil
}

// startController runs this program again, as a controller.
func (l *lab) startController(name string, join []string) (endpoint, gossip string, err error) {
	self, err := os.Executable()
	if err != nil {
		return "", "", err
	}
	log, err := os.Create(filepath.Join(l.dir, name+".log"))
	if err != nil {
		return "", "", err
	}
	defer log.Close()
	cmd := exec.Command(self, "-controller", name, "-data-dir", filepath.Join(l.dir, name), "-join", strings.Join(join, " "))
	cmd.Stderr = log
	if _, err := cmd.StdinPipe(); err != nil {
		return "", "", err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return "", "", err
	}
	if err := cmd.Start(); err != nil {
		return "", "", err
	}
	l.controllers[name] = cmd
	if _, err := fmt.Fscanln(stdout, &endpoint, &gossip); err != nil {
		said, _ := os.ReadFile(log.Name())
		return "", "", fmt.Errorf("%s did not start (%w): %s", name, err, said)
	}
	return endpoint, gossip, nil
}

// configure lists a device in the store, as an operator would.
func (l *lab) configure(ctx context.Context, id, config string) error {
	spec, err := json.Marshal(deviceSpec{Address: l.devices[id].listener.Addr().String(), Config: config})
	if err != nil {
		return err
	}
	l.configs[id] = config
	_, err = l.store.Put(ctx, devicesPrefix+id, spec)
	return err
}

// settle waits until the master reports the lab as it really is, and each device runs its owner's push.
func (l *lab) settle(ctx context.Context) (topology, error) {
	var last []byte
	for sleep(ctx, 50*time.Millisecond) == nil {
		item, err := l.store.Get(ctx, topologyKey)
		if err != nil {
			continue // no master has written it yet
		}
		last = item.Value
		var t topology
		if json.Unmarshal(last, &t) == nil && l.matches(t) {
			return t, nil
		}
	}
	return topology{}, fmt.Errorf("the topology did not settle (%w); it was last %s", ctx.Err(), last)
}

func (l *lab) matches(t topology) bool {
	for id, d := range l.devices {
		linked := slices.DeleteFunc(slices.Clone(controllerNames), func(name string) bool {
			return l.controllers[name] == nil || !d.reachableBy(name)
		})
		status, running := t.Devices[id], d.running()
		if !slices.Equal(status.Controllers, linked) || !slices.Contains(linked, status.Owner) ||
			running.By != status.Owner || running.Config != l.configs[id] {
			return false
		}
	}
	return l.controllers[t.Master] != nil
}

func (l *lab) print(out io.Writer, t topology) {
	fmt.Fprintf(out, "  master %s, token %d\n", t.Master, t.Token)
	for _, id := range deviceIDs {
		running := l.devices[id].running()
		fmt.Fprintf(out, "  %s runs %q from %s, token %d; connected to %s\n",
			id, running.Config, running.By, running.Token, strings.Join(t.Devices[id].Controllers, " "))
	}
}

func (l *lab) kill(name string) {
	_ = l.controllers[name].Process.Kill()
	_ = l.controllers[name].Wait() // reports the signal
	delete(l.controllers, name)
}

func (l *lab) close() {
	for name := range l.controllers {
		l.kill(name)
	}
	for _, d := range l.devices {
		d.listener.Close()
	}
	if l.store != nil {
		l.store.Close()
	}
	os.RemoveAll(l.dir)
}
