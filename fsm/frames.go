package fsm

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/tenure/tenure/internal/pb"
)

// A snapshot is its magic and then frames: each a 32-bit length and a sealed
// pb.Frame. The last frame counts the others.
const (
	snapshotMagic = "TENURESNAP\n"
	lengthBytes   = 4
	maxFrameBytes = 64 << 20
	bufferBytes   = 32 << 10
)

// frameWriter keeps its first error, and writes nothing after it.
type frameWriter struct {
	out    *bufio.Writer
	format uint32
	buf    []byte
	count  uint64
	err    error
}

func newFrameWriter(w io.Writer, format uint32) *frameWriter {
	f := &frameWriter{out: bufio.NewWriterSize(w, bufferBytes), format: format, buf: make([]byte, lengthBytes)}
	_, f.err = f.out.WriteString(snapshotMagic)
	return f
}

// write returns whether all is well so far.
func (f *frameWriter) write(frame *pb.Frame) bool {
	if f.err != nil {
		return false
	}
	if f.buf, f.err = seal(f.buf[:lengthBytes], f.format, frame); f.err != nil {
		return false
	}
	binary.BigEndian.PutUint32(f.buf, uint32(len(f.buf)-lengthBytes))
	_, f.err = f.out.Write(f.buf)
	f.count++
	return f.err == nil
}

func (f *frameWriter) end() error {
	if !f.write(&pb.Frame{Piece: &pb.Frame_End{End: f.count}}) {
		return f.err
	}
	return f.out.Flush()
}

// frameReader looks one frame ahead. After an error that frame is nil.
type frameReader struct {
	in    *bufio.Reader
	buf   []byte
	frame *pb.Frame
	count uint64 // of the frames before this one
	err   error
}

func newFrameReader(r io.Reader) *frameReader {
	f := &frameReader{in: bufio.NewReaderSize(r, bufferBytes)}
	if f.fill(len(snapshotMagic)) && string(f.buf) != snapshotMagic {
		f.err = fmt.Errorf("%w: it does not begin as one", errDamaged)
	}
	f.advance()
	return f
}

// fill reads the next n bytes into buf, which grows only as they arrive: n may be damaged.
func (f *frameReader) fill(n int) bool {
	for f.buf = f.buf[:0]; len(f.buf) < n; {
		chunk, err := f.in.Peek(min(n-len(f.buf), bufferBytes))
		if errors.Is(err, io.EOF) {
			f.err = fmt.Errorf("%w: it ends early", errDamaged)
			return false
		} else if err != nil {
			f.err = fmt.Errorf("cannot be read: %w", err)
			return false
		}
		f.buf = append(f.buf, chunk...)
		_, _ = f.in.Discard(len(chunk)) // They are in the buffer.
	}
	return true
}

func (f *frameReader) advance() {
	if f.frame != nil {
		f.count++
	}
	f.frame = nil
	if f.err != nil || !f.fill(lengthBytes) {
		return
	}
	length := binary.BigEndian.Uint32(f.buf)
	if length > maxFrameBytes {
		f.err = fmt.Errorf("%w: a frame claims %d bytes", errDamaged, length)
		return
	}
	if !f.fill(int(length)) {
		return
	}
	frame := new(pb.Frame)
	if f.err = unseal(f.buf, frame); f.err == nil {
		f.frame = frame
	}
}

// end checks that the frame at hand is the last, and that none is missing.
func (f *frameReader) end() error {
	if f.err != nil {
		return f.err
	}
	if last, ok := f.frame.Piece.(*pb.Frame_End); !ok || last.End != f.count {
		return fmt.Errorf("%w: frame %d is out of place", errDamaged, f.count)
	}
	if _, err := f.in.ReadByte(); err == nil {
		return fmt.Errorf("%w: bytes follow its end", errDamaged)
	}
	return nil
}
