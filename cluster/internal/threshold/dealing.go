package threshold

import (
	"crypto/ecdh"
	"crypto/hpke"
	"errors"

	"github.com/drand/kyber"
	"github.com/drand/kyber/share"
	"github.com/drand/kyber/util/random"

	"mvee/cluster/internal/wire"
)

const (
	sealingContext = "mvee dealing 1"
	sealedSize     = 32 + 32 + 16 // the sender's key, a scalar and a tag
)

// Inbox is an X25519 public key that receives one value from one dealer. So its private half can be shown to prove
// that the dealer cheated, and is forgotten once the value has arrived.
type Inbox [32]byte

// InboxSecret is the private half.
type InboxSecret [32]byte

func (s InboxSecret) key() *ecdh.PrivateKey {
	key, _ := ecdh.X25519().NewPrivateKey(s[:]) // any 32 bytes are a key
	return key
}

func (s InboxSecret) inbox() Inbox { return Inbox(s.key().PublicKey().Bytes()) }

// Dealing shares one secret: a fresh one in the first round, and the dealer's own share in each later one.
type Dealing struct {
	Commits []wire.GroupKey
	Sealed  map[int][]byte // by the receiver's slot
}

func deal(secret kyber.Scalar, needed int, inboxes map[int]Inbox) *Dealing {
	polynomial := share.NewPriPoly(suite.G2(), needed, secret, random.New())
	dealing := &Dealing{Sealed: map[int][]byte{}}
	_, commits := polynomial.Commit(nil).Info()
	for _, commit := range commits {
		dealing.Commits = append(dealing.Commits, wire.GroupKey(bytesOf(commit)))
	}
	for slot, inbox := range inboxes {
		// A receiver that offered a useless key gets nothing.
		if key, err := hpke.DHKEM(ecdh.X25519()).NewPublicKey(inbox[:]); err == nil {
			dealing.Sealed[slot], _ = hpke.Seal(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(sealingContext),
				bytesOf(polynomial.Eval(slot).V))
		}
	}
	return dealing
}

var errCheated = errors.New("the dealer's value does not match its commitments")

func (d *Dealing) open(slot int, secret InboxSecret) (kyber.Scalar, error) {
	key, err := hpke.NewDHKEMPrivateKey(secret.key())
	if err != nil {
		return nil, err
	}
	plain, err := hpke.Open(key, hpke.HKDFSHA256(), hpke.AES256GCM(), []byte(sealingContext), d.Sealed[slot])
	value := suite.G2().Scalar()
	if err != nil || value.UnmarshalBinary(plain) != nil {
		return nil, errCheated
	}
	polynomial, err := parsePolynomial(d.Commits)
	if err != nil || !polynomial.Check(&share.PriShare{I: slot, V: value}) {
		return nil, errCheated
	}
	return value, nil
}

// The new polynomial is the dealers' polynomials interpolated at zero. When each has dealt its share, that keeps
// the key; when each has dealt a fresh secret, it makes one that depends on them all.

func joinCommits(dealings map[int]*Dealing) (commits []wire.GroupKey) {
	for degree := range len(dealings) {
		var points []*share.PubShare
		for dealer, dealing := range dealings {
			point, _ := parsePoint(suite.G2(), dealing.Commits[degree][:]) // checked when it was dealt
			points = append(points, &share.PubShare{I: dealer, V: point})
		}
		joined, _ := share.RecoverCommit(suite.G2(), points, len(points), len(points))
		commits = append(commits, wire.GroupKey(bytesOf(joined)))
	}
	return commits
}

func joinValues(values []*share.PriShare) []byte {
	joined, _ := share.RecoverSecret(suite.G2(), values, len(values), len(values))
	return bytesOf(joined)
}
