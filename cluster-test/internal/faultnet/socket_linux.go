package faultnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// The structures of sock_diag(7), with their headers.
type (
	socketID struct {
		SourcePort, DestinationPort [2]byte
		Source, Destination         [16]byte
		Interface                   uint32
		Cookie                      uint64
	}
	diagRequest struct {
		unix.NlMsghdr
		Family, Protocol, Extensions, _ uint8
		States                          uint32
		ID                              socketID
	}
	diagReply struct {
		unix.NlMsghdr
		Family, State, Timer, Retransmits     uint8
		ID                                    socketID
		Expires, RecvQueue, SendQueue, UserID uint32
		Inode                                 uint32
	}
)

// peerSocket returns the inode of the other end of a connection on IPv4
// loopback, or 0 if no process has it open.
//
// It asks for that one socket. /proc/net/tcp would list all of them, slowly,
// and it skips lines when sockets come and go as it is read.
func peerSocket(conn *net.TCPConn) uint64 {
	peer, local := conn.RemoteAddr().(*net.TCPAddr), conn.LocalAddr().(*net.TCPAddr)
	const noCookie, allStates = 1<<64 - 1, 1<<32 - 1
	request := diagRequest{Family: unix.AF_INET, Protocol: unix.IPPROTO_TCP, States: allStates, ID: socketID{Cookie: noCookie}}
	request.NlMsghdr = unix.NlMsghdr{Len: uint32(binary.Size(request)), Type: unix.SOCK_DIAG_BY_FAMILY, Flags: unix.NLM_F_REQUEST}
	binary.BigEndian.PutUint16(request.ID.SourcePort[:], uint16(peer.Port))
	binary.BigEndian.PutUint16(request.ID.DestinationPort[:], uint16(local.Port))
	copy(request.ID.Source[:], peer.IP.To4())
	copy(request.ID.Destination[:], local.IP.To4())

	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, unix.NETLINK_SOCK_DIAG)
	if err != nil {
		return 0
	}
	kernel := os.NewFile(uintptr(fd), "sock_diag")
	defer kernel.Close()
	var reply diagReply
	if binary.Write(kernel, binary.NativeEndian, request) != nil {
		return 0
	}
	message := make([]byte, 1024)
	if _, err := kernel.Read(message); err != nil {
		return 0
	}
	if _, err := binary.Decode(message, binary.NativeEndian, &reply); err != nil || reply.Type != unix.SOCK_DIAG_BY_FAMILY {
		return 0
	}
	return uint64(reply.Inode)
}

// checkSupport tries peerSocket, which some sandboxes and kernels cannot serve.
func checkSupport() error {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return err
	}
	defer listener.Close()
	caller, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return err
	}
	defer caller.Close()
	callee, err := listener.AcceptTCP()
	if err != nil {
		return err
	}
	defer callee.Close()
	if !slices.Contains(socketsOf(os.Getpid()), peerSocket(callee)) {
		return fmt.Errorf("%w: the fault network needs sock_diag and /proc", errors.ErrUnsupported)
	}
	return nil
}

// socketsOf lists the sockets that a process has open. One that has gone has none.
func socketsOf(pid int) (sockets []uint64) {
	dir, err := os.Open(fmt.Sprintf("/proc/%d/fd", pid))
	if err != nil {
		return nil
	}
	defer dir.Close()
	descriptors, _ := dir.Readdirnames(0)
	for _, fd := range descriptors {
		var link [32]byte
		n, err := unix.Readlinkat(int(dir.Fd()), fd, link[:])
		if err != nil {
			continue // closed since it was listed
		}
		if inode, ok := strings.CutPrefix(string(link[:n]), "socket:["); ok {
			if socket, err := strconv.ParseUint(strings.TrimSuffix(inode, "]"), 10, 64); err == nil {
				sockets = append(sockets, socket)
			}
		}
	}
	return sockets
}

// processGroups lists the processes of each process group.
func processGroups() map[int][]int {
	groups := make(map[int][]int)
	entries, _ := os.ReadDir("/proc") // checkSupport has read it
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if group, err := unix.Getpgid(pid); err == nil {
			groups[group] = append(groups[group], pid)
		}
	}
	return groups
}
