package nfstest

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
)

const callTimeout = 2 * time.Minute

// Client makes one call at a time, as the user that it is set to.
type Client struct {
	net.Conn
	User  rpcv2.AuthsysParms
	input *bufio.Reader
}

// Status is the error of a procedure that failed.
type Status nfsv3.Nfsstat3

func (s Status) Error() string { return nfsv3.Nfsstat3_name[nfsv3.Nfsstat3(s)] }

// Dial connects to a gateway as root.
func Dial(address string) (*Client, error) {
	socket, err := net.Dial("tcp", address)
	return &Client{Conn: socket, input: bufio.NewReader(socket)}, err
}

// Encode returns values in XDR.
func Encode(values ...io.WriterTo) []byte {
	var encoded bytes.Buffer
	for _, value := range values {
		if _, err := value.WriteTo(&encoded); err != nil {
			panic(err)
		}
	}
	return encoded.Bytes()
}

// Header begins a call of NFSv3.
func (c *Client) Header(procedure uint32) rpcv2.CallBody {
	return rpcv2.CallBody{Rpcvers: 2, Prog: nfsv3.NFS_PROGRAM_PROGRAM_NUMBER, Vers: 3, Proc: procedure,
		Cred: rpcv2.OpaqueAuth{Flavor: rpcv2.AUTH_SYS, Body: Encode(&c.User)}}
}

// Record returns a call as it is sent.
func Record(header rpcv2.CallBody, arguments []byte) []byte {
	call := append(Encode(&rpcv2.RpcMsg{Body: &rpcv2.RpcMsgBody_CALL{Cbody: header}}), arguments...)
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(call))|1<<31), call...)
}

// Exchange sends bytes, and returns the results in the next reply or says how it was refused.
func (c *Client) Exchange(record []byte) (*bytes.Reader, error) {
	c.SetDeadline(time.Now().Add(callTimeout))
	if _, err := c.Write(record); err != nil {
		return nil, err
	}
	var marker uint32
	if err := binary.Read(c.input, binary.BigEndian, &marker); err != nil {
		return nil, err
	}
	data := make([]byte, marker&^(1<<31))
	if _, err := io.ReadFull(c.input, data); err != nil {
		return nil, err
	}
	var message rpcv2.RpcMsg
	results := bytes.NewReader(data)
	if _, err := message.ReadFrom(results); err != nil {
		return nil, err
	}
	accepted, ok := message.Body.(*rpcv2.RpcMsgBody_REPLY).Rbody.(*rpcv2.ReplyBody_MSG_ACCEPTED)
	if !ok {
		return nil, errors.New("DENIED")
	}
	if outcome := accepted.Areply.ReplyData.GetStat(); outcome != rpcv2.SUCCESS {
		return nil, errors.New(rpcv2.AcceptStat_name[outcome])
	}
	return results, nil
}

// Call checks the reply with the library's decoder, to its last byte.
func Call[Result interface{ GetStatus() nfsv3.Nfsstat3 }](c *Client, procedure uint32, arguments io.WriterTo,
	decode func(io.Reader) (Result, int64, error),
) (result Result, err error) {
	results, err := c.Exchange(Record(c.Header(procedure), Encode(arguments)))
	if err != nil {
		return result, err
	}
	if result, _, err = decode(results); err != nil || results.Len() > 0 {
		return result, fmt.Errorf("the reply to procedure %d is malformed, with %d bytes left: %v", procedure, results.Len(), err)
	}
	if result.GetStatus() != nfsv3.NFS3_OK {
		return result, Status(result.GetStatus())
	}
	return result, nil
}
