package storage

import (
	"encoding/binary"
	"fmt"
	"slices"

	"mvee/cluster/internal/await"
	"mvee/cluster/internal/object"
	"mvee/cluster/internal/service"
	"mvee/cluster/internal/wire"
)

// These match services/objects/requests.c.
const (
	opPut byte = iota + 1
	opGet
	opHeld
	opList
	opDrop
	opSync

	entrySize = 72
)

// table is the monitored program that keeps the objects. Requests that wait together share one message and one sync.
type table struct {
	service service.Direct
	lane    *await.Lane[[]byte]
	recent  cache
}

// do returns when the disk has everything that the replies could show.
func (t *table) do(requests ...[]byte) ([][]byte, error) { return t.lane.Join(requests...) }

func (t *table) serve(requests [][]byte) ([][]byte, error) {
	if slices.ContainsFunc(requests, func(request []byte) bool { return request[0] == opPut }) {
		requests = append(requests, []byte{opSync})
	}
	replies, err := t.service.Execute(requests)
	for index, reply := range replies {
		t.remember(requests[index], reply)
	}
	return replies, err
}

// remember sees the requests in the service's order, once they are durable and before any is acknowledged.
func (t *table) remember(request, reply []byte) {
	switch op, rest := request[0], request[1:]; {
	case op == opGet:
		t.recent.set(wire.Digest(rest), reply)
	case op == opPut && len(reply) == 0:
		t.recent.set(wire.Digest(rest), rest[entrySize:])
	case op == opDrop:
		t.recent.set(wire.Digest(rest), nil)
	}
}

func each[T any](t *table, items []T, request func(T) []byte) ([][]byte, error) {
	requests := make([][]byte, len(items))
	for index, item := range items {
		requests[index] = request(item)
	}
	return t.do(requests...)
}

func withEntry(op byte, entry object.Entry) []byte {
	request := binary.BigEndian.AppendUint64(append([]byte{op}, entry.ID[:]...), entry.Version.Counter)
	return append(request, entry.Version.Digest[:]...)
}

func parseEntries(data []byte) (entries []object.Entry, err error) {
	if len(data)%entrySize != 0 {
		return nil, fmt.Errorf("the service sent %d bytes of entries", len(data))
	}
	for record := range slices.Chunk(data, entrySize) {
		entries = append(entries, object.Entry{ID: wire.Digest(record),
			Version: object.Version{Counter: binary.BigEndian.Uint64(record[32:]), Digest: wire.Digest(record[40:])}})
	}
	return entries, nil
}

// verified is an object that has proved itself.
type verified struct {
	object.Entry
	encoded []byte
}

// put returns the entries that stood in the way, as they were at least as new.
func (t *table) put(objects ...verified) ([]object.Entry, error) {
	replies, err := each(t, objects, func(v verified) []byte { return append(withEntry(opPut, v.Entry), v.encoded...) })
	if err != nil {
		return nil, err
	}
	return parseEntries(slices.Concat(replies...))
}

func (t *table) get(ids ...wire.Digest) ([][]byte, error) {
	return each(t, ids, func(id wire.Digest) []byte { return append([]byte{opGet}, id[:]...) })
}

// lacking returns those of the entries that are newer than what is held.
func (t *table) lacking(entries []object.Entry) (lacked []object.Entry, err error) {
	replies, err := each(t, entries, func(entry object.Entry) []byte { return withEntry(opHeld, entry) })
	for index, reply := range replies {
		if len(reply) == 0 {
			lacked = append(lacked, entries[index])
		}
	}
	return lacked, err
}

func (t *table) list(first wire.Digest, last uint64) ([]object.Entry, error) {
	request := binary.BigEndian.AppendUint64(append([]byte{opList}, first[:]...), last)
	replies, err := t.do(binary.LittleEndian.AppendUint32(request, object.PageSize))
	if err != nil {
		return nil, err
	}
	return parseEntries(replies[0])
}

// drop spares a version that has replaced the given one.
func (t *table) drop(entries ...object.Entry) error {
	_, err := each(t, entries, func(entry object.Entry) []byte { return withEntry(opDrop, entry) })
	return err
}

// compact frees the space of one file, and tells whether there was one to free.
func (t *table) compact() (bool, error) {
	replies, err := t.do([]byte{opSync})
	return err == nil && len(replies[0]) > 0, err
}
