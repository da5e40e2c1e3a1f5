package rig

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/tenure/tenure/api"
	"github.com/tenure/tenure/internal/testutil/wait"
)

// An Endpoint is the URL of a node's HTTP API. Its methods are plain HTTP, as
// curl would speak it: they share no code with the Go client, and never retry.
type Endpoint string

// A Reply is a whole HTTP response.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

var plainHTTP = &http.Client{
	Transport:     &http.Transport{MaxIdleConnsPerHost: 64, IdleConnTimeout: 10 * time.Second},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// Do sends one request; the path is sent as it is, and headers are "Name: value".
// A reply that reports an error gives an [*api.Error] as well.
func (e Endpoint) Do(method, path, body string, headers ...string) (Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), wait.Patience)
	defer cancel()
	return e.DoContext(ctx, method, path, body, headers...)
}

// DoContext is Do with the caller's own bound.
func (e Endpoint) DoContext(ctx context.Context, method, path, body string, headers ...string) (Reply, error) {
	request, err := http.NewRequestWithContext(ctx, method, string(e)+path, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Add(name, value)
	}
	response, err := plainHTTP.Do(request)
	if err != nil {
		return Reply{}, err
	}
	defer response.Body.Close()
	reply := Reply{Status: response.StatusCode, Header: response.Header}
	if reply.Body, err = io.ReadAll(response.Body); err != nil || reply.Status/100 == 2 {
		return reply, err
	}
	var refusal api.ErrorReply
	if json.Unmarshal(reply.Body, &refusal) != nil || refusal.Error == nil {
		return reply, fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply.Body)
	}
	return reply, refusal.Error
}

// JSON decodes the result of Do:
//
//	members, err := rig.JSON[api.MemberList](node.Do("GET", "/v1/members", ""))
func JSON[V any](reply Reply, err error) (v V, _ error) {
	if err == nil {
		err = json.Unmarshal(reply.Body, &v)
	}
	return v, err
}

// Status asks for /v1/status.
func (e Endpoint) Status() (api.Status, error) { return JSON[api.Status](e.poll("/v1/status")) }

// Ready asks for /readyz.
func (e Endpoint) Ready() error {
	_, err := e.poll("/readyz")
	return err
}

// poll does not wait long, for the node may be frozen.
func (e Endpoint) poll(path string) (Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return e.DoContext(ctx, http.MethodGet, path, "")
}
