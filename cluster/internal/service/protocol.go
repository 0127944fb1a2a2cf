// Package service runs a replica's service process, and can take back what it has executed.
package service

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"

	"mvee/cluster/internal/wire"
)

// These match services/mvee_service.c.
const (
	greeting     = "MVEE\x01\x00\x00\x00"
	headerSize   = 16
	randomSize   = 32
	maxReplySize = 2 << 20
	declined     = math.MaxUint32
)

// ReplyBudget bounds the replies to one job: the service stops after the reply that reaches it.
const ReplyBudget = 2 << 20

type kind uint32

const (
	execute kind = iota + 1
	read
	flush
)

// Job is a list of requests with the time and the seed that they are executed under.
type Job struct {
	Time     int64
	Seed     wire.Digest
	Requests [][]byte
}

// OneBatch returns as many of the first requests as a job may hold.
func OneBatch(requests [][]byte) [][]byte {
	size := 0
	for index, request := range requests {
		if size += len(request); index > 0 && (size > wire.MaxBatchBytes || index == wire.MaxBatchRequests) {
			return requests[:index]
		}
	}
	return requests
}

type message struct {
	kind     kind
	time     int64
	requests [][]byte
	random   []byte // randomSize bytes for each request
}

func (j Job) message(kind kind) message {
	random := make([]byte, randomSize*len(j.Requests))
	if kind == execute {
		rand.NewChaCha8(j.Seed).Read(random)
	}
	return message{kind, j.Time, j.Requests, random}
}

func (m message) only(index int) message {
	return message{m.kind, m.time, m.requests[index:][:1], m.random[index*randomSize:]}
}

func (m message) encode() []byte {
	bodySize := wire.TotalSize(m.requests) + len(m.requests)*(randomSize+4)
	data := make([]byte, 0, headerSize+bodySize)
	data = binary.LittleEndian.AppendUint32(data, uint32(m.kind))
	data = binary.LittleEndian.AppendUint32(data, uint32(bodySize))
	data = binary.LittleEndian.AppendUint64(data, uint64(m.time))
	for index, request := range m.requests {
		data = append(data, m.random[index*randomSize:][:randomSize]...)
		data = binary.LittleEndian.AppendUint32(data, uint32(len(request)))
		data = append(data, request...)
	}
	return data
}

// readAnswer trusts nothing: the service may have been taken over.
func (m message) readAnswer(reader *bufio.Reader) ([][]byte, error) {
	count, err := readUint32(reader)
	if err != nil {
		return nil, err
	}
	var replies [][]byte
	for total := 0; len(replies) < len(m.requests) && total < ReplyBudget; {
		if len(replies) == int(count) {
			return nil, errors.New("it left requests unanswered")
		}
		reply, err := m.readReply(reader)
		if err != nil {
			return nil, err
		}
		replies, total = append(replies, reply), total+len(reply)
	}
	if len(replies) != int(count) {
		return nil, fmt.Errorf("it sent %d replies where %d were due", count, len(replies))
	}
	return replies, nil
}

func (m message) readReply(reader *bufio.Reader) ([]byte, error) {
	size, err := readUint32(reader)
	if err != nil || size == declined && m.kind == read {
		return nil, err
	}
	if size > maxReplySize {
		return nil, fmt.Errorf("it sent a reply of %d bytes", size)
	}
	reply := make([]byte, size)
	_, err = io.ReadFull(reader, reply)
	return reply, err
}

func readUint32(reader *bufio.Reader) (uint32, error) {
	data, err := reader.Peek(4)
	if err != nil {
		return 0, err
	}
	value := binary.LittleEndian.Uint32(data)
	_, err = reader.Discard(4)
	return value, err
}
