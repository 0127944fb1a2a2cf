package nfs

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/buildbarn/go-xdr/pkg/protocols/rpcv2"
)

const nobody = 65534

// userKey gives a call's user, as the service reads it.
type userKey struct{}

type authenticator Options

func (a authenticator) Authenticate(ctx context.Context, credentials, _ *rpcv2.OpaqueAuth,
) (context.Context, rpcv2.OpaqueAuth, rpcv2.AuthStat) {
	claimed := rpcv2.AuthsysParms{Uid: nobody, Gid: nobody}
	switch credentials.Flavor {
	case rpcv2.AUTH_NONE:
	case rpcv2.AUTH_SYS:
		if _, err := claimed.ReadFrom(bytes.NewReader(credentials.Body)); err != nil {
			return ctx, rpcv2.OpaqueAuth{}, rpcv2.AUTH_BADCRED
		}
	default:
		return ctx, rpcv2.OpaqueAuth{}, rpcv2.AUTH_REJECTEDCRED
	}
	user := appendWords(nil, a.squash(claimed.Uid), a.squash(claimed.Gid), uint32(len(claimed.Gids)))
	for _, group := range claimed.Gids {
		user = appendWords(user, a.squash(group))
	}
	return context.WithValue(ctx, userKey{}, user), rpcv2.OpaqueAuth{}, rpcv2.AUTH_OK
}

func (a authenticator) squash(id uint32) uint32 {
	if id == 0 && !a.TrustRoot {
		return nobody
	}
	return id
}

func appendWords(data []byte, words ...uint32) []byte {
	for _, word := range words {
		data = binary.BigEndian.AppendUint32(data, word)
	}
	return data
}
