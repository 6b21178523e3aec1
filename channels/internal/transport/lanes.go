// Package transport holds what the Telegram and Discord adapters share:
// ordered delivery of events, retries, flood waits and checks of input.
package transport

import (
	"sync"

	"elfbot/channels"
)

// maxBacklog bounds the memory that one flooded chat can take.
const maxBacklog = 10_000

// Lanes runs jobs in order within a chat, and chats side by side. The zero
// value is ready to use.
type Lanes struct {
	mu      sync.Mutex
	waiting map[channels.Chat][]func()
	running sync.WaitGroup
}

// Add queues a job without blocking. It reports false if the lane is full.
func (l *Lanes) Add(chat channels.Chat, job func()) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	jobs, busy := l.waiting[chat]
	if len(jobs) >= maxBacklog {
		return false
	}
	if l.waiting == nil {
		l.waiting = map[channels.Chat][]func(){}
	}
	l.waiting[chat] = append(jobs, job)
	if !busy {
		l.running.Go(func() {
			for next := l.take(chat); next != nil; next = l.take(chat) {
				next()
			}
		})
	}
	return true
}

func (l *Lanes) take(chat channels.Chat) func() {
	l.mu.Lock()
	defer l.mu.Unlock()
	jobs := l.waiting[chat]
	if len(jobs) == 0 {
		delete(l.waiting, chat)
		return nil
	}
	l.waiting[chat] = jobs[1:]
	return jobs[0]
}

// Go runs a job outside any lane.
func (l *Lanes) Go(job func()) { l.running.Go(job) }

// Wait returns when every job has ended.
func (l *Lanes) Wait() { l.running.Wait() }
