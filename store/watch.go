package store

import "sync"

// watchers wakes this process's watchers. The zero value is ready.
type watchers struct {
	lock   sync.Mutex
	topics map[string]map[chan struct{}]struct{}
}

func (w *watchers) Watch(topic string) (<-chan struct{}, func()) {
	wake := make(chan struct{}, 1)
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.topics == nil {
		w.topics = map[string]map[chan struct{}]struct{}{}
	}
	if w.topics[topic] == nil {
		w.topics[topic] = map[chan struct{}]struct{}{}
	}
	w.topics[topic][wake] = struct{}{}
	return wake, func() {
		w.lock.Lock()
		defer w.lock.Unlock()
		delete(w.topics[topic], wake)
		if len(w.topics[topic]) == 0 {
			delete(w.topics, topic)
		}
	}
}

func (w *watchers) wake(topics ...string) {
	w.lock.Lock()
	defer w.lock.Unlock()
	for _, topic := range topics {
		for wake := range w.topics[topic] {
			nudge(wake)
		}
	}
}

// wakeAll is for when signals may have been missed.
func (w *watchers) wakeAll() {
	w.lock.Lock()
	defer w.lock.Unlock()
	for _, channels := range w.topics {
		for wake := range channels {
			nudge(wake)
		}
	}
}

func nudge(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
