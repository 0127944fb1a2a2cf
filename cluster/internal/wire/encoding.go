// Package wire defines what the cluster's processes send to each other, and how it is encoded.
package wire

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/fxamacker/cbor/v2"
)

// Replicas hash what they encode, so the encoding must be canonical.
var encoder, _ = cbor.CoreDetEncOptions().EncMode()

var decoder, _ = cbor.DecOptions{
	DupMapKey:        cbor.DupMapKeyEnforcedAPF,
	IndefLength:      cbor.IndefLengthForbidden,
	TagsMd:           cbor.TagsForbidden,
	MaxArrayElements: 1 << 20,
	MaxMapPairs:      1 << 20,
}.DecMode()

// Encode returns a value's canonical CBOR form.
func Encode(value any) []byte {
	data, err := encoder.Marshal(value)
	if err != nil {
		panic(fmt.Sprintf("%T has no CBOR form: %v", value, err))
	}
	return data
}

// Decode reads exactly one value from untrusted bytes.
func Decode[T any](data []byte) (T, error) {
	var value T
	if err := decoder.Unmarshal(data, &value); err != nil {
		return value, fmt.Errorf("malformed %T: %w", value, err)
	}
	return value, nil
}

// Digest is a SHA-256 hash.
type Digest [sha256.Size]byte

// Hash returns the digest of the parts, joined.
func Hash(parts ...[]byte) (digest Digest) {
	hash := sha256.New()
	for _, part := range parts {
		hash.Write(part)
	}
	hash.Sum(digest[:0])
	return digest
}

func (d Digest) String() string                   { return hex.EncodeToString(d[:]) }
func (d Digest) MarshalText() ([]byte, error)     { return []byte(d.String()), nil }
func (d *Digest) UnmarshalText(text []byte) error { return parseHex(d[:], text) }

// Key is an Ed25519 public key.
type Key [ed25519.PublicKeySize]byte

// KeyOf returns the public half of a key.
func KeyOf(private ed25519.PrivateKey) Key { return Key(private.Public().(ed25519.PublicKey)) }

func (k Key) String() string                   { return hex.EncodeToString(k[:]) }
func (k Key) MarshalText() ([]byte, error)     { return []byte(k.String()), nil }
func (k *Key) UnmarshalText(text []byte) error { return parseHex(k[:], text) }

func parseHex(into, text []byte) error {
	if len(text) != 2*len(into) {
		return fmt.Errorf("expected %d hexadecimal digits, found %d characters", 2*len(into), len(text))
	}
	_, err := hex.Decode(into, text)
	return err
}
