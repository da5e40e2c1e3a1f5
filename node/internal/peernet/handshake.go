package peernet

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
)

// A hello opens every connection. On the wire it is the preamble, the service,
// a byte each for the lengths of the two ids, and the ids. The reply is one byte.
type hello struct {
	service            Service
	cluster, recipient string
}

// startTLS stands for a service in the first hello of a node with keys. That hello
// names nobody. Once it is welcomed there follows TLS, and within it the real one.
const startTLS Service = 0xff

// errAnswered marks a failure after the first reply. The peer was running then, so
// however the connection ends, that is no sign of a crash.
var errAnswered = errors.New("it answers, but")

// preamble ends with the version of the handshake.
const preamble = "tenure\x01"

const (
	replyWelcome        = '+'
	replyOtherProtocol  = 'p'
	replyOtherCluster   = 'c'
	replyOtherRecipient = 'n'
	replyNeedsTLS       = 's'
	replyLacksTLS       = 'u'
)

func replyError(reply byte) error {
	switch reply {
	case replyWelcome:
		return nil
	case replyOtherCluster:
		return errors.New("the node there belongs to another cluster")
	case replyOtherRecipient:
		return errors.New("another node has that address now")
	case replyNeedsTLS:
		return fmt.Errorf("that node has a secret and this one has none, so %w", ErrSecret)
	case replyLacksTLS:
		return fmt.Errorf("this node has a secret and that one has none, so %w", ErrSecret)
	default:
		return errors.New("that is not the Raft port of a compatible Tenure node")
	}
}

// greet is the dialling side of the handshake.
func (n *Network) greet(c *conn, h hello) (net.Conn, error) {
	if n.cfg.Keys == nil {
		return c, sendHello(c, h)
	}
	if err := sendHello(c, hello{service: startTLS}); err != nil {
		return nil, err
	}
	secured, err := n.secure(c, tls.Client)
	if err == nil {
		err = sendHello(secured, h) // Only its reply shows whether our key was accepted.
	}
	if err != nil {
		return nil, fmt.Errorf("%w %w", errAnswered, explainAlert(err))
	}
	return secured, nil
}

func sendHello(c io.ReadWriter, h hello) error {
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
func (n *Network) answer(c *conn) (opened net.Conn, service Service, err error) {
	if opened = c; n.cfg.Keys != nil {
		if _, err := answerHello(c, judgeOpening); err != nil {
			return nil, 0, err
		}
		if opened, err = n.secure(c, tls.Server); err != nil {
			return nil, 0, err
		}
	}
	service, err = answerHello(opened, n.judge)
	return opened, service, err
}

func judgeOpening(h hello) (reply byte) {
	if h.service != startTLS {
		return replyNeedsTLS
	}
	return replyWelcome
}

func (n *Network) judge(h hello) (reply byte) {
	switch {
	case h.service == startTLS:
		return replyLacksTLS
	case h.cluster != n.cfg.Cluster:
		return replyOtherCluster
	case h.recipient != n.cfg.ID:
		return replyOtherRecipient
	}
	return replyWelcome
}

func answerHello(c io.ReadWriter, judge func(hello) (reply byte)) (Service, error) {
	h, known, err := readHello(c)
	if err != nil {
		return 0, err
	}
	reply := byte(replyOtherProtocol)
	if known {
		reply = judge(h)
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
	return hello{service, string(ids[:clusterLen]), string(ids[clusterLen:])}, service < serviceCount || service == startTLS, nil
}
