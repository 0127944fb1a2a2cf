package nfs

import (
	"context"
	"encoding/binary"
	"errors"
	"slices"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"

	"mvee/cluster/client"
)

// These match services/files.
const (
	requestVersion = 1
	maxReadSize    = 1 << 20
	// What a reply has besides the bytes that were asked for, but for a long symbolic link.
	replyOverhead = 256
)

// The procedures of NFSv3, by their numbers.
const (
	Null uint32 = iota
	GetAttributes
	SetAttributes
	Lookup
	Access
	ReadLink
	Read
	Write
	Create
	MakeDirectory
	MakeSymlink
	MakeSpecial
	Remove
	RemoveDirectory
	Rename
	Link
	List
	ListPlus
	Space
	TransferLimits
	NameLimits
	Commit
)

var procedures = [...]struct {
	changes bool
	counted bool // the last argument bounds the reply
	// How many sets of attributes may follow a failure. All are left out.
	optionalAttributes int
}{
	GetAttributes:   {},
	SetAttributes:   {changes: true, optionalAttributes: 2},
	Lookup:          {optionalAttributes: 1},
	Access:          {optionalAttributes: 1},
	ReadLink:        {optionalAttributes: 1},
	Read:            {counted: true, optionalAttributes: 1},
	Write:           {changes: true, optionalAttributes: 2},
	Create:          {changes: true, optionalAttributes: 2},
	MakeDirectory:   {changes: true, optionalAttributes: 2},
	MakeSymlink:     {changes: true, optionalAttributes: 2},
	MakeSpecial:     {changes: true, optionalAttributes: 2},
	Remove:          {changes: true, optionalAttributes: 2},
	RemoveDirectory: {changes: true, optionalAttributes: 2},
	Rename:          {changes: true, optionalAttributes: 4},
	Link:            {changes: true, optionalAttributes: 3},
	List:            {counted: true, optionalAttributes: 1},
	ListPlus:        {counted: true, optionalAttributes: 1},
	Space:           {optionalAttributes: 1},
	TransferLimits:  {optionalAttributes: 1},
	NameLimits:      {optionalAttributes: 1},
}

// Each write was committed before its reply. This is success, no attributes, and the verifier that all writes get.
var committed = appendWords(nil, 0, 0, 0, 0, 0)

func (s *server) answerNFS(ctx context.Context, procedure uint32, arguments []byte) ([]byte, rpcv2.AcceptStat) {
	switch {
	case procedure == Null:
		return nil, rpcv2.SUCCESS
	case procedure == Commit:
		return committed, rpcv2.SUCCESS
	case procedure > Commit:
		return nil, rpcv2.PROC_UNAVAIL
	}
	reply, err := s.forward(ctx, procedure, arguments)
	var status nfsv3.Nfsstat3
	switch {
	case errors.Is(err, client.ErrHarmful):
		status = nfsv3.NFS3ERR_SERVERFAULT
	case err != nil:
		// The client asks again, as it would a server that is down.
		status = nfsv3.NFS3ERR_JUKEBOX
	case len(reply) < 4:
		return nil, rpcv2.GARBAGE_ARGS
	default:
		status = nfsv3.Nfsstat3(binary.BigEndian.Uint32(reply))
	}
	if status != nfsv3.NFS3_OK {
		reply = append(appendWords(nil, uint32(status)), make([]byte, 4*procedures[procedure].optionalAttributes)...)
	}
	return reply, rpcv2.SUCCESS
}

func (s *server) forward(ctx context.Context, procedure uint32, arguments []byte) ([]byte, error) {
	request := slices.Concat(appendWords(nil, requestVersion, procedure), ctx.Value(userKey{}).([]byte), arguments)
	send := s.backend.Execute
	if !procedures[procedure].changes {
		size := int64(replyOverhead)
		if procedures[procedure].counted {
			size += int64(min(binary.BigEndian.Uint32(request[len(request)-4:]), maxReadSize))
		}
		if err := s.reading.Acquire(ctx, size); err != nil {
			return nil, err
		}
		defer s.reading.Release(size)
		send = s.backend.Read
	}
	results, err := send(ctx, request)
	if err != nil {
		return nil, err
	}
	return results[0].Reply, results[0].Err
}
