package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	abci "github.com/cometbft/cometbft/abci/types"
	"github.com/cometbft/cometbft/config"
	"github.com/cometbft/cometbft/crypto/ed25519"
	cometlog "github.com/cometbft/cometbft/libs/log"
	"github.com/cometbft/cometbft/mempool"
	"github.com/cometbft/cometbft/node"
	"github.com/cometbft/cometbft/p2p"
	"github.com/cometbft/cometbft/privval"
	"github.com/cometbft/cometbft/proxy"
	"github.com/cometbft/cometbft/types"

	"mvee/cluster/internal/site"
)

// bareOrder tells a bare node what to do. The node borrows a site's addresses and ID.
type bareOrder struct {
	Dir      string
	Slot     int
	Gossip   time.Duration
	Warmup   time.Duration
	Duration time.Duration
	Workers  int
}

// idleApplication executes nothing and never changes its hash. It only wakes the senders in its own process.
type idleApplication struct {
	abci.BaseApplication
	waiting sync.Map
}

func (a *idleApplication) FinalizeBlock(_ context.Context, block *abci.RequestFinalizeBlock) (*abci.ResponseFinalizeBlock, error) {
	response := &abci.ResponseFinalizeBlock{}
	for _, transaction := range block.Txs {
		response.TxResults = append(response.TxResults, &abci.ExecTxResult{})
		if done, ours := a.waiting.LoadAndDelete(string(transaction)); ours {
			close(done.(chan struct{}))
		}
	}
	return response, nil
}

func bareKey(cluster *site.Site, slot int) ed25519.PrivKey {
	return ed25519.GenPrivKeyFromSecret(fmt.Append(nil, cluster.ID, slot))
}

func bareSettings(cluster *site.Site, order bareOrder, home string) *config.Config {
	settings := config.DefaultConfig().SetRoot(home)
	config.EnsureRoot(home)
	settings.RPC.ListenAddress, settings.TxIndex.Indexer = "", "null"
	settings.Storage.DiscardABCIResponses = true

	var peers []string
	for slot, host := range cluster.Hosts[:order.Slot] {
		peers = append(peers, p2p.IDAddressString(p2p.PubKeyToID(bareKey(cluster, slot).PubKey()), host.EngineAddress))
	}
	network := settings.P2P
	network.ListenAddress, network.PersistentPeers = cluster.Hosts[order.Slot].EngineAddress, strings.Join(peers, ",")
	network.PexReactor, network.AddrBookStrict, network.AllowDuplicateIP = false, false, true
	network.FlushThrottleTimeout, network.MaxPacketMsgPayloadSize = min(order.Gossip, time.Millisecond), 16<<10
	network.SendRate, network.RecvRate = 1<<30, 1<<30
	settings.Mempool.Recheck = false
	settings.Consensus.TimeoutCommit, settings.Consensus.CreateEmptyBlocks = 0, false
	settings.Consensus.PeerGossipSleepDuration = order.Gossip
	return settings
}

// runBareNode is a stock CometBFT node, tuned for speed, with its clients inside its own process. It says when it is
// ready, waits for a line, and prints its sample.
func runBareNode(encoded string) error {
	var order bareOrder
	if err := json.Unmarshal([]byte(encoded), &order); err != nil {
		return err
	}
	cluster, err := site.Load(order.Dir)
	if err != nil {
		return err
	}
	home, err := os.MkdirTemp(order.Dir, "bare-")
	if err != nil {
		return err
	}
	genesis := &types.GenesisDoc{GenesisTime: time.Unix(1, 0), ChainID: "bare"}
	for slot := range cluster.Hosts {
		genesis.Validators = append(genesis.Validators, types.GenesisValidator{PubKey: bareKey(cluster, slot).PubKey(), Power: 1})
	}
	key, application := bareKey(cluster, order.Slot), &idleApplication{}
	settings := bareSettings(cluster, order, home)
	bare, err := node.NewNode(settings, privval.NewFilePV(key, "", filepath.Join(home, "vote.json")), &p2p.NodeKey{PrivKey: key},
		proxy.NewLocalClientCreator(application), func() (*types.GenesisDoc, error) { return genesis, nil },
		config.DefaultDBProvider, node.DefaultMetricsProvider(settings.Instrumentation), cometlog.NewNopLogger())
	if err == nil {
		err = bare.Start()
	}
	if err != nil {
		return err
	}
	for bare.BlockStore().Height() == 0 || bare.Switch().Peers().Size() < len(cluster.Hosts)-1 {
		time.Sleep(50 * time.Millisecond)
	}
	fmt.Println("null")
	fmt.Scanln()

	var counter atomic.Uint64
	result := drive(order.Workers, order.Warmup, order.Duration, func() error {
		transaction := binary.BigEndian.AppendUint64([]byte{byte(order.Slot)}, counter.Add(1))
		transaction = append(transaction, smallValue...)
		done := make(chan struct{})
		application.waiting.Store(string(transaction), done)
		if err := bare.Mempool().CheckTx(transaction, nil, mempool.TxInfo{}); err != nil {
			return err
		}
		<-done
		return nil
	})
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		return err
	}
	select {} // the other nodes still need this one's votes
}
