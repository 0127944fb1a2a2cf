package link

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"sync/atomic"
	"time"
)

const (
	// A partition sends no reset, so only silence shows that a connection is dead.
	pingInterval = 2 * time.Second
	silenceLimit = 6 * time.Second

	headerSize  = 10
	queuedLimit = 64
	bufferSize  = 16 << 10 // one TLS record
)

type kind uint8

const (
	kindPing kind = iota
	kindCall
	kindCancel
	kindReply
	kindRefusal
)

// A frame travels as its kind, the length of its path, its call's number and the length of its body (32 bits each,
// big-endian), the path and the body.
type frame struct {
	kind kind
	call uint32
	path string
	body []byte
}

// stream carries frames both ways until its context ends.
type stream struct {
	context.Context
	fail   context.CancelCauseFunc
	reader *bufio.Reader
	queue  chan frame
	unsent atomic.Int64 // bytes
}

func newStream(ctx context.Context, connection *tls.Conn) *stream {
	s := &stream{reader: bufio.NewReaderSize(impatient{connection}, bufferSize), queue: make(chan frame, queuedLimit)}
	s.Context, s.fail = context.WithCancelCause(ctx)
	// Closing the TLS layer would first wait to say goodbye.
	context.AfterFunc(s, func() { connection.NetConn().Close() })
	go func() { s.fail(s.write(bufio.NewWriterSize(connection, bufferSize))) }()
	return s
}

type impatient struct{ *tls.Conn }

func (i impatient) Read(into []byte) (int, error) {
	i.SetReadDeadline(time.Now().Add(silenceLimit))
	return i.Conn.Read(into)
}

func (s *stream) send(ctx context.Context, sent frame) error {
	s.unsent.Add(int64(len(sent.body)))
	select {
	case s.queue <- sent:
		return nil
	case <-s.Done():
		return context.Cause(s)
	case <-ctx.Done():
		s.unsent.Add(-int64(len(sent.body)))
		return ctx.Err()
	}
}

// write joins the frames that are waiting into one system call.
func (s *stream) write(writer *bufio.Writer) error {
	pings := time.NewTicker(pingInterval)
	defer pings.Stop()
	for {
		next := frame{kind: kindPing}
		select {
		case next = <-s.queue:
		case <-pings.C:
		case <-s.Done():
			return nil
		}
		header := append(writer.AvailableBuffer(), byte(next.kind), byte(len(next.path)))
		header = binary.BigEndian.AppendUint32(header, next.call)
		header = binary.BigEndian.AppendUint32(header, uint32(len(next.body)))
		writer.Write(append(header, next.path...))
		_, err := writer.Write(next.body)
		s.unsent.Add(-int64(len(next.body)))
		if len(s.queue) == 0 {
			err = writer.Flush()
		}
		if err != nil {
			return err
		}
	}
}

func readFrame(reader io.Reader, limit uint32) (frame, error) {
	var header [headerSize]byte
	if _, err := io.ReadFull(reader, header[:]); err != nil {
		return frame{}, err
	}
	pathSize, size := uint32(header[1]), binary.BigEndian.Uint32(header[6:])
	if size > limit {
		return frame{}, fmt.Errorf("a message of %d bytes exceeds the limit of %d", size, limit)
	}
	data := make([]byte, pathSize+size)
	_, err := io.ReadFull(reader, data)
	return frame{kind(header[0]), binary.BigEndian.Uint32(header[2:]), string(data[:pathSize]), data[pathSize:]}, err
}
