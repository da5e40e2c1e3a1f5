//go:build amd64 || arm64

package faultdisk

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

var intercepted = map[uint32]callKind{
	unix.SYS_FSYNC:     syncing,
	unix.SYS_FDATASYNC: syncing,
	unix.SYS_PWRITE64:  overwriting,
	unix.SYS_FTRUNCATE: allocating,
	unix.SYS_FALLOCATE: allocating,
	unix.SYS_MKDIRAT:   allocating,
}

// The structures of seccomp_unotify(2).
type (
	notification struct {
		id        uint64
		thread, _ uint32
		number, _ uint32
		_         uint64
		arguments [6]uint64
	}
	response struct {
		id    uint64
		_     int64
		errno int32
		flags uint32
	}
)

// Exec replaces this process with argv, on the disk that listens at socket. It
// must be called on the main thread.
func Exec(socket string, argv []string) error {
	disk, err := net.DialUnix("unix", nil, &net.UnixAddr{Name: socket})
	if err != nil {
		return err
	}
	calls, err := intercept()
	if err != nil {
		return err
	}
	if _, _, err := disk.WriteMsgUnix([]byte{0}, unix.UnixRights(calls), nil); err != nil {
		return err
	}
	return syscall.Exec(argv[0], argv, os.Environ())
}

// intercept puts the filter on this thread, for good, and returns the
// descriptor from which its calls are read.
func intercept() (calls int, err error) {
	const give = unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS}} // the call's number
	for number := range intercepted {
		filter = append(filter,
			unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: number, Jf: 1},
			unix.SockFilter{Code: give, K: unix.SECCOMP_RET_USER_NOTIF})
	}
	filter = append(filter, unix.SockFilter{Code: give, K: unix.SECCOMP_RET_ALLOW})
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}

	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, err
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_NEW_LISTENER, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return int(fd), nil
}

// checkSupport tries the filter on a thread that it then throws away.
func checkSupport() error {
	result := make(chan error)
	var try func()
	try = func() {
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() { // The main thread cannot be thrown away: keep it busy.
			defer runtime.UnlockOSThread()
			done := make(chan struct{})
			go func() { defer close(done); try() }()
			<-done
			return
		}
		calls, err := intercept()
		if err == nil {
			err = unix.Close(calls)
		}
		result <- err
	}
	go try()
	return <-result
}

// supervise passes each call of the launcher's program to rule, until the program is gone.
func supervise(launcher *net.UnixConn, rule func(call)) error {
	calls, err := receive(launcher)
	if errors.Is(err, io.EOF) {
		return nil // It was killed as it started.
	}
	if err != nil {
		return err
	}
	defer calls.Close()
	poll := []unix.PollFd{{Fd: int32(calls.Fd()), Events: unix.POLLIN}}
	for {
		var n notification
		if _, err = unix.Poll(poll, -1); err == nil {
			if poll[0].Revents&unix.POLLHUP != 0 {
				return nil
			}
			err = ioctl(calls, unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n))
		}
		switch {
		case err == nil:
			rule(n.call(calls))
		case !errors.Is(err, unix.EINTR) && !errors.Is(err, unix.ENOENT): // A signal to us, or to the caller.
			return fmt.Errorf("receive a system call: %w", err)
		}
	}
}

func receive(launcher *net.UnixConn) (*os.File, error) {
	defer launcher.Close()
	control := make([]byte, unix.CmsgSpace(4))
	if _, _, _, _, err := launcher.ReadMsgUnix(make([]byte, 1), control); err != nil {
		return nil, err
	}
	messages, err := unix.ParseSocketControlMessage(control)
	if err != nil {
		return nil, err
	}
	fds, err := unix.ParseUnixRights(&messages[0])
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fds[0]), "seccomp"), nil
}

func (n *notification) call(calls *os.File) call {
	return call{
		kind:    intercepted[n.number],
		file:    fmt.Sprintf("/proc/%d/fd/%d", n.thread, n.arguments[0]),
		span:    span{offset: int64(n.arguments[3]), length: int64(n.arguments[2])},
		waiting: func() bool { return ioctl(calls, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, unsafe.Pointer(&n.id)) == nil },
		answer: func(errno syscall.Errno) {
			r := response{id: n.id, errno: -int32(errno)}
			if errno == 0 {
				r.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
			}
			// This fails if the caller has died, or was interrupted and will call again.
			_ = ioctl(calls, unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r))
		},
	}
}

func ioctl(file *os.File, request uintptr, argument unsafe.Pointer) error {
	raw, err := file.SyscallConn()
	if err != nil {
		return err
	}
	errno := unix.EINTR
	for errno == unix.EINTR {
		if err := raw.Control(func(fd uintptr) { _, _, errno = unix.Syscall(unix.SYS_IOCTL, fd, request, uintptr(argument)) }); err != nil {
			return err
		}
	}
	if errno != 0 {
		return errno
	}
	return nil
}
