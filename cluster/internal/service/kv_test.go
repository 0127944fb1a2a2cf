package service

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
)

func TestKeyValueCommands(t *testing.T) {
	f := start(t)
	for _, step := range [][2]string{
		{"GET k", "$-1"}, {"SET k v XX", "$-1"}, {"set k v nx", "+OK"}, {"SET k w NX GET", "$1 v"}, {"SETNX k w", ":0"},
		{"APPEND k w", ":2"}, {"STRLEN k", ":2"}, {"GETSET k x", "$2 vw"}, {"EXISTS k k none", ":2"},
		{"MSET a 1 b ", "+OK"}, {"MGET a b c", "*3 $1 1 $0  $-1"}, {"DBSIZE", ":3"}, {"GETDEL b", "$0"},
		{"DEL a a b", ":1"}, {"DECR n", ":-1"}, {"INCRBY n 11", ":10"}, {"DECRBY n -2", ":12"},
		{"INCR k", "-ERR value is not an integer or out of range"},
		{"INCRBY n +1", "-ERR value is not an integer or out of range"},
		{"INCRBY n 9223372036854775808", "-ERR value is not an integer or out of range"},
		{"INCRBY n 9223372036854775807", "-ERR increment or decrement would overflow"},
		{"SET k v NX XX", "-ERR syntax error"}, {"SET k v EX", "-ERR syntax error"},
		{"SET k v EX 0", "-ERR invalid expire time"}, {"SETEX k 9223372036854775807 v", "-ERR invalid expire time"},
		{"GET", "-ERR wrong number of arguments for 'GET' command"}, {"FLY", "-ERR unknown command"},
		{"MSET a 1 b", "-ERR wrong number of arguments for 'MSET' command"},
		{"TTL n", ":-1"}, {"TTL none", ":-2"}, {"EXPIRE n 10", ":1"}, {"INCR n", ":13"}, {"PTTL n", ":10000"},
		{"SET n 1 KEEPTTL", "+OK"}, {"TTL n", ":10"}, {"PERSIST n", ":1"}, {"PERSIST n", ":0"},
		{"EXPIRE n -1", ":1"}, {"EXISTS n", ":0"},
		{"PEXPIRE k 9223372036853775807", ":1"}, {"TTL k", ":9223372036853776"},
	} {
		f.expect(step[1], step[0])
	}
}

func TestOnlyTheAgreedTimeEndsAKey(t *testing.T) {
	f := start(t)
	f.expect("+OK", "PSETEX k 100 v")
	f.now += 99
	if replies, _ := f.Read(t.Context(), f.job("GET k", "INCR n")); show(replies) != "$1 v" || replies[1] != nil {
		t.Errorf("before its end: %q", replies)
	}
	f.now++
	if replies, _ := f.Read(t.Context(), f.job("GET k")); replies[0] != nil {
		t.Errorf("a read judged the expiry: %q", replies)
	}
	f.expect("$-1 :0", "GET k", "DBSIZE")
}

// One service runs on, and the other is restarted from every checkpoint.
func TestARestartedStoreWritesTheSameFilesAndReclaimsSpace(t *testing.T) {
	steady, restarted := start(t), start(t)
	random := rand.New(rand.NewPCG(1, 2))
	const keys, largest, rounds = 100, 40_000, 12
	for round := range rounds {
		for range 8 {
			var commands []string
			for range 20 {
				key, value := fmt.Sprint("k", random.IntN(keys)), strings.Repeat("x", random.IntN(largest))
				commands = append(commands, []string{"SET " + key + " " + value, "SET " + key + " " + value + " EX 2",
					"SET " + key + " " + value + " NX", "DEL " + key, "STRLEN " + key, "DBSIZE"}[random.IntN(6)])
			}
			restarted.expect(steady.commit(commands...), commands...)
		}
		if steady.checkpoint() != restarted.checkpoint() {
			t.Fatal("the roots differ in round ", round)
		}
		restarted.Stop()
		steady.now, restarted.now = steady.now+1000, restarted.now+1000
	}
	if _, err := os.Stat(steady.options.Dir + "/segment-1"); err == nil {
		t.Error("the first segment was never reclaimed")
	}
}
