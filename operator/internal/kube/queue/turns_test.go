package queue

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
)

func TestAKeyThatLeavesTheLineDelaysNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, woken := time.Now(), make(chan types.NamespacedName, 1000)
		turns := NewTurns(20, clock.RealClock{}, func(key types.NamespacedName) { woken <- key })
		askAll := func() (admitted int) {
			for i := range 1000 {
				if turns.Ask(NameKey(fmt.Sprint(i)), false) {
					admitted++
				}
			}
			return admitted
		}
		if admitted := askAll(); admitted != 20 {
			t.Errorf("%d go at once, want a second's worth", admitted)
		}
		for i := range 1000 {
			turns.Leave(NameKey(fmt.Sprint(i)))
		}
		askAll()
		for i := range 1000 {
			key, due := <-woken, time.Duration(i+1)*50*time.Millisecond
			late := time.Since(began) - due
			if key.Name != fmt.Sprint(i) || late.Abs() > 5*time.Millisecond || !turns.Ask(key, false) {
				t.Fatalf("turn %d went to %s, %s late", i, key.Name, late)
			}
		}
	})
}

func TestNamespacesTakeTurnsAndPeriodicStartsGoLast(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		woken := make(chan types.NamespacedName, 10)
		turns := NewTurns(1, clock.RealClock{}, func(key types.NamespacedName) { woken <- key })
		for _, ask := range strings.Fields("first/1 periodic/1? promoted/1? a/1 a/2 a/3 b/1 promoted/1 b/2") {
			namespace, name, _ := strings.Cut(strings.TrimSuffix(ask, "?"), "/")
			turns.Ask(types.NamespacedName{Namespace: namespace, Name: name}, strings.HasSuffix(ask, "?"))
		}
		for _, want := range strings.Fields("a/1 b/1 promoted/1 a/2 b/2 a/3 periodic/1") {
			if got := <-woken; got.String() != want {
				t.Fatalf("the turn went to %s, want %s", got, want)
			}
		}
	})
}
