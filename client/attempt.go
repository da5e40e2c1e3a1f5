package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/tenure/tenure/api"
)

const (
	// maxReplyBytes bounds a reply that is not a stream. The largest is a page of
	// 8 MiB of values, which JSON's escapes can grow six times.
	maxReplyBytes = 64 << 20
	maxErrorBytes = 64 << 10
)

// reply is a node's answer to a request that succeeded.
type reply struct {
	node   int
	header http.Header
	body   []byte
	stream io.ReadCloser // in place of body, if the request asked for it
	// maybeApplied says that another attempt than this may have been applied.
	maybeApplied bool
}

// attempt is what came of sending a request to one node: a reply, a refusal or a fault.
type attempt struct {
	node    int
	reply   *reply
	refusal *api.Error
	fault   error
	// notANode says that the fault is an answer from something other than a node,
	// which there is no point in asking again.
	notANode bool
	// maybeApplied says that the request may have been applied without our hearing of it.
	maybeApplied bool
}

// try sends the request to one node, and tells it to give up at the cutoff.
func (c *Client) try(ctx context.Context, r *request, node int, cutoff time.Time) attempt {
	var wire sendTrace
	req, err := c.newHTTPRequest(httptrace.WithClientTrace(ctx, wire.trace()), r, node, cutoff)
	if err != nil {
		return attempt{node: node, fault: err, notANode: true}
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if urlErr, ok := errors.AsType[*url.Error](err); ok {
			err = urlErr.Err // the URL may hold a lease
		}
		if cure := tlsCure(err); cure != "" {
			return attempt{node: node, fault: fmt.Errorf("%w; %s", err, cure), notANode: true, maybeApplied: !wire.neverSent()}
		}
		if opErr, ok := errors.AsType[*net.OpError](err); ok {
			err = opErr.Err // the outcome names the node
		}
		return attempt{node: node, fault: err, maybeApplied: !wire.neverSent()}
	}
	c.seen.note(resp.Header)
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		a := readRefusal(resp)
		a.node, a.maybeApplied = node, a.maybeApplied || wire.resent()
		return a
	}
	rep := &reply{node: node, header: resp.Header}
	if r.stream {
		rep.stream = resp.Body
		return attempt{node: node, reply: rep}
	}
	defer resp.Body.Close()
	if rep.body, err = readBody(resp); err != nil {
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
			return attempt{node: node, fault: errors.New("its reply is longer than any that a node sends"), notANode: true, maybeApplied: true}
		}
		return attempt{node: node, fault: fmt.Errorf("its reply broke off: %w", err), maybeApplied: true}
	}
	return attempt{node: node, reply: rep, maybeApplied: wire.resent()}
}

func readBody(resp *http.Response) ([]byte, error) {
	if resp.ContentLength <= 0 || resp.ContentLength > maxReplyBytes {
		return io.ReadAll(http.MaxBytesReader(nil, resp.Body, maxReplyBytes))
	}
	body := make([]byte, resp.ContentLength)
	_, err := io.ReadFull(resp.Body, body)
	return body, err
}

func (c *Client) newHTTPRequest(ctx context.Context, r *request, node int, cutoff time.Time) (*http.Request, error) {
	req, err := http.NewRequestWithContext(ctx, r.method, c.nodes.urls[node]+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.Encode()
	req.Header = r.header.Clone()
	// Milliseconds keep the "µ" of a shorter duration out of the header.
	req.Header.Set(api.HeaderTimeout, strconv.FormatInt(max(time.Until(cutoff).Milliseconds(), 1), 10)+"ms")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return req, nil
}

// tlsCure returns what to do about a handshake that would fail again, or "".
func tlsCure(err error) string {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "check the node's certificate, and name its authority with --tls-ca"
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "the node has no TLS certificate, so use http://"
	}
	return ""
}

func readRefusal(resp *http.Response) attempt {
	text, _ := io.ReadAll(io.LimitReader(resp.Body, maxErrorBytes)) // A part of it fails to parse.
	if resp.StatusCode == http.StatusBadRequest && bytes.HasPrefix(text, []byte("Client sent an HTTP request to an HTTPS server")) {
		return attempt{fault: errors.New("it speaks TLS, so use https://"), notANode: true}
	}
	var body api.ErrorReply
	err := json.Unmarshal(text, &body)
	failed := resp.StatusCode >= http.StatusInternalServerError
	if err != nil || body.Error == nil || body.Error.Code == "" {
		// A proxy that reports a failure may have passed the request on.
		return attempt{
			fault:        fmt.Errorf("it answered %d %s, not as a Tenure node does", resp.StatusCode, http.StatusText(resp.StatusCode)),
			maybeApplied: failed,
			notANode:     !failed && resp.StatusCode != http.StatusTooManyRequests,
		}
	}
	refusal := body.Error
	if seconds, err := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16); err == nil && refusal.RetryAfter == 0 {
		refusal.RetryAfter = api.Duration(time.Duration(seconds) * time.Second)
	}
	return attempt{refusal: refusal, maybeApplied: failed && refusal.Code != api.ErrNoLeader && refusal.Code != api.ErrQuotaExceeded}
}

// sendTrace finds out whether a request can have left the process. The error
// does not say: net/http resends some requests by itself when a kept connection
// breaks, and then reports only what came of the last try, a refused dial perhaps.
type sendTrace struct {
	sought      atomic.Bool
	connections atomic.Int32
}

func (w *sendTrace) trace() *httptrace.ClientTrace {
	return &httptrace.ClientTrace{
		GetConn: func(string) { w.sought.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { w.connections.Add(1) },
	}
}

// neverSent is false for a transport that reports nothing.
func (w *sendTrace) neverSent() bool { return w.sought.Load() && w.connections.Load() == 0 }

func (w *sendTrace) resent() bool { return w.connections.Load() > 1 }
