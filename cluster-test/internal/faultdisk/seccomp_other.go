//go:build !linux || !(amd64 || arm64)

package faultdisk

import (
	"errors"
	"net"
)

var errPlatform = errors.New("this is not Linux on amd64 or arm64")

// Exec fails on this platform.
func Exec(string, []string) error { return errPlatform }

func checkSupport() error { return errPlatform }

func supervise(*net.UnixConn, func(call)) error { return errPlatform }
