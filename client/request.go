package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/tenure/tenure/api"
)

// request is a call as it goes over HTTP. Its builders keep the first mistake
// in err, and a request with a mistake is never sent.
type request struct {
	method string
	path   string
	query  url.Values
	header http.Header
	body   []byte
	err    error

	// write says that the request changes the state, so that it needs an id and
	// its failure has an outcome.
	write bool
	// stream leaves the body of a successful reply for the caller to read.
	stream bool
	// once asks each node one time at most.
	once bool

	earlier earlier
	// answeredBy is the cluster whose reply call has decoded.
	answeredBy string
}

// newRead returns a request that is harmless to repeat. Each {} in the route
// stands for the next of the names.
func newRead(method, route string, names ...string) *request {
	r := &request{method: method, path: route, query: url.Values{}, header: http.Header{}}
	for _, name := range names {
		if name == "" {
			r.fail(api.ErrInvalid.Errorf("a name, type or id is empty in %s %s", method, route))
		}
		segment := url.PathEscape(name)
		if name == "." || name == ".." { // or a proxy would take them for directories
			segment = strings.Repeat("%2E", len(name))
		}
		r.path = strings.Replace(r.path, "{}", segment, 1)
	}
	return r
}

// newWrite is newRead for a request that changes the state.
func newWrite(method, route string, names ...string) *request {
	r := newRead(method, route, names...)
	r.write = true
	return r
}

func (r *request) after(e earlier) *request {
	r.earlier = e
	return r
}

func (r *request) fail(err error) { r.err = cmp.Or(r.err, err) }

// inCluster has any other cluster refuse the request. With "" any will answer it.
func (r *request) inCluster(id string) *request {
	if r.header.Del(api.HeaderCluster); id != "" {
		r.header.Set(api.HeaderCluster, id)
	}
	return r
}

// resumes says whether a read goes on from an earlier reply: from a revision, or from the end of a page.
func (r *request) resumes() bool {
	return slices.ContainsFunc([]string{"revision", "after_revision", "from", "after", "before"}, r.query.Has)
}

// param adds a query parameter, unless its value is empty.
func (r *request) param(name, value string) *request {
	if value != "" {
		r.query.Set(name, value)
	}
	return r
}

// key adds a query parameter that is a key or a prefix.
func (r *request) key(name, key string) *request {
	key, err := api.ParseKey(key)
	r.fail(err)
	return r.param(name, key)
}

// check refuses a key in the body that is not valid. JSON would turn one that is
// not UTF-8 into another key.
func (r *request) check(key string) *request {
	_, err := api.ParseKey(key)
	r.fail(err)
	return r
}

func (r *request) folder(prefix string) *request {
	prefix, err := api.ParseFolder(prefix)
	r.fail(err)
	return r.param("prefix", prefix)
}

func (r *request) revision(name string, revision uint64) *request {
	return r.param(name, strconv.FormatUint(revision, 10))
}

func (r *request) flag(name string, on bool) *request {
	if on {
		r.query.Set(name, "true")
	}
	return r
}

func (r *request) page(p Page) *request {
	if p.Limit != 0 {
		r.query.Set("limit", strconv.Itoa(p.Limit))
	}
	return r.param("after", p.After)
}

// withJSON sets the request's body.
func withJSON[T any](r *request, body T) *request {
	var buf bytes.Buffer
	enc := json.NewEncoder(&buf)
	enc.SetEscapeHTML(false) // the escapes would count against the limit on a body
	r.fail(enc.Encode(body))
	r.body = bytes.TrimSuffix(buf.Bytes(), []byte("\n"))
	r.header.Set("Content-Type", "application/json")
	return r
}

// call sends a request whose reply is JSON.
func call[T any](ctx context.Context, c *Client, r *request) (T, error) {
	return callWith(ctx, c, r, decodeJSON[T])
}

func decodeJSON[T any](rep *reply) (result T, err error) {
	err = json.Unmarshal(rep.body, &result)
	return result, err
}

func callWith[T any](ctx context.Context, c *Client, r *request, decode func(*reply) (T, error)) (T, error) {
	var none T
	rep, err := c.send(ctx, r)
	if err != nil {
		return none, err
	}
	r.answeredBy = rep.header.Get(api.HeaderCluster)
	result, err := decode(rep)
	if err != nil {
		code := api.ErrInvalid
		if r.write {
			code = api.ErrOutcomeUnknown
		}
		return none, code.Errorf("cannot read the reply of %s (%v); check that it is a Tenure node", c.nodes.urls[rep.node], err)
	}
	return result, nil
}

// command sends a write whose reply holds nothing that the caller needs.
func (c *Client) command(ctx context.Context, r *request) error {
	_, err := call[api.WriteResult](ctx, c, r)
	return err
}
