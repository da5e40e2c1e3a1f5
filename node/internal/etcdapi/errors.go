package etcdapi

import (
	"context"
	"errors"

	"go.etcd.io/etcd/api/v3/v3rpc/rpctypes"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tenure/tenure/api"
)

// etcdErrors has etcd's own error for each code that it has one for. Clients match their text.
var etcdErrors = map[api.Code]error{
	api.ErrUnauthorized:       rpctypes.ErrGRPCInvalidAuthToken,
	api.ErrForbidden:          rpctypes.ErrGRPCPermissionDenied,
	api.ErrNotFound:           rpctypes.ErrGRPCKeyNotFound,
	api.ErrCompacted:          rpctypes.ErrGRPCCompacted,
	api.ErrLeaseLost:          rpctypes.ErrGRPCLeaseNotFound,
	api.ErrOverloaded:         rpctypes.ErrGRPCRequestTooManyRequests,
	api.ErrNoLeader:           rpctypes.ErrGRPCNoLeader,
	api.ErrOutcomeUnknown:     rpctypes.ErrGRPCTimeout,
	api.ErrQuotaExceeded:      rpctypes.ErrGRPCNoSpace,
	api.ErrPreconditionFailed: rpctypes.ErrGRPCFutureRev, // A failed comparison is no error here.
}

// etcdError converts any error, or nil, to a gRPC status.
func etcdError(err error) error {
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err).Err()
	}
	refusal, ok := errors.AsType[*api.Error](err)
	if !ok {
		return status.Convert(err).Err()
	}
	if own, ok := etcdErrors[refusal.Code]; ok {
		return own
	}
	code := codes.FailedPrecondition
	if refusal.Code == api.ErrInvalid || refusal.Code == api.ErrTooLarge {
		code = codes.InvalidArgument
	}
	return status.Error(code, "tenure: "+refusal.Message)
}

func errMalformed(cause error) error {
	return api.ErrInvalid.Errorf("the request cannot be decoded: %.200s", cause)
}
