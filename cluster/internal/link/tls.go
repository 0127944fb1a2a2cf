// Package link carries calls over TLS 1.3, with both ends identified by an Ed25519 key.
package link

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"mvee/cluster/internal/wire"
)

// The name covers the frames. Each path has its own version for what it carries.
const protocol = "mvee-link/1"

func shakeHands(ctx context.Context, connection *tls.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	err := connection.HandshakeContext(ctx)
	if err != nil {
		connection.NetConn().Close()
	}
	return err
}

// tlsConfig pins keys. A certificate is only the key's envelope, so there is no chain, name or date to verify.
func tlsConfig(own ed25519.PrivateKey, accepts func(wire.Key) bool) *tls.Config {
	template := new(x509.Certificate)
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, own.Public(), own)
	if err != nil {
		panic(fmt.Sprint("cannot wrap an Ed25519 key in a certificate: ", err))
	}
	return &tls.Config{
		MinVersion:                  tls.VersionTLS13,
		Certificates:                []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: own}},
		ClientAuth:                  tls.RequireAnyClientCert,
		InsecureSkipVerify:          true,
		SessionTicketsDisabled:      true,
		NextProtos:                  []string{protocol},
		DynamicRecordSizingDisabled: true,
		VerifyConnection: func(state tls.ConnectionState) error {
			key, err := peerKey(state)
			if err == nil && !accepts(key) {
				return fmt.Errorf("the peer's key %.16s is not a current one", key)
			}
			return err
		},
	}
}

func peerKey(state tls.ConnectionState) (wire.Key, error) {
	if len(state.PeerCertificates) > 0 {
		// Zeros stand for no key here, and anyone can sign for that point of the curve.
		if key, ok := state.PeerCertificates[0].PublicKey.(ed25519.PublicKey); ok && wire.Key(key) != (wire.Key{}) {
			return wire.Key(key), nil
		}
	}
	return wire.Key{}, errors.New("the peer has no Ed25519 key")
}
