package api

import (
	"fmt"
	"net/http"
	"time"
)

// Code is the kind of an [Error]. Each code is itself an error, to be matched
// with [errors.Is].
type Code string

// A write that fails with any code but ErrOutcomeUnknown was not applied, and
// never will be.
const (
	// ErrInvalid means that the request is malformed.
	ErrInvalid Code = "invalid"
	// ErrUnauthorized means that the API token is missing or wrong.
	ErrUnauthorized Code = "unauthorized"
	// ErrForbidden means that the caller may not do this.
	ErrForbidden Code = "forbidden"
	// ErrNotFound means that the key, entity, name or route does not exist.
	ErrNotFound Code = "not_found"
	// ErrConflict means that the request is at odds with the cluster's state.
	ErrConflict Code = "conflict"
	// ErrRequestExpired means that the request id is older than those that the
	// cluster remembers. This attempt was not applied; an earlier one under the
	// same id may have been.
	ErrRequestExpired Code = "request_expired"
	// ErrCompacted means that the revision is no longer kept.
	ErrCompacted Code = "compacted"
	// ErrLeaseLost means that the lease was stopped, superseded or removed, or lost keys in a lapse.
	ErrLeaseLost Code = "lease_lost"
	// ErrPreconditionFailed means that a condition or a fencing token did not hold.
	ErrPreconditionFailed Code = "precondition_failed"
	// ErrTooLarge means that a key, value, request or reply is past its limit.
	ErrTooLarge Code = "too_large"
	// ErrOverloaded means that a queue is full. Try again shortly.
	ErrOverloaded Code = "overloaded"
	// ErrNoLeader means that no leader could be reached in time.
	ErrNoLeader Code = "no_leader"
	// ErrUnavailable means that this node cannot reach the gateways' reports in Kafka.
	ErrUnavailable Code = "unavailable"
	// ErrOutcomeUnknown means that the write may have committed, or may yet.
	ErrOutcomeUnknown Code = "outcome_unknown"
	// ErrQuotaExceeded means that the store is full.
	ErrQuotaExceeded Code = "quota_exceeded"
)

func (c Code) Error() string { return string(c) }

// Errorf returns an error of this kind. The message should name the cause and the cure.
func (c Code) Errorf(format string, args ...any) *Error {
	return &Error{Code: c, Message: fmt.Sprintf(format, args...)}
}

// HTTPStatus returns the status of a reply that carries the code.
func (c Code) HTTPStatus() int {
	switch c {
	case ErrInvalid:
		return http.StatusBadRequest
	case ErrUnauthorized:
		return http.StatusUnauthorized
	case ErrForbidden:
		return http.StatusForbidden
	case ErrNotFound:
		return http.StatusNotFound
	case ErrConflict, ErrRequestExpired:
		return http.StatusConflict
	case ErrCompacted, ErrLeaseLost:
		return http.StatusGone
	case ErrPreconditionFailed:
		return http.StatusPreconditionFailed
	case ErrTooLarge:
		return http.StatusRequestEntityTooLarge
	case ErrOverloaded:
		return http.StatusTooManyRequests
	case ErrNoLeader, ErrUnavailable:
		return http.StatusServiceUnavailable
	case ErrOutcomeUnknown:
		return http.StatusGatewayTimeout
	case ErrQuotaExceeded:
		return http.StatusInsufficientStorage
	}
	return http.StatusInternalServerError
}

// Error is a refusal or a failure, as the API reports it.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	// OldestRevision comes with ErrCompacted: the oldest revision that can be
	// read, or watched from.
	OldestRevision uint64 `json:"oldest_revision,omitempty"`
	// RetryAfter, if set, is how long to wait before the request can succeed.
	RetryAfter Duration `json:"retry_after,omitempty"`
}

func (e *Error) Error() string { return string(e.Code) + ": " + e.Message }

// Unwrap returns the error's code.
func (e *Error) Unwrap() error { return e.Code }

// ErrorReply is the body of every reply that reports an error.
type ErrorReply struct {
	Error *Error `json:"error"`
}

// Duration is a [time.Duration] that JSON spells as a string such as "10s".
type Duration time.Duration

func (d Duration) String() string { return time.Duration(d).String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if err != nil {
		return fmt.Errorf("%q is not a duration such as \"10s\" or \"500ms\"", text)
	}
	*d = Duration(parsed)
	return nil
}
