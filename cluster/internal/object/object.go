// Package object defines what the store holds, and the calls that reach it. An object proves itself, so a faulty
// server can withhold one or offer an old version, but cannot make one up.
package object

import (
	"bytes"
	"cmp"
	"crypto/ed25519"
	"errors"
	"fmt"
	"unicode/utf8"

	"mvee/cluster/internal/wire"
)

const (
	// MaxImmutableBytes leaves room for a chunk of 512 KiB and a few bytes about it.
	MaxImmutableBytes = 513 << 10
	// MaxMutableBytes is small because a whole quorum sends the object at each read and write.
	MaxMutableBytes = 8 << 10
	MaxNameBytes    = 1024
)

// Object is immutable if it has only data.
type Object struct {
	_         struct{} `cbor:",toarray"`
	Writer    *wire.Key
	Name      string
	Counter   uint64
	Signature []byte
	Data      []byte
}

// Version orders the writes to one name. All immutable objects have the zero version.
type Version struct {
	_       struct{} `cbor:",toarray"`
	Counter uint64
	Digest  wire.Digest // of the data; it settles concurrent writes
}

// Compare is negative if this version is the older.
func (v Version) Compare(other Version) int {
	return cmp.Or(cmp.Compare(v.Counter, other.Counter), bytes.Compare(v.Digest[:], other.Digest[:]))
}

// Entry is an object without its content.
type Entry struct {
	_       struct{} `cbor:",toarray"`
	ID      wire.Digest
	Version Version
}

// IDOf names a mutable object. Its first byte keeps it apart from every immutable one.
func IDOf(writer wire.Key, name string) wire.Digest {
	return wire.Hash([]byte{1}, writer[:], []byte(name))
}

// Entry hashes the data.
func (o *Object) Entry() Entry {
	if o.Writer == nil {
		return Entry{ID: wire.Hash([]byte{0}, o.Data)}
	}
	return Entry{ID: IDOf(*o.Writer, o.Name), Version: Version{Counter: o.Counter, Digest: wire.Hash(o.Data)}}
}

func signedBytes(cluster wire.Digest, entry Entry) []byte {
	return append(append([]byte("mvee object 1"), cluster[:]...), wire.Encode(entry)...)
}

// Sign makes a version of a mutable object for one cluster.
func Sign(cluster wire.Digest, key ed25519.PrivateKey, name string, counter uint64, data []byte) *Object {
	made := &Object{Writer: new(wire.KeyOf(key)), Name: name, Counter: counter, Data: data}
	made.Signature = ed25519.Sign(key, signedBytes(cluster, made.Entry()))
	return made
}

// CheckName says why a text cannot name an object.
func CheckName(name string) error {
	if len(name) == 0 || len(name) > MaxNameBytes || !utf8.ValidString(name) {
		return fmt.Errorf("a name is 1 to %d bytes of UTF-8", MaxNameBytes)
	}
	return nil
}

// Verify checks an untrusted object against the name that it came under.
func (o *Object) Verify(cluster, id wire.Digest) (Entry, error) {
	entry := o.Entry()
	switch {
	case o.Writer == nil && (len(o.Data) > MaxImmutableBytes || len(o.Name)+len(o.Signature) > 0 || o.Counter > 0),
		o.Writer != nil && (len(o.Data) > MaxMutableBytes || CheckName(o.Name) != nil):
		return entry, errors.New("the object is too large or malformed")
	case entry.ID != id:
		return entry, errors.New("the object is forged: its hash is not its name")
	case o.Writer != nil && !ed25519.Verify(o.Writer[:], signedBytes(cluster, entry), o.Signature):
		return entry, errors.New("the object is forged: its writer did not sign it for this cluster")
	}
	return entry, nil
}

// Parse is Verify for an encoded object.
func Parse(cluster, id wire.Digest, encoded []byte) (*Object, Entry, error) {
	parsed, err := wire.Decode[Object](encoded)
	if err != nil {
		return nil, Entry{}, err
	}
	entry, err := parsed.Verify(cluster, id)
	return &parsed, entry, err
}
