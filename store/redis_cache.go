package store

import (
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

const (
	cacheEntries = 8192
	cacheBytes   = 4 << 20
)

// cache holds the values last seen in Redis. It is only a hint: whatever is
// read from it is checked before it counts.
type cache struct {
	mu      sync.Mutex
	entries *simplelru.LRU[string, stored]
	bytes   int
}

func newCache() *cache {
	c := &cache{}
	c.entries, _ = simplelru.NewLRU(cacheEntries, func(field string, value stored) { // fails only for a size below 1
		c.bytes -= len(field) + len(value)
	})
	return c
}

func (c *cache) get(field string) stored {
	c.mu.Lock()
	defer c.mu.Unlock()
	value, _ := c.entries.Get(field)
	return value
}

func (c *cache) put(cells ...cell) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, cell := range cells {
		c.entries.Remove(cell.field)
		if cell.stored != nil && len(cell.stored) <= cacheBytes/8 {
			c.entries.Add(cell.field, cell.stored)
			c.bytes += len(cell.field) + len(cell.stored)
		}
	}
	for c.bytes > cacheBytes {
		c.entries.RemoveOldest()
	}
}
