package queue

import (
	"container/list"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// Turns lets keys go ahead at a steady rate, in the order in which they asked. A turn is used up
// only when it is given, so a key that leaves the line delays nobody.
type Turns struct {
	clock clock.WithDelayedExecution
	// onTurn is called for each key that was told to wait, when its turn comes. It must not block.
	onTurn func(types.NamespacedName)

	mu      sync.Mutex
	limiter *rate.Limiter
	line    list.List
	// places has each key's element of line, or nil once it has its turn.
	places map[types.NamespacedName]*list.Element
	timer  clock.Timer
}

// NewTurns gives so many turns a second, and a second's worth at once.
func NewTurns(perSecond float64, timeSource clock.WithDelayedExecution, onTurn func(types.NamespacedName)) *Turns {
	return &Turns{
		clock: timeSource, onTurn: onTurn, places: map[types.NamespacedName]*list.Element{},
		limiter: rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond))),
	}
}

// Ask reports whether it is the key's turn, and otherwise keeps its place in the line. The key has
// its turn until it leaves.
func (t *Turns) Ask(key types.NamespacedName) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if _, asked := t.places[key]; !asked {
		if t.line.Len() == 0 && t.limiter.AllowN(t.clock.Now(), 1) {
			t.places[key] = nil
		} else {
			t.places[key] = t.line.PushBack(key)
			t.setTimer()
		}
	}
	return t.places[key] == nil
}

// Leave ends a key's turn, or gives up its place in the line.
func (t *Turns) Leave(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if place := t.places[key]; place != nil {
		t.line.Remove(place)
	}
	delete(t.places, key)
}

func (t *Turns) setTimer() {
	if t.timer != nil || t.line.Len() == 0 {
		return
	}
	missing := 1 - t.limiter.TokensAt(t.clock.Now())
	delay := time.Duration(missing / float64(t.limiter.Limit()) * float64(time.Second))
	// A clock may call back while it holds a lock of its own, and giveTurns reads it.
	t.timer = t.clock.AfterFunc(max(delay, time.Millisecond), func() { go t.giveTurns() })
}

func (t *Turns) giveTurns() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for t.line.Len() > 0 && t.limiter.AllowN(t.clock.Now(), 1) {
		key, _ := t.line.Remove(t.line.Front()).(types.NamespacedName)
		t.places[key] = nil
		t.onTurn(key)
	}
	t.timer = nil
	t.setTimer()
}
