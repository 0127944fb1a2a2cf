package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"mvee/cluster/internal/child"
	"mvee/cluster/internal/firewall"
	"mvee/cluster/internal/firewall/rules"
	"mvee/cluster/internal/firewall/testbed"
)

const (
	echoPort     = 7
	manyFlows    = 8000
	talkers      = 256
	longestWait  = 30 * time.Second
	typicalRules = `
		pass established
		pass tcp,udp from 192.0.2.0/24 to port 7,5201`
)

// traffic goes from the inside to servers on the outside.
type traffic struct {
	*figures
	firewall firewall.Orderer // nil for none
	period   time.Duration
}

func startServers() (iperf *child.Process) {
	must(0, testbed.Outside.Echo(echoPort))
	return must(child.Start(testbed.Outside.Command("iperf3", "--server", "--logfile", os.DevNull)))
}

func (t traffic) load(text string) {
	if t.firewall != nil {
		must(0, firewall.Load(context.Background(), t.firewall, must(rules.Compile("rules", text)).Compiled))
		time.Sleep(warmup)
	}
}

func (t traffic) bulk() {
	t.note("iperf3, Gbit/s", t.gigabits())
	t.note("iperf3, 16 streams, Gbit/s", t.gigabits("--parallel", "16"))
	setSegments(1)
	t.note("iperf3, 1500-byte packets, Gbit/s", t.gigabits())
	setSegments(65535)
	trips := t.converse(1, 1)
	t.note("round trip, median, ms", milliseconds(trips.quantile(0.5)))
	t.note("round trip, 99th percentile, ms", milliseconds(trips.quantile(0.99)))
}

func (t traffic) flows() {
	t.note("64-byte messages, 256 flows, 1000/s", 2*t.converse(talkers, talkers).rate()/1000)
	t.note("64-byte messages, 8000 flows, 1000/s", 2*t.converse(talkers, manyFlows).rate()/1000)
	t.note("iperf3, 64-byte datagrams, 1000/s", t.gigabits("--udp", "--length", "64", "--bitrate", "0")*1e6/(64*8))
	t.note("connecting, median, ms", milliseconds(drive(1, 0, t.period, connectOnce).quantile(0.5)))
	t.note("new connections, 1000 at once, 1000/s", drive(manyInFlight, time.Second, t.period, connectOnce).rate()/1000)

	var worst strings.Builder
	for index := range rules.MaxRules - 2 {
		fmt.Fprintf(&worst, "drop tcp from 10.%d.%d.0/24\n", index/256, index%256)
	}
	t.load(worst.String() + typicalRules)
	t.note("iperf3, last of 4096 rules, Gbit/s", t.gigabits())

	t.load(typicalRules)
	trips := t.duringFlood()
	t.note("round trip in a SYN flood, median, ms", milliseconds(trips.quantile(0.5)))
	t.note("round trip in a SYN flood, worst, ms", milliseconds(trips.quantile(1)))
}

// duringFlood sends 20,000 SYNs a second that the rules allow, and more of them than the table holds.
func (t traffic) duringFlood() sample {
	const burst, pause, duration = 100, 5 * time.Millisecond, 8 * time.Second
	connection := must(dialEcho())
	defer reset(connection)
	socket := must(testbed.Inside.RawSocket(unix.AF_INET, unix.IPPROTO_RAW))
	defer unix.Close(socket)
	var flood sync.WaitGroup
	defer flood.Wait()
	flood.Go(func() {
		target, ticks := netip.AddrPortFrom(testbed.Outside.IPv4, echoPort), time.Tick(pause)
		for sent, started := 0, time.Now(); time.Since(started) < duration; <-ticks {
			for ; sent < burst*int(time.Since(started)/pause); sent++ {
				source := netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, byte(100 + sent>>16)}), uint16(sent))
				packet := testbed.TCP(source, target, testbed.SYN, 0, 0)
				must(0, unix.Sendto(socket, packet, 0, &unix.SockaddrInet4{Addr: target.Addr().As4()}))
			}
		}
	})
	return drive(1, 0, duration, func() error { return testbed.Exchange(connection, make([]byte, 64), longestWait) })
}

func milliseconds(duration time.Duration) float64 { return duration.Seconds() * 1000 }

// setSegments limits how many segments the sender hands over as one packet.
func setSegments(limit int) {
	must(testbed.Inside.Command("ip", "link", "set", "eth", "gso_max_segs", fmt.Sprint(limit)).Output())
}

func (t traffic) gigabits(options ...string) float64 {
	arguments := append([]string{"iperf3", "--client", testbed.Outside.IPv4.String(), "--json",
		"--time", fmt.Sprintf("%.0f", max(t.period.Seconds(), 1))}, options...)
	var report struct {
		Error string
		End   struct {
			Received struct {
				Rate float64 `json:"bits_per_second"`
			} `json:"sum_received"`
		}
	}
	said, _ := testbed.Inside.Command(arguments...).Output()
	must(0, json.Unmarshal(said, &report))
	if report.Error != "" {
		must(0, fmt.Errorf("iperf3: %s", report.Error))
	}
	time.Sleep(200 * time.Millisecond) // the server listens anew after each test
	return report.End.Received.Rate / 1e9
}

func dialEcho() (net.Conn, error) {
	return testbed.Inside.Dial("tcp", testbed.Outside.IPv4, echoPort, longestWait)
}

// reset frees the port at once.
func reset(connection net.Conn) error {
	connection.(*net.TCPConn).SetLinger(0)
	return connection.Close()
}

func connectOnce() error {
	connection, err := dialEcho()
	if err != nil {
		return err
	}
	return reset(connection)
}

// converse exchanges small messages on each of some established connections in turn.
func (t traffic) converse(workers, flows int) sample {
	idle := make(chan net.Conn, flows)
	var opened atomic.Int64
	for range manyInFlight {
		go func() {
			for opened.Add(1) <= int64(flows) {
				idle <- must(dialEcho())
			}
		}()
	}
	for len(idle) < flows {
		time.Sleep(10 * time.Millisecond)
	}
	defer func() {
		for range flows {
			reset(<-idle)
		}
	}()
	message := make([]byte, 64)
	return drive(workers, time.Second/2, t.period, func() error {
		connection := <-idle
		defer func() { idle <- connection }()
		return testbed.Exchange(connection, message, longestWait)
	})
}
