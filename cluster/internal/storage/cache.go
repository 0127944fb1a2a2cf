package storage

import (
	"sync"

	"mvee/cluster/internal/object"
	"mvee/cluster/internal/wire"
)

const (
	cacheBytes      = 32 << 20
	maxCachedObject = object.MaxMutableBytes + 2*object.MaxNameBytes
	cacheOverhead   = 128
)

// cache spares a read of a small object the trip to the monitored program, which is half of its cost.
type cache struct {
	mutex   sync.RWMutex
	objects map[wire.Digest][]byte
	size    int
}

func (c *cache) get(id wire.Digest) []byte {
	c.mutex.RLock()
	defer c.mutex.RUnlock()
	return c.objects[id]
}

// set takes no bytes to forget an object. It makes room by forgetting others at random.
func (c *cache) set(id wire.Digest, encoded []byte) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	if c.forget(id); len(encoded) == 0 || len(encoded) > maxCachedObject {
		return
	}
	for c.size += cacheOverhead + len(encoded); c.size > cacheBytes; {
		for victim := range c.objects {
			c.forget(victim)
			break
		}
	}
	c.objects[id] = encoded
}

func (c *cache) forget(id wire.Digest) {
	if encoded, held := c.objects[id]; held {
		c.size -= cacheOverhead + len(encoded)
		delete(c.objects, id)
	}
}
