package wire

import (
	"crypto/ed25519"
	"crypto/rand"
)

// Identity holds a replica's public keys. Each wipe starts a new generation with new keys.
type Identity struct {
	Generation uint64 `json:"generation"`
	Voting     Key    `json:"voting"` // signs consensus votes
	Gossip     Key    `json:"gossip"` // authenticates the engine's connections
	Link       Key    `json:"link"`   // authenticates TLS connections
}

// Secret is the source of one generation's private keys.
type Secret struct {
	Generation uint64 `json:"generation"`
	Seed       Digest `json:"seed"`
}

// NewSecret draws a generation's keys.
func NewSecret(generation uint64) Secret { return Secret{generation, Random()} }

// Random returns 32 secret bytes.
func Random() (value Digest) {
	rand.Read(value[:])
	return value
}

func (s Secret) VotingKey() ed25519.PrivateKey { return s.derive("voting") }
func (s Secret) GossipKey() ed25519.PrivateKey { return s.derive("gossip") }
func (s Secret) LinkKey() ed25519.PrivateKey   { return s.derive("link") }

// Identity returns the public halves.
func (s Secret) Identity() Identity {
	return Identity{s.Generation, KeyOf(s.VotingKey()), KeyOf(s.GossipKey()), KeyOf(s.LinkKey())}
}

func (s Secret) derive(purpose string) ed25519.PrivateKey {
	seed := Hash(s.Seed[:], []byte(purpose))
	return ed25519.NewKeyFromSeed(seed[:])
}
