package store

import (
	"context"
	"fmt"
	"net"
	"slices"

	"github.com/redis/go-redis/v9"
)

func redisOf(s Store) *redisClient {
	if db, ok := s.(*database); ok {
		if backend, ok := db.backend.(*redisBackend); ok {
			return backend.client
		}
	}
	return nil
}

// Warnings names each way in which the store's Redis may lose data, with the fix.
func Warnings(ctx context.Context, s Store) []string {
	client := redisOf(s)
	if client == nil {
		return nil
	}
	// INFO rather than CONFIG, which hosted services switch off.
	var info map[string]map[string]string
	var snapshots map[string]string
	err := client.do(ctx, func(ctx context.Context, primary *redis.Client) (err error) {
		if info, err = primary.InfoMap(ctx).Result(); err == nil {
			snapshots = primary.ConfigGet(ctx, "save").Val()
		}
		return err
	})
	if err != nil {
		return []string{fmt.Sprintf("cannot tell whether Redis keeps its data: %v", err)}
	}
	var warnings []string
	if policy := info["Memory"]["maxmemory_policy"]; policy != "" && policy != "noeviction" {
		warnings = append(warnings, "Redis may evict elfbot's keys (maxmemory-policy is "+policy+"); set `maxmemory-policy noeviction` in redis.conf")
	}
	if info["Persistence"]["aof_enabled"] == "0" {
		problem := "Redis has no append-only file, so a crash loses every prompt, grant and audit record since its last snapshot"
		if schedule, known := snapshots["save"]; known && schedule == "" {
			problem = "Redis keeps nothing on disk, so a restart loses every prompt, grant and audit record"
		}
		warnings = append(warnings, problem+"; run `CONFIG SET appendonly yes`, and set the same in redis.conf")
	}
	return warnings
}

// Servers lists the configured addresses, and those of every primary, replica
// and sentinel that they name at present. It is empty for the embedded store.
func Servers(ctx context.Context, s Store) ([]string, error) {
	client := redisOf(s)
	if client == nil {
		return nil, nil
	}
	var found []string
	var err error
	switch {
	case client.settings.Cluster:
		var slots []redis.ClusterSlot
		slots, err = client.ClusterSlots(ctx).Result()
		for _, slot := range slots {
			for _, node := range slot.Nodes {
				found = append(found, node.Addr)
			}
		}
	case client.settings.SentinelMaster != "":
		for _, address := range client.options.Addrs {
			if found, err = client.askSentinel(ctx, address); err == nil {
				break
			}
		}
	}
	found = append(found, client.options.Addrs...)
	slices.Sort(found)
	return slices.Compact(found), err
}

func (c *redisClient) askSentinel(ctx context.Context, address string) (found []string, err error) {
	sentinel := redis.NewSentinelClient(&redis.Options{
		Addr: address, Password: c.options.SentinelPassword, TLSConfig: c.options.TLSConfig,
		DialTimeout: c.options.DialTimeout, ReadTimeout: c.options.ReadTimeout, MaxRetries: -1, DialerRetries: 1,
	})
	defer sentinel.Close()
	name := c.settings.SentinelMaster
	primary, err := sentinel.Master(ctx, name).Result()
	if err != nil {
		return nil, fmt.Errorf("ask the sentinel at %s: %w", address, err)
	}
	for _, node := range slices.Concat(sentinel.Replicas(ctx, name).Val(), sentinel.Sentinels(ctx, name).Val(), []map[string]string{primary}) {
		found = append(found, net.JoinHostPort(node["ip"], node["port"]))
	}
	return found, nil
}
