package freeport

import (
	"net"
	"testing"
)

func TestAPortIsFreeOnlyIfUnreservedAndUnused(t *testing.T) {
	run, err := ReserveRun(3)
	if err != nil {
		t.Fatal(err)
	}
	defer run.Release()
	free := func(number int) bool {
		p := Port{Number: number}
		defer func() { p.Release() }()
		return p.extend()
	}
	for i := range 3 {
		if free(run.Number + i) {
			t.Errorf("port %d of the run can be reserved again", i)
		}
	}

	stream, err := net.Listen("tcp", addr(run.Number))
	if err != nil {
		t.Fatal(err)
	}
	defer stream.Close()
	packets, err := net.ListenPacket("udp", addr(run.Number+1))
	if err != nil {
		t.Fatal(err)
	}
	defer packets.Close()
	run.Release()
	if free(run.Number) || free(run.Number+1) {
		t.Error("a port in use can be reserved")
	}
}
