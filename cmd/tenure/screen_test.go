package main

import (
	"context"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
)

// patience bounds every wait, on a machine that is very busy.
const patience = 2 * time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("it did not happen within %v", patience)
		}
	}
}

// A screen is a pseudo-terminal with a program on it.
type screen struct {
	t      *testing.T
	pty    *os.File
	unread string
}

// openScreen starts a program, which is killed when patience runs out or the test ends.
func openScreen(t *testing.T, dir string, env []string, program string, args ...string) *screen {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = dir
	cmd.Env = slices.Concat(env, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TERM=dumb", "TENURE_TIMEOUT=1m", "GORACE=atexit_sleep_ms=0"})
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 50, Cols: 200})
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		file.Close()
		_ = cmd.Wait() // Tests judge what it showed.
	})
	return &screen{t: t, pty: file}
}

// read reports false once the program has ended.
func (s *screen) read() bool {
	var buffer [4096]byte
	n, err := s.pty.Read(buffer[:])
	s.unread += string(buffer[:n])
	return err == nil
}

// all returns what the program shows from here to its end.
func (s *screen) all() string {
	for more := true; more; {
		more = s.read()
	}
	return s.unread
}

// until returns what the program shows before the text.
func (s *screen) until(text string) (before string) {
	s.t.Helper()
	for !strings.Contains(s.unread, text) {
		if !s.read() {
			s.t.Fatalf("the screen never showed %q, only %q", text, s.unread)
		}
	}
	before, s.unread, _ = strings.Cut(s.unread, text)
	return before
}

func (s *screen) press(keys string) {
	s.t.Helper()
	_, err := s.pty.WriteString(keys)
	check(s.t, err)
}
