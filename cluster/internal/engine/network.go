package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cometbft/cometbft/config"
	"github.com/cometbft/cometbft/crypto/ed25519"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/version"
)

const (
	peerCheckInterval = 100 * time.Millisecond
	maxInboundPeers   = 256
)

// listen builds the transport. It admits only the keys that controllers vouch for at this moment.
func (e *Engine) listen(reactor p2p.Reactor) error {
	settings := config.DefaultP2PConfig()
	settings.AllowDuplicateIP = true
	settings.MaxNumInboundPeers = maxInboundPeers
	settings.FlushThrottleTimeout = 100 * time.Microsecond
	settings.MaxPacketMsgPayloadSize = 16 << 10
	settings.SendRate, settings.RecvRate = 1<<30, 1<<30

	key := p2p.NodeKey{PrivKey: ed25519.PrivKey(e.secret.GossipKey())}
	place := e.directory.Host(e.slot).EngineAddress
	address, err := p2p.NewNetAddressString(p2p.IDAddressString(key.ID(), place))
	if err != nil {
		return err
	}
	info := p2p.DefaultNodeInfo{
		ProtocolVersion: p2p.NewProtocolVersion(version.P2PProtocol, version.BlockProtocol, 0),
		DefaultNodeID:   key.ID(), ListenAddr: place, Network: chainID(e.directory.Config),
		Version: version.TMCoreSemVer, Moniker: fmt.Sprint("replica-", e.slot),
	}
	for _, channel := range reactor.GetChannels() {
		info.Channels = append(info.Channels, channel.ID)
	}
	transport := p2p.NewMultiplexTransport(info, key, p2p.MConnConfig(settings))
	p2p.MultiplexTransportMaxIncomingConnections(maxInboundPeers)(transport)
	e.network = p2p.NewSwitch(settings, transport, p2p.SwitchPeerFilters(func(_ p2p.IPeerSet, peer p2p.Peer) error {
		if !e.isCurrent(peer) {
			return errors.New("the peer's key is not a current one")
		}
		return nil
	}))
	e.network.AddReactor("CONSENSUS", reactor)
	e.network.SetNodeInfo(info)
	e.network.SetNodeKey(&key)
	return transport.Listen(*address)
}

func (e *Engine) currentPeers() map[int]p2p.ID {
	peers := map[int]p2p.ID{}
	for slot := range e.directory.Config.Hosts {
		if report, err := e.directory.Report(slot); err == nil && slot != e.slot {
			peers[slot] = p2p.PubKeyToID(ed25519.PubKey(report.Identity.Gossip[:]))
		}
	}
	return peers
}

func (e *Engine) isCurrent(peer p2p.Peer) bool {
	return slices.Contains(slices.Collect(maps.Values(e.currentPeers())), peer.ID())
}

// keepPeers drops retired keys and dials the missing peers. Of any two, the lower slot dials.
func (e *Engine) keepPeers(ctx context.Context) {
	for ctx.Err() == nil {
		changed := e.directory.Changed.Next()
		for _, peer := range e.network.Peers().Copy() {
			if !e.isCurrent(peer) {
				e.network.StopPeerGracefully(peer)
			}
		}
		for slot, id := range e.currentPeers() {
			if slot > e.slot && !e.network.Peers().Has(id) {
				go e.dial(p2p.IDAddressString(id, e.directory.Host(slot).EngineAddress))
			}
		}
		select {
		case <-changed:
		case <-time.After(peerCheckInterval):
		case <-ctx.Done():
		}
	}
}

// dial reports no failure: keepPeers tries again.
func (e *Engine) dial(target string) {
	if address, err := p2p.NewNetAddressString(target); err == nil {
		e.network.DialPeerWithAddress(address)
	}
}
