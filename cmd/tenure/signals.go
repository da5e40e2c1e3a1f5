package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// services is the commands that are left running, and whether each outlasts a
// SIGHUP. They stop in their own time, and outlast the reader of their log.
var services = map[string]struct{ outlastsHangup bool }{
	"tenure serve":     {true},
	"tenure mirror":    {true},
	"tenure run":       {true},
	"tenure run-guard": {true},
	"tenure dev":       {false},
}

// stopPatience is how long any other command has to end after a signal. It may be stuck writing to a full pipe.
const stopPatience = 3 * time.Second

// untilSignal returns a context that ends with SIGINT, SIGTERM or SIGHUP. To a
// command that outlasts SIGHUP, that counts only if its terminal has closed. A
// second Ctrl-C ends the process at once. A second SIGTERM does not, as
// supervisors send it both to a process and to its group.
func untilSignal(command string) context.Context {
	service, isService := services[command]
	if isService {
		// An ignored SIGPIPE would be inherited by the children. A handled one is not.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	}
	hadTerminal := service.outlastsHangup && hasTerminal()
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	notifyHangup(signals)

	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		defer cancel()
		interrupted := false
		for sig := range signals {
			switch {
			case sig == syscall.SIGHUP && service.outlastsHangup && hadTerminal == hasTerminal():
				continue
			case sig == os.Interrupt && interrupted:
				exitAsKilledBy(sig)
			case !isService:
				time.AfterFunc(stopPatience, func() { exitAsKilledBy(sig) })
			}
			interrupted = interrupted || sig == os.Interrupt
			cancel()
		}
	}()
	return ctx
}

// notifyHangup relays SIGHUP, except under nohup: there it stays ignored, for the children too.
func notifyHangup(signals chan<- os.Signal) {
	if !signal.Ignored(syscall.SIGHUP) {
		signal.Notify(signals, syscall.SIGHUP)
	}
}

// programSignals returns the signals that "tenure run" passes on to its program.
func programSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 8)
	signal.Notify(signals, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGWINCH)
	notifyHangup(signals)
	return signals
}

// hasTerminal reports whether the process has a controlling terminal. A hangup takes that away.
func hasTerminal() bool {
	tty, err := os.Open("/dev/tty")
	return err == nil && tty.Close() == nil
}

// exitAsKilledBy exits with the status that a shell gives a process that the signal has killed.
func exitAsKilledBy(sig os.Signal) {
	number, _ := sig.(syscall.Signal)
	os.Exit(128 + int(number))
}
