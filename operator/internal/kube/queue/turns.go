package queue

import (
	"container/list"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

// Turns lets keys go ahead at a steady rate. Namespaces take turns in the order in which they asked,
// and a key that can wait goes after all that cannot. A turn is used up only when it is given, so a
// key that leaves the line delays nobody.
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
	// round is that of the last turn given, and lastRound has each namespace's last in the line.
	round     int
	lastRound map[string]int
}

// place is an element of the line. A namespace has one place in each round.
type place struct {
	key     types.NamespacedName
	canWait bool
	round   int
}

func placeAt(element *list.Element) place {
	found, _ := element.Value.(place)
	return found
}

func (p place) isBefore(other place) bool {
	if p.canWait != other.canWait {
		return other.canWait
	}
	return p.round < other.round
}

// NewTurns gives so many turns a second, and a second's worth at once.
func NewTurns(perSecond float64, timeSource clock.WithDelayedExecution, onTurn func(types.NamespacedName)) *Turns {
	return &Turns{
		clock:     timeSource,
		onTurn:    onTurn,
		places:    map[types.NamespacedName]*list.Element{},
		lastRound: map[string]int{},
		limiter:   rate.NewLimiter(rate.Limit(perSecond), max(1, int(perSecond))),
	}
}

// Ask reports whether it is the key's turn, and otherwise keeps its place in the line. The key has
// its turn until it leaves. One that could wait moves up when it asks as one that cannot.
func (t *Turns) Ask(key types.NamespacedName, canWait bool) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch element, asked := t.places[key]; {
	case !asked && t.line.Len() == 0 && t.limiter.AllowN(t.clock.Now(), 1):
		t.places[key] = nil
	case !asked:
		t.join(key, canWait)
	case element != nil && placeAt(element).canWait && !canWait:
		t.line.Remove(element)
		t.join(key, false)
	}
	return t.places[key] == nil
}

func (t *Turns) join(key types.NamespacedName, canWait bool) {
	joining := place{key: key, canWait: canWait}
	if !canWait {
		joining.round = max(t.round, t.lastRound[key.Namespace]) + 1
		t.lastRound[key.Namespace] = joining.round
	}
	element := t.line.PushBack(joining)
	for element.Prev() != nil && joining.isBefore(placeAt(element.Prev())) {
		t.line.MoveBefore(element, element.Prev())
	}
	t.places[key] = element
	t.setTimer()
}

// Leave ends a key's turn, or gives up its place in the line.
func (t *Turns) Leave(key types.NamespacedName) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if element := t.places[key]; element != nil {
		t.line.Remove(element)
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
		first := placeAt(t.line.Front())
		t.line.Remove(t.line.Front())
		t.places[first.key], t.round = nil, max(t.round, first.round)
		t.onTurn(first.key)
	}
	if t.line.Len() == 0 {
		clear(t.lastRound)
	}
	t.timer = nil
	t.setTimer()
}
