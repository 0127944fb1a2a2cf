package gateway

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"mvee/cluster/client"
)

// recorder answers each request with how it arrived and its size.
type recorder struct{ largestCall int }

func (r *recorder) answer(how string, requests [][]byte) (results []client.Result, err error) {
	r.largestCall = max(r.largestCall, len(requests))
	for _, request := range requests {
		result := client.Result{Reply: fmt.Appendf(nil, "+%s %d\r\n", how, len(request))}
		if bytes.Contains(request, []byte("harm")) {
			result = client.Result{Err: fmt.Errorf("two\r\nlines")}
		}
		results = append(results, result)
	}
	return results, nil
}

func (r *recorder) Execute(_ context.Context, requests ...[]byte) ([]client.Result, error) {
	return r.answer("ordered", requests)
}

func (r *recorder) Read(_ context.Context, requests ...[]byte) ([]client.Result, error) {
	return r.answer("read", requests)
}

func exchange(backend Backend, input string) string {
	var output strings.Builder
	converse(context.Background(), struct {
		io.Reader
		io.Writer
	}{strings.NewReader(input), &output}, backend)
	return strings.ReplaceAll(output.String(), "\r\n", "|")
}

func TestConversations(t *testing.T) {
	const tooLarge = "-ERR Protocol error: a command may have at most 1048576 bytes|"
	half := "$600000\r\n" + strings.Repeat("x", 600000) + "\r\n"
	for input, expected := range map[string]string{
		"*2\r\n$3\r\nget\r\n$1\r\nk\r\n":   "+read 12|",
		"GET k\r\n\r\nPING\nECHO hi\r\n":   "+read 12|+PONG|$2|hi|",
		"GET k\r\nPING\r\nINCR k\r\n":      "+ordered 12|+PONG|+ordered 13|",
		"harm\r\nINCR k\r\n":               "-ERR two ; lines|+ordered 13|",
		"QUIT\r\nINCR k\r\n":               "+OK|",
		"SELECT 1\r\n":                     "-ERR there is only database 0|",
		"INCR k\r\n*2\r\n$3\r\nGET\r\n$9":  "+ordered 13|",
		"INCR k\r\n*1\r\n:1\r\nINCR k\r\n": `+ordered 13|-ERR Protocol error: expected '$' and a length, found ":1"|`,
		"*-1\r\n":                          `-ERR Protocol error: expected '*' and a length, found "*-1"|`,
		"*1\r\n$1\r\nxyz\r\n":              "-ERR Protocol error: a string is longer than its stated length|",
		"*9223372036854775807\r\n":         tooLarge,
		"*1\r\n$1048576\r\n":               tooLarge,
		"*2\r\n" + half + half:             tooLarge,
		strings.Repeat("x", bufferSize):    "-ERR Protocol error: a line may have at most 16384 bytes|",
	} {
		if found := exchange(&recorder{}, input); found != expected {
			t.Errorf("%.40q gave %q; expected %q", input, found, expected)
		}
	}
}

func TestNoPartOfATransactionRuns(t *testing.T) {
	var backend recorder
	if said := exchange(&backend, "MULTI\r\nINCR k\r\nEXEC\r\n"); backend.largestCall > 0 || !strings.HasPrefix(said, "-ERR transactions") {
		t.Error(said)
	}
}

func TestAnEndlessPipelineIsTakenInPieces(t *testing.T) {
	const commands = 10 * maxPipelineCommands
	var backend recorder
	replies := strings.Count(exchange(&backend, strings.Repeat("INCR k\r\n", commands)), "|")
	if replies != commands || backend.largestCall != maxPipelineCommands {
		t.Errorf("%d replies, in calls of up to %d", replies, backend.largestCall)
	}
}

func TestOnlyLoopbackByDefault(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0"} {
		if _, err := Listen(address, false); err == nil || !strings.Contains(err.Error(), "--allow-remote") {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func FuzzReadCommand(f *testing.F) {
	f.Add("*2\r\n$3\r\nGET\r\n$0\r\n\r\n")
	f.Add("config get save\r\n")
	f.Fuzz(func(t *testing.T, input string) {
		exchange(&recorder{}, input)
		words, err := readCommand(bufio.NewReader(strings.NewReader(input)))
		if err != nil {
			return
		}
		canonical := fmt.Appendf(nil, "*%d\r\n", len(words))
		for _, word := range words {
			canonical = append(canonical, bulk(word)...)
		}
		again, err := readCommand(bufio.NewReader(bytes.NewReader(canonical)))
		if err != nil || !slices.EqualFunc(words, again, bytes.Equal) || len(client.Words(words...)) > client.MaxRequestSize {
			t.Errorf("%q became %q, %v", words, again, err)
		}
	})
}
