package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"mvee/cluster/internal/object"
	"mvee/cluster/internal/wire"
)

const (
	contentVersion = 1
	chunkSize      = 512 << 10
	parallelChunks = 8
	rootOverhead   = 32
	maxDepth       = 3
)

// root is the data of the object that a user names. At depth 0 its bytes are the content. At each greater depth they
// are the names of chunks, which together hold the bytes of the depth below.
type root struct {
	_       struct{} `cbor:",toarray"`
	Version int
	Depth   int
	Size    int64
	Bytes   []byte
}

var errNotContent = errors.New("the object was not written by this version of the client, or is a chunk of another")

func parseRoot(data []byte) (root, error) {
	parsed, err := wire.Decode[root](data)
	if err != nil || parsed.Version != contentVersion || parsed.Depth < 0 || parsed.Depth > maxDepth || parsed.Size < 0 {
		return root{}, errNotContent
	}
	return parsed, nil
}

// Put stores content of any size as an immutable object. The same content always gets the same name.
func (c *Client) Put(ctx context.Context, content io.Reader) (ID, error) {
	data, err := c.putContent(ctx, content, chunkSize)
	if err != nil {
		return ID{}, err
	}
	return c.putImmutable(ctx, data)
}

// Write replaces the content of one of this client's mutable objects, all at once.
func (c *Client) Write(ctx context.Context, name string, content io.Reader) error {
	if err := object.CheckName(name); err != nil {
		return err
	}
	data, err := c.putContent(ctx, content, object.MaxMutableBytes-rootOverhead)
	if err != nil {
		return err
	}
	return c.putMutable(ctx, name, data)
}

// putContent stores the chunks, and returns a root that has at most limit bytes of its own.
func (c *Client) putContent(ctx context.Context, content io.Reader, limit int) ([]byte, error) {
	for made := (root{Version: contentVersion}); ; made.Depth++ {
		start, err := io.ReadAll(io.LimitReader(content, int64(limit)+1))
		size := int64(len(start))
		if made.Bytes = start; err == nil && len(start) > limit {
			made.Bytes, size, err = c.putChunks(ctx, io.MultiReader(bytes.NewReader(start), content))
		}
		if made.Depth == 0 {
			made.Size = size
		}
		if err != nil || len(start) <= limit {
			return wire.Encode(made), err
		}
		content = bytes.NewReader(made.Bytes)
	}
}

func (c *Client) putChunks(ctx context.Context, content io.Reader) (names []byte, size int64, err error) {
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(parallelChunks)
	var ids []*ID
	for full := true; full && ctx.Err() == nil; {
		chunk := bytes.NewBuffer(make([]byte, 0, chunkSize+bytes.MinRead))
		count, err := chunk.ReadFrom(io.LimitReader(content, chunkSize))
		if err != nil {
			return nil, 0, errors.Join(err, puts.Wait())
		}
		if size, full = size+count, count == chunkSize; count > 0 {
			id := new(ID)
			ids = append(ids, id)
			puts.Go(func() (err error) {
				*id, err = c.putImmutable(ctx, chunk.Bytes())
				return err
			})
		}
	}
	interrupted := ctx.Err()
	if err := puts.Wait(); err != nil {
		return nil, 0, err
	}
	for _, id := range ids {
		names = append(names, id[:]...)
	}
	return names, size, interrupted
}

// Content is one version of an object, whose chunks have yet to be fetched.
type Content struct {
	client *Client
	root   root
}

// Get finds an immutable object.
func (c *Client) Get(ctx context.Context, id ID) (*Content, error) {
	return c.open(c.getImmutable(ctx, id, hedgeDelay))
}

// Read finds the latest version of a mutable object.
func (c *Client) Read(ctx context.Context, writer Writer, name string) (*Content, error) {
	if err := object.CheckName(name); err != nil {
		return nil, err
	}
	return c.open(c.getMutable(ctx, object.IDOf(writer, name)))
}

func (c *Client) open(data []byte, err error) (*Content, error) {
	if err != nil {
		return nil, err
	}
	parsed, err := parseRoot(data)
	if err != nil {
		return nil, err
	}
	return &Content{c, parsed}, nil
}

// Size is in bytes.
func (c *Content) Size() int64 { return c.root.Size }

// Bytes returns the whole content.
func (c *Content) Bytes(ctx context.Context) ([]byte, error) {
	var content bytes.Buffer
	err := c.CopyTo(ctx, &content)
	return content.Bytes(), err
}

// CopyTo writes only bytes that it has verified, and never more than Size.
func (c *Content) CopyTo(ctx context.Context, output io.Writer) error {
	return c.copyLevel(ctx, 0, c.root.Size, output)
}

// copyLevel writes the bytes of one depth, whose size follows from the content's.
func (c *Content) copyLevel(ctx context.Context, depth int, size int64, output io.Writer) error {
	if depth == c.root.Depth {
		if int64(len(c.root.Bytes)) != size {
			return errNotContent
		}
		_, err := output.Write(c.root.Bytes)
		return err
	}
	var names bytes.Buffer
	if err := c.copyLevel(ctx, depth+1, (size/chunkSize+min(size%chunkSize, 1))*int64(len(ID{})), &names); err != nil {
		return err
	}
	gets, ctx := errgroup.WithContext(ctx)
	gets.SetLimit(parallelChunks)
	previous := make(chan struct{})
	close(previous)
	for name := range slices.Chunk(names.Bytes(), len(ID{})) {
		wanted, turn, written := min(size, chunkSize), previous, make(chan struct{})
		size, previous = size-wanted, written
		gets.Go(func() error { return c.copyChunk(ctx, ID(name), wanted, turn, written, output) })
		if interrupted := ctx.Err(); interrupted != nil {
			return cmp.Or(gets.Wait(), interrupted)
		}
	}
	return gets.Wait()
}

func (c *Content) copyChunk(ctx context.Context, id ID, size int64, turn <-chan struct{}, written chan<- struct{}, output io.Writer) error {
	chunk, err := c.client.getImmutable(ctx, id, chunkHedgeDelay)
	if errors.Is(err, ErrNotFound) || err == nil && int64(len(chunk)) != size {
		return fmt.Errorf("chunk %s of the object is missing or of the wrong size", id)
	}
	if err != nil {
		return err
	}
	select {
	case <-turn:
	case <-ctx.Done():
		return ctx.Err()
	}
	if _, err = output.Write(chunk); err == nil {
		close(written)
	}
	return err
}
