package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

// signalPoll bounds how late a wake-up comes when pub/sub has lost it.
const signalPoll = 3 * time.Second

// channel carries the signals. With a process's name added, it calls that
// process to its turn. Channels are common to all databases, hence the number.
func (b *redisBackend) channel() string {
	return b.client.key(fmt.Sprint("signals:", b.client.options.DB, ":"))
}

// lastSignal returns the mark of the latest commit that signalled.
func (b *redisBackend) lastSignal(ctx context.Context) (mark string, err error) {
	err = b.client.do(ctx, func(ctx context.Context, primary *redis.Client) (err error) {
		if mark, err = primary.Get(ctx, b.client.key("signalled")).Result(); errors.Is(err, redis.Nil) {
			return nil
		}
		return err
	})
	return mark, err
}

// listen passes on the signals of all processes until the store is closed.
// Pub/sub may lose messages, so each names the one before it and Redis keeps
// the mark of the last: any break in that chain wakes every watcher.
func (b *redisBackend) listen(ctx context.Context, local *watchers) error {
	seen, err := b.lastSignal(ctx)
	if err != nil {
		return err
	}
	subscription := b.client.Subscribe(ctx, b.channel(), b.channel()+b.name)
	events := subscription.ChannelWithSubscriptions(redis.WithChannelHealthCheckInterval(signalPoll))
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	b.stopListening = func() {
		cancel()
		_ = subscription.Close()
	}
	catchUp := func() {
		if mark, err := b.lastSignal(ctx); err == nil && mark != seen {
			seen = mark
			local.wakeAll()
		}
	}
	b.listening.Go(func() {
		quiet := time.NewTimer(signalPoll)
		defer quiet.Stop()
		for {
			select {
			case <-quiet.C:
				catchUp()
			case event, open := <-events:
				message, isMessage := event.(*redis.Message)
				switch {
				case !open:
					return
				case !isMessage: // subscribed, perhaps after a break
					catchUp()
				case message.Channel != b.channel():
					nudge(b.myTurn)
					continue
				default:
					seen = deliver(message.Payload, seen, local)
				}
			}
			quiet.Reset(signalPoll)
		}
	})
	return nil
}

// deliver wakes the watchers that a message names, and returns its mark.
func deliver(payload, seen string, local *watchers) string {
	before, rest, _ := strings.Cut(payload, " ")
	mark, encoded, _ := strings.Cut(rest, " ")
	var topics [][]byte
	if before != seen || json.Unmarshal([]byte(encoded), &topics) != nil {
		local.wakeAll()
	}
	for _, topic := range topics {
		local.wake(string(topic))
	}
	return mark
}
