#!/bin/sh
# Makes a new network namespace the router between two more, and sends what it forwards to queue 0.
# Run it under: unshare --map-root-user --net --mount
#
#   inside 192.0.2.2, 2001:db8:1::2 -- this namespace -- outside 198.51.100.2, 2001:db8:2::2
set -eu
PATH=$PATH:/usr/sbin:/sbin

if [ -n "$(ip -oneline address)$(ip -oneline link show up)" ]; then
    echo "this network namespace is in use; make a new one" >&2
    exit 1
fi
mount -t tmpfs none /run
ip link set lo up
echo 1 >/proc/sys/net/ipv4/ip_forward
echo 1 >/proc/sys/net/ipv6/conf/all/forwarding
echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad

attach() {
    ip netns add "$1"
    ip link add "$1" up type veth peer name eth netns "$1"
    ip address add "$2.1/24" dev "$1"
    ip address add "$3::1/64" dev "$1"
    ip netns exec "$1" sh -ec "echo 0 >/proc/sys/net/ipv6/conf/eth/accept_dad
        ip link set lo up; ip link set eth up
        ip address add $2.2/24 dev eth; ip route add default via $2.1
        ip address add $3::2/64 dev eth; ip route add default via $3::1"
}
attach inside 192.0.2 2001:db8:1
attach outside 198.51.100 2001:db8:2

nft -f - <<'RULES'
table inet mvee {
    chain arriving {
        type filter hook prerouting priority filter
        fib daddr type != { local, broadcast, multicast } fib saddr . iif oif missing drop
        ct state new counter
    }
}
RULES
# Some kernels have no queue statement for nftables.
iptables-nft -A FORWARD -j NFQUEUE --queue-num 0
ip6tables-nft -A FORWARD -j NFQUEUE --queue-num 0
