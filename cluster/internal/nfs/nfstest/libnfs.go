// Package nfstest has the NFS clients of the tests and the benchmark.
package nfstest

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"

	"mvee/cluster/internal/gateway"
	"mvee/cluster/internal/nfs"
)

//go:embed libnfs/nfs_tree.c
var treeSource []byte

// Serve starts a gateway on loopback, which runs until the context ends, and returns its address.
func Serve(ctx context.Context, backend gateway.Backend, options nfs.Options) (string, error) {
	listener, err := gateway.Listen("127.0.0.1:0", false)
	if err != nil {
		return "", err
	}
	go nfs.Serve(ctx, listener, backend, options)
	return listener.Addr().String(), nil
}

// URL names a path at a gateway for libnfs.
func URL(address, path string) string {
	host, port, _ := net.SplitHostPort(address)
	return fmt.Sprintf("nfs://%s%s?nfsport=%s&mountport=%[3]s", host, path, port)
}

// Tree is the program that libnfs/nfs_tree.c makes.
type Tree string

// BuildTree compiles it into a folder.
func BuildTree(dir string) (Tree, error) {
	program := filepath.Join(dir, "nfs-tree")
	compiler := exec.Command("cc", "-O2", "-D_GNU_SOURCE", "-pthread", "-xc", "-", "-lnfs", "-o", program)
	compiler.Stdin = bytes.NewReader(treeSource)
	if err := run(compiler); err != nil {
		return "", fmt.Errorf("is libnfs-dev installed? %w", err)
	}
	return Tree(program), nil
}

// Run runs one of its commands against a gateway.
func (t Tree) Run(ctx context.Context, address string, words ...string) error {
	return run(exec.CommandContext(ctx, string(t), append([]string{URL(address, "/")}, words...)...))
}

// Compare says how two trees differ in names, contents, targets of links or the modes of files.
func Compare(a, b string) error {
	return run(exec.Command("bash", "-c", `diff -rq --no-dereference "$1" "$2" &&
		diff <(find "$1" -type f -printf '%P %m\n' | sort) <(find "$2" -type f -printf '%P %m\n' | sort)`, "compare", a, b))
}

func run(command *exec.Cmd) error {
	if said, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %.2000s", filepath.Base(command.Path), err, said)
	}
	return nil
}
