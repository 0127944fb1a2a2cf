package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"mvee/cluster/store"
)

const largeObject = 8 << 20

// progressFlag returns a function that makes the meter for a transfer. The size is -1 if it is not known.
func progressFlag(command *cobra.Command) func(size int64) *progressbar.ProgressBar {
	wanted := command.Flags().Bool("progress", term.IsTerminal(int(os.Stderr.Fd())),
		"show the progress of a large object (the default on a terminal)")
	return func(size int64) *progressbar.ProgressBar {
		return progressbar.NewOptions64(size, progressbar.OptionSetWriter(os.Stderr),
			progressbar.OptionSetVisibility(*wanted && (size < 0 || size >= largeObject)),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(),
			progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
	}
}

func withStore(command *cobra.Command, dir string, use func(context.Context, *store.Client) error) error {
	objects, err := store.Open(dir)
	if err != nil {
		return err
	}
	defer objects.Close()
	return use(command.Context(), objects)
}

func putCommand() *cobra.Command {
	command := &cobra.Command{Use: "put DIR FILE", Short: "Store a file (- for standard input) and print its hash", Args: operands}
	name := command.Flags().String("name", "", "replace the mutable object of this name instead")
	meter := progressFlag(command)
	command.RunE = func(_ *cobra.Command, arguments []string) (err error) {
		input, size := os.Stdin, int64(-1)
		if arguments[1] != "-" {
			if input, err = os.Open(arguments[1]); err != nil {
				return err
			}
			defer input.Close()
		}
		if info, err := input.Stat(); err == nil && info.Mode().IsRegular() {
			size = info.Size()
		}
		return withStore(command, arguments[0], func(ctx context.Context, objects *store.Client) error {
			bar := meter(size)
			content := io.TeeReader(input, forgiving{bar})
			if command.Flags().Changed("name") {
				defer bar.Finish()
				return objects.Write(ctx, *name, content)
			}
			id, err := objects.Put(ctx, content)
			if bar.Finish(); err == nil {
				_, err = fmt.Println(id)
			}
			return err
		})
	}
	return command
}

// forgiving keeps a meter from failing a transfer, as it would when a file grows.
type forgiving struct{ *progressbar.ProgressBar }

func (f forgiving) Write(data []byte) (int, error) {
	f.Add(len(data))
	return len(data), nil
}

func getCommand() *cobra.Command {
	command := &cobra.Command{Use: "get DIR [HASH]", Short: "Write an object to standard output", Args: operands}
	flags := command.Flags()
	name := flags.String("name", "", "get the mutable object of this name instead")
	writer := flags.String("writer", "", "the public key of the name's writer (default: the client's own)")
	output := flags.StringP("output", "o", "", "write this file instead, whole or not at all")
	meter := progressFlag(command)
	find := func(ctx context.Context, objects *store.Client, hashes []string) (*store.Content, error) {
		if len(hashes) == 0 {
			key := objects.Writer()
			if flags.Changed("writer") {
				if err := key.UnmarshalText([]byte(*writer)); err != nil {
					return nil, fmt.Errorf("%q is not a writer's key: %w", *writer, err)
				}
			}
			return objects.Read(ctx, key, *name)
		}
		var id store.ID
		if err := id.UnmarshalText([]byte(strings.TrimSpace(hashes[0]))); err != nil {
			return nil, fmt.Errorf("%q is not a hash (%w); a name goes after --name", hashes[0], err)
		}
		return objects.Get(ctx, id)
	}
	command.RunE = func(_ *cobra.Command, arguments []string) error {
		if byHash := len(arguments) == 2; byHash == flags.Changed("name") || byHash && flags.Changed("writer") {
			return errors.New("give either a hash, or --name and perhaps --writer")
		}
		return withStore(command, arguments[0], func(ctx context.Context, objects *store.Client) error {
			content, err := find(ctx, objects, arguments[1:])
			if err != nil {
				return err
			}
			bar := meter(content.Size())
			defer bar.Finish()
			return writeOutput(command, *output, func(ctx context.Context, file io.Writer) error {
				return content.CopyTo(ctx, io.MultiWriter(file, forgiving{bar}))
			})
		})
	}
	return command
}

func writeOutput(command *cobra.Command, path string, write func(context.Context, io.Writer) error) error {
	if path == "" || path == "-" || path == "/dev/stdout" {
		return write(command.Context(), os.Stdout)
	}
	// A device or a pipe must be written, not replaced.
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(command.Context(), file), file.Close())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	// A signal must leave time to remove the unfinished file.
	ctx, stop := untilSignal(command)
	defer stop()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(filepath.Dir(path)),
		renameio.WithPermissions(0o666), renameio.WithExistingPermissions())
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	defer file.Cleanup()
	if err := write(ctx, file); err != nil {
		return err
	}
	return file.CloseAtomicallyReplace()
}
