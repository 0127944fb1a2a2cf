// Package threshold holds one BLS key that no replica knows: any t+1 of them can sign, and no t can.
package threshold

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/drand/kyber"
	curve "github.com/drand/kyber/pairing/circl_bls12381"
	"github.com/drand/kyber/share"

	"mvee/cluster/internal/wire"
)

// The standard scheme with short signatures, so that any BLS library can verify them.
const domain = "BLS_SIG_BLS12381G1_XMD:SHA-256_SSWU_RO_NUL_"

// Of kyber's two BLS12-381 suites, this one multiplies in constant time.
var suite = curve.NewSuiteBLS12381()

func hashToCurve(message wire.Digest) kyber.Point {
	return new(curve.G1Elt).Hash2(message[:], []byte(domain))
}

// parsePoint refuses the identity, whose pairing with anything is the same.
func parsePoint(group kyber.Group, data []byte) (kyber.Point, error) {
	point := group.Point()
	if point.UnmarshalBinary(data) != nil || point.Equal(group.Point().Null()) {
		return nil, errors.New("it is not a point of the curve's group")
	}
	return point, nil
}

func bytesOf(value kyber.Marshaling) []byte {
	data, _ := value.MarshalBinary() // it cannot fail in this suite
	return data
}

func parsePolynomial(commits []wire.GroupKey) (*share.PubPoly, error) {
	points := make([]kyber.Point, len(commits))
	for index, commit := range commits {
		var err error
		if points[index], err = parsePoint(suite.G2(), commit[:]); err != nil {
			return nil, fmt.Errorf("commitment %d: %w", index, err)
		}
	}
	return share.NewPubPoly(suite.G2(), nil, points), nil
}

func signs(key, hashed, signature kyber.Point) bool {
	return !signature.Equal(suite.G1().Point().Null()) &&
		suite.ValidatePairing(hashed, key, signature, suite.G2().Point().Base())
}

// Verify needs nothing but the group's key.
func Verify(key wire.GroupKey, message wire.Digest, signature wire.GroupSignature) error {
	public, err := parsePoint(suite.G2(), key[:])
	if err != nil {
		return fmt.Errorf("the group's key is wrong: %w", err)
	}
	if point, err := parsePoint(suite.G1(), signature[:]); err != nil || !signs(public, hashToCurve(message), point) {
		return errors.New("the signature is not the group's")
	}
	return nil
}

// VerifyCertificate checks that the group has signed a header.
func VerifyCertificate(key wire.GroupKey, certificate *wire.Certificate) error {
	message := wire.Question{Topic: wire.OnConfiguration}.Message(wire.Encode(certificate.Header))
	if err := Verify(key, message, certificate.Signature); err != nil {
		return fmt.Errorf("the certificate of epoch %d is forged: %w", certificate.Epoch, err)
	}
	return nil
}

// Share is one replica's part of the key, from one sharing.
type Share struct {
	Round   uint64
	Commits []wire.GroupKey
	Secret  []byte
}

func (s *Share) scalar() kyber.Scalar { return suite.G2().Scalar().SetBytes(s.Secret) }

// Sign makes a partial signature.
func (s *Share) Sign(message wire.Digest) wire.Partial {
	point := suite.G1().Point().Mul(s.scalar(), hashToCurve(message))
	return wire.Partial{Commits: s.Commits, Signature: wire.GroupSignature(bytesOf(point))}
}

// Collector makes a signature from untrusted partial ones.
type Collector struct {
	key    wire.GroupKey
	needed int
	// Only parts of one message and one sharing combine.
	parts map[wire.Digest]map[int]*share.PubShare
}

// NewCollector is for a group that tolerates so many faulty replicas.
func NewCollector(key wire.GroupKey, faults int) *Collector {
	return &Collector{key, faults + 1, map[wire.Digest]map[int]*share.PubShare{}}
}

// Add takes a slot's part, and returns the group's signature once there is one. It checks the parts one by one only
// after they have failed together.
func (c *Collector) Add(slot int, message wire.Digest, partial wire.Partial) (wire.GroupSignature, bool) {
	point, err := parsePoint(suite.G1(), partial.Signature[:])
	if err != nil || len(partial.Commits) != c.needed || partial.Commits[0] != c.key {
		return wire.GroupSignature{}, false
	}
	name := wire.Hash(message[:], wire.Encode(partial.Commits))
	if c.parts[name] == nil {
		c.parts[name] = map[int]*share.PubShare{}
	}
	parts := c.parts[name]
	parts[slot] = &share.PubShare{I: slot, V: point}
	joined, err := share.RecoverCommit(suite.G1(), slices.Collect(maps.Values(parts)), c.needed, len(parts))
	if err != nil {
		return wire.GroupSignature{}, false
	}
	if signature := wire.GroupSignature(bytesOf(joined)); Verify(c.key, message, signature) == nil {
		return signature, true
	}
	polynomial, err := parsePolynomial(partial.Commits)
	hashed := hashToCurve(message)
	maps.DeleteFunc(parts, func(slot int, part *share.PubShare) bool {
		return err != nil || !signs(polynomial.Eval(slot).V, hashed, part.V)
	})
	return wire.GroupSignature{}, false
}
