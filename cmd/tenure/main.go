// Tenure runs a node of a cluster, and is the command-line client of one.
//
// Each command turns flags into calls, and prints what comes back. The logic
// lives in the packages, any of which this one may import.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/tenure/tenure/api"
)

const (
	exitFailed      = 1
	exitUnknown     = 3 // a write may have been applied
	exitInterrupted = 130
)

func main() {
	err := newRootCommand().ExecuteContext(untilSignal())
	if err == nil {
		return
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		os.Exit(int(status))
	}
	fmt.Fprintln(os.Stderr, "tenure:", escapeText(err.Error()))
	if errors.Is(err, api.ErrOutcomeUnknown) {
		os.Exit(exitUnknown)
	}
	os.Exit(exitFailed)
}

// untilSignal returns a context that ends with SIGINT or SIGTERM. A second
// Ctrl-C ends the process at once. A second SIGTERM does not, as supervisors
// send it both to a process and to its group.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		defer cancel()
		interrupted := false
		for sig := range signals {
			cancel()
			if sig == os.Interrupt {
				if interrupted {
					os.Exit(exitInterrupted)
				}
				interrupted = true
			}
		}
	}()
	return ctx
}
