// Netconf runs three network controllers that share a set of devices. Each
// controller is a process that embeds a Tenure node. The demonstration breaks
// one device's link, kills the master, and prints who takes over.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

func main() {
	name := flag.String("controller", "", "run as the controller of this name; the demonstration starts three")
	dataDir := flag.String("data-dir", "", "the controller's data directory")
	join := flag.String("join", "", "the gossip address of another controller")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if *name == "" {
		err = demonstrate(ctx, os.Stdout)
	} else {
		go func() { // a controller does not outlive the lab that holds its stdin
			_, _ = io.Copy(io.Discard, os.Stdin)
			stop()
		}()
		err = runController(ctx, *name, *dataDir, *join)
	}
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "netconf:", err)
		os.Exit(1)
	}
}

func demonstrate(ctx context.Context, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()

	fmt.Fprintln(out, "Starting three controllers and three devices.")
	l, err := startLab(ctx)
	if err != nil {
		return err
	}
	defer l.close()
	show := func() (topology, error) {
		t, err := l.settle(ctx)
		if err == nil {
			l.print(out, t)
		}
		return t, err
	}
	t, err := show()
	if err != nil {
		return err
	}

	owner := t.Devices["dev1"].Owner
	fmt.Fprintf(out, "\nBreaking the link between dev1 and its owner, %s.\n", owner)
	l.devices["dev1"].cut(owner)
	if t, err = show(); err != nil {
		return err
	}

	fmt.Fprintf(out, "\nKilling the master, %s, with SIGKILL.\n", t.Master)
	l.kill(t.Master)
	_, err = show()
	return err
}
