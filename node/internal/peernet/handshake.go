package peernet

import (
	"errors"
	"io"
)

// A hello opens every connection. On the wire it is the preamble, the service,
// a byte each for the lengths of the two ids, and the ids. The reply is one byte.
type hello struct {
	service            Service
	cluster, recipient string
}

// preamble ends with the version of the handshake.
const preamble = "tenure\x01"

const (
	replyWelcome        = '+'
	replyOtherProtocol  = 'p'
	replyOtherCluster   = 'c'
	replyOtherRecipient = 'n'
)

func replyError(reply byte) error {
	switch reply {
	case replyWelcome:
		return nil
	case replyOtherCluster:
		return errors.New("the node there belongs to another cluster")
	case replyOtherRecipient:
		return errors.New("another node has that address now")
	default:
		return errors.New("that is not the Raft port of a compatible Tenure node")
	}
}

// greet is the dialling side of the handshake.
func greet(c io.ReadWriter, h hello) error {
	msg := append([]byte(preamble), byte(h.service), byte(len(h.cluster)), byte(len(h.recipient)))
	if _, err := c.Write(append(msg, h.cluster+h.recipient...)); err != nil {
		return err
	}
	var reply [1]byte
	if _, err := io.ReadFull(c, reply[:]); err != nil {
		return err
	}
	return replyError(reply[0])
}

// answer is the accepting side. It reads nothing past the hello.
func answer(c io.ReadWriter, cluster, id string) (Service, error) {
	h, known, err := readHello(c)
	if err != nil {
		return 0, err
	}
	reply := byte(replyWelcome)
	switch {
	case !known:
		reply = replyOtherProtocol
	case h.cluster != cluster:
		reply = replyOtherCluster
	case h.recipient != id:
		reply = replyOtherRecipient
	}
	if _, err := c.Write([]byte{reply}); err != nil {
		return 0, err
	}
	return h.service, replyError(reply)
}

func readHello(r io.Reader) (h hello, known bool, err error) {
	var head [len(preamble) + 3]byte
	if _, err := io.ReadFull(r, head[:]); err != nil || string(head[:len(preamble)]) != preamble {
		return hello{}, false, err
	}
	fields := head[len(preamble):]
	service, clusterLen, recipientLen := Service(fields[0]), int(fields[1]), int(fields[2])
	ids := make([]byte, clusterLen+recipientLen)
	if _, err := io.ReadFull(r, ids); err != nil {
		return hello{}, false, err
	}
	return hello{service, string(ids[:clusterLen]), string(ids[clusterLen:])}, service < serviceCount, nil
}
