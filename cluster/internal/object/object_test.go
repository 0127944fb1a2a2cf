package object

import (
	"fmt"
	"strings"
	"testing"

	"mvee/cluster/internal/wire"
)

var cluster, writer = wire.Digest{1}, wire.Secret{}.LinkKey()

func TestEveryPartOfAnObjectIsProved(t *testing.T) {
	id := IDOf(wire.KeyOf(writer), "name")
	for _, test := range []struct {
		reason string
		change func(*Object)
	}{
		{"<nil>", func(*Object) {}},
		{"did not sign", func(o *Object) { o.Counter++ }},
		{"did not sign", func(o *Object) { o.Data = nil }},
		{"did not sign", func(o *Object) { *o = *Sign(wire.Digest{2}, writer, o.Name, o.Counter, o.Data) }},
		{"not its name", func(o *Object) { o.Name = "other" }},
		{"not its name", func(o *Object) { *o = Object{Data: append(o.Writer[:], o.Name...)} }},
		{"malformed", func(o *Object) { o.Writer = nil }},
		{"too large", func(o *Object) { *o = *Sign(cluster, writer, o.Name, 1, make([]byte, MaxMutableBytes+1)) }},
	} {
		made := Sign(cluster, writer, "name", 7, []byte("data"))
		test.change(made)
		if _, _, err := Parse(cluster, id, wire.Encode(made)); !strings.Contains(fmt.Sprint(err), test.reason) {
			t.Errorf("expected %q, got %v", test.reason, err)
		}
	}
}

func FuzzObject(f *testing.F) {
	genuine := Sign(cluster, writer, "name", 7, []byte("data"))
	f.Add(wire.Encode(genuine))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, entry, err := Parse(cluster, genuine.Entry().ID, data); err == nil && entry != genuine.Entry() {
			t.Errorf("accepted %+v", entry)
		}
	})
}
