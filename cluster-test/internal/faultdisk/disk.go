// Package faultdisk is a faulty disk under an unmodified program. It needs no
// root: the program runs under a seccomp filter that holds each call which
// syncs, overwrites or allocates until this process has ruled on it. That takes
// Linux 5.8.
//
// The files are real, and so are the calls that are let through. Beside them a
// [Disk] keeps what a power cut would leave, by the strictest reading of POSIX:
// a file's content as of its last sync, and a directory's entries as of its own.
//
// It does not see write(2), which would slow every socket. So on a full disk
// such a write fails only when it is synced, and a file that pwrite(2) is used
// on must be overwritten in no other way.
//
// The package imports nothing of the product's.
package faultdisk

import (
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// Launcher is the directory, within the repository, of the program that
// [Disk.Command] needs.
const Launcher = "cluster-test/internal/faultdisk/launch"

// A Disk holds one directory. Its methods may be called from any goroutine.
type Disk struct {
	dir      string
	listener *net.UnixListener
	work     sync.WaitGroup

	mu      sync.Mutex
	image   *image
	full    bool
	stalled bool
	spared  int // how many syncs may yet pass a stall
	delay   time.Duration
	held    []call // at most one for each thread that is waiting, and those that a signal has since interrupted
	hits    int
	err     error
}

// A call is a system call that waits for a ruling.
type call struct {
	kind callKind
	// file leads to the file or directory, for as long as the call waits.
	file string
	span span
	// answer fails the call or, given 0, lets it go ahead.
	answer func(syscall.Errno)
	// waiting reports whether the caller is still there.
	waiting func() bool
}

type callKind int

const (
	allocating callKind = iota
	overwriting
	syncing
)

// New returns a sound disk that holds dir, which it creates if need be. Where
// there can be none, the error is [errors.ErrUnsupported].
func New(dir string) (*Disk, error) {
	if err := checkSupport(); err != nil {
		return nil, fmt.Errorf("%w: a fault disk needs seccomp's user notification: %w", errors.ErrUnsupported, err)
	}
	d := &Disk{dir: dir}
	if err := d.Settle(); err != nil {
		return nil, err
	}
	// The path of a socket must be short, and that of dir need not be.
	home, err := os.MkdirTemp("", "faultdisk-")
	if err != nil {
		return nil, err
	}
	if d.listener, err = net.ListenUnix("unix", &net.UnixAddr{Name: filepath.Join(home, "socket")}); err != nil {
		return nil, errors.Join(err, os.Remove(home))
	}
	d.work.Go(d.accept)
	return d, nil
}

// Command returns the command line that runs argv on the disk, given the binary
// of [Launcher]. The program keeps the launcher's process id.
func (d *Disk) Command(launcher string, argv ...string) []string {
	return append([]string{launcher, d.listener.Addr().String()}, argv...)
}

// Close waits for the disk's programs to be gone, and returns whatever kept it
// from following them.
func (d *Disk) Close() error {
	err := d.listener.Close()
	d.work.Wait()
	d.image.close()
	return errors.Join(d.err, err, os.Remove(filepath.Dir(d.listener.Addr().String())))
}

// Fill has every call fail with ENOSPC, until Heal.
func (d *Disk) Fill() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.full = true
}

// Stall has every sync hang, until Heal.
func (d *Disk) Stall() { d.StallAfter(0) }

// StallAfter lets so many syncs go ahead first. To kill the program once
// [Disk.Hits] has counted one is to crash it before an exact write.
func (d *Disk) StallAfter(syncs int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.stalled, d.spared = true, syncs
}

// Slow has every sync take that much longer, until Heal. The program's other calls wait behind it.
func (d *Disk) Slow(delay time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.delay = delay
}

// Hits counts the calls that have been failed, slowed or held since the last Heal.
func (d *Disk) Hits() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.hits
}

// Heal ends every fault, and lets the syncs that hang go ahead.
func (d *Disk) Heal() {
	d.mu.Lock()
	defer d.mu.Unlock()
	held := d.held
	d.full, d.stalled, d.delay, d.held, d.hits = false, false, 0, nil, 0
	for _, c := range held {
		d.allow(c)
	}
}

// CutPower drops from the directory all that was not synced. The program must be dead.
func (d *Disk) CutPower() error {
	d.mu.Lock()
	err := d.image.restore(d.dir)
	d.mu.Unlock()
	return errors.Join(err, d.Settle())
}

// Settle takes the directory, as it is, for synced. Call it after changing the
// directory from outside. The program must be dead.
func (d *Disk) Settle() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return err
	}
	settled, err := newImage(d.dir)
	if err != nil {
		return err
	}
	if d.image != nil {
		d.image.close()
	}
	d.image = settled
	return nil
}

func (d *Disk) accept() {
	for {
		launcher, err := d.listener.AcceptUnix()
		if err != nil {
			return
		}
		d.work.Go(func() {
			err := supervise(launcher, d.rule)
			d.mu.Lock()
			defer d.mu.Unlock()
			d.err = errors.Join(d.err, err)
		})
	}
}

func (d *Disk) rule(c call) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case d.full:
		d.hits++
		c.answer(syscall.ENOSPC)
	case d.stalled && c.kind == syncing && d.spared > 0:
		d.spared--
		d.allow(c)
	case d.stalled && c.kind == syncing:
		d.hits++
		d.held = append(d.held, c)
	case d.delay > 0 && c.kind == syncing:
		d.hits++
		time.Sleep(d.delay)
		d.allow(c)
	default:
		d.allow(c)
	}
}

func (d *Disk) allow(c call) {
	var err error
	switch {
	case !c.waiting():
		return
	case c.kind == overwriting:
		err = d.image.overwrite(c.file, c.span)
	case c.kind == syncing:
		err = d.image.sync(c.file)
	}
	// A caller that is being killed loses its files a moment before it stops waiting.
	if err != nil && !errors.Is(err, os.ErrNotExist) && c.waiting() && d.err == nil {
		d.err = err
	}
	c.answer(0)
}
