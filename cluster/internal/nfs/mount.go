package nfs

import (
	"bytes"
	"context"
	"strings"

	"github.com/buildbarn/go-xdr/pkg/protocols/mount"
	"github.com/buildbarn/go-xdr/pkg/protocols/nfsv3"
	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
	xdr "github.com/buildbarn/go-xdr/pkg/runtime"
)

// The procedures of the mount protocol, after Null.
const (
	Mount uint32 = iota + 1
	listMounts
	unmount
	unmountAll
	listExports
)

// answerMount keeps no list of mounts: the protocol makes it advisory.
func (s *server) answerMount(ctx context.Context, procedure uint32, arguments []byte) ([]byte, rpcv2.AcceptStat) {
	var results bytes.Buffer
	switch procedure {
	case Null, unmount, unmountAll:
	case Mount:
		path, _, err := xdr.ReadVariableLengthOpaque(bytes.NewReader(arguments), mount.MNTPATHLEN)
		if err != nil {
			return nil, rpcv2.GARBAGE_ARGS
		}
		s.mount(ctx, string(path)).WriteTo(&results)
	case listMounts:
		mount.WriteMountlist(&results, nil)
	case listExports:
		mount.WriteExports(&results, &mount.Exportnode{ExDir: "/"})
	default:
		return nil, rpcv2.PROC_UNAVAIL
	}
	return results.Bytes(), rpcv2.SUCCESS
}

// mount returns the handle of any directory that the user can reach.
func (s *server) mount(ctx context.Context, path string) mount.Mountres3 {
	var directory nfsv3.NfsFh3 // to the service, an empty handle is the root's
	// The last step fails unless the path leads to a directory.
	for name := range strings.FieldsFuncSeq(path+"/.", func(r rune) bool { return r == '/' }) {
		var arguments bytes.Buffer
		directory.WriteTo(&arguments)
		xdr.WriteVariableLengthOpaque(&arguments, mount.MNTPATHLEN, []byte(name))
		reply, _ := s.answerNFS(ctx, Lookup, arguments.Bytes())
		result, _, err := nfsv3.ReadLookup3res(bytes.NewReader(reply))
		if err != nil || result.GetStatus() > nfsv3.NFS3ERR_NAMETOOLONG {
			return &mount.Mountres3_default{FhsStatus: mount.MNT3ERR_IO}
		}
		found, ok := result.(*nfsv3.Lookup3res_NFS3_OK)
		if !ok {
			// Up to that one, the two protocols number their errors alike.
			return &mount.Mountres3_default{FhsStatus: mount.Mountstat3(result.GetStatus())}
		}
		directory = found.Resok.Object
	}
	return &mount.Mountres3_MNT3_OK{
		Mountinfo: mount.Mountres3Ok{Fhandle: directory.Data, AuthFlavors: []int32{int32(rpcv2.AUTH_SYS)}}}
}
