package faultnet

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/netip"
)

// maxKafkaFrame is above a broker's own limit of 100 MiB.
const maxKafkaFrame = 128 << 20

// readKafkaFrame reads one request or reply, with the length that precedes it.
func readKafkaFrame(r io.Reader) ([]byte, error) {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	size := binary.BigEndian.Uint32(frame)
	if size > maxKafkaFrame {
		return nil, fmt.Errorf("a Kafka frame of %d bytes", size)
	}
	frame = append(frame, make([]byte, size)...)
	_, err := io.ReadFull(r, frame[4:])
	return frame, err
}

// kafkaAddress returns the bytes by which every version of every Kafka reply
// names a broker: its host, and at once its port. A record cannot hold them by
// chance, as JSON has no zero byte.
func kafkaAddress(addr netip.AddrPort) []byte {
	return binary.BigEndian.AppendUint32([]byte(addr.Addr().String()), uint32(addr.Port()))
}
