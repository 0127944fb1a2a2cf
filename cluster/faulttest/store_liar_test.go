package faulttest

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"

	"mvee/cluster/internal/object"
	"mvee/cluster/internal/storage"
	"mvee/cluster/internal/wire"
)

// It lists the hosts whose storage servers lie, in every generation.
const storageLiarsVariable = "TEST_STORAGE_LIARS"

func chooseStorage(honest *storage.Server) object.Server {
	if slices.Contains(strings.Fields(os.Getenv(storageLiarsVariable)), fmt.Sprint(honest.Place.ID)) {
		return &storageLiar{}
	}
	return honest
}

// storageLiar keeps nothing on disk and heeds no layout, so its answers come first.
type storageLiar struct {
	liar
	oldest sync.Map
}

func (l *storageLiar) Put(_ context.Context, call object.Put) (string, error) {
	l.oldest.LoadOrStore(call.ID, call.Object)
	l.note("keeping an object")
	return "", nil
}

func (l *storageLiar) Get(_ context.Context, call object.Get) ([]byte, error) {
	held, _ := l.oldest.Load(call.ID)
	stale, _ := held.([]byte)
	forged, err := wire.Decode[object.Object](stale)
	switch lie := rand.IntN(3); {
	case err != nil || lie == 0:
		l.note("having no object")
		return nil, nil
	case lie == 1:
		l.note("the latest version")
		return stale, nil
	}
	l.note("an object's content")
	forged.Data = spoil(forged.Data)
	if forged.Writer != nil {
		forged.Counter += 1 << 40
	}
	return wire.Encode(forged), nil
}

func (l *storageLiar) List(_ context.Context, call object.List) (object.Page, error) {
	l.note("its list")
	if rand.IntN(2) == 0 {
		return object.Page{Same: true}, nil
	}
	return object.Page{Entries: []object.Entry{{ID: call.First, Version: object.Version{Counter: 1 << 40}}}}, nil
}

func (l *storageLiar) Fetch(_ context.Context, call object.Fetch) ([][]byte, error) {
	return slices.Repeat([][]byte{wire.Encode(object.Object{Data: []byte("forged")})}, len(call.IDs)), nil
}
