package cache

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// saying gives the one object of these tests. The Cache turns it down if it says nothing.
func saying(text, uid, version string) *corev1.ConfigMap {
	return &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: "a", UID: types.UID(uid), ResourceVersion: version},
		Data:       map[string]string{"text": text},
	}
}

func textOf(object client.Object) *string {
	configMap, _ := object.(*corev1.ConfigMap)
	if text := configMap.Data["text"]; text != "" {
		return &text
	}
	return nil
}

func TestAListIsTheTruthForAllThatWasNotWrittenAfterIt(t *testing.T) {
	forget := func(c *Cache[string]) { c.Forget("", "a", "x") }
	write := func(c *Cache[string]) { c.Put(saying("written", "x", "30")) }
	// The Cache starts with "paused" at version 20.
	for name, c := range map[string]struct {
		before  func(*Cache[string])
		listed  *corev1.ConfigMap
		version string
		want    []string
		changes int
	}{
		"nothing has changed":       {nil, saying("paused", "x", "20"), "1000", []string{"paused"}, 0},
		"an older version":          {nil, saying("running", "x", "10"), "1000", []string{"running"}, 1},
		"an earlier object":         {nil, saying("running", "w", "5"), "1000", []string{"running"}, 1},
		"a version given out twice": {nil, saying("running", "x", "20"), "1000", []string{"running"}, 1},
		"one that is turned down":   {nil, saying("", "x", "10"), "1000", nil, 1},
		"not yet created":           {nil, nil, "1000", nil, 1},
		"a deletion is undone":      {forget, saying("paused", "x", "20"), "1000", []string{"paused"}, 1},
		"a deletion stands":         {forget, nil, "1000", nil, 0},
		"a write is undone":         {write, saying("running", "x", "10"), "1000", []string{"running"}, 1},
		"a write after the list":    {write, saying("paused", "x", "20"), "25", []string{"written"}, 0},
		"a creation after the list": {write, nil, "25", []string{"written"}, 0},
		"no bumped revision":        {write, saying("running", "x", "10"), "15", []string{"running"}, 1},
	} {
		for _, streamed := range []bool{false, true} {
			changes := 0
			cache := New(Options[string]{
				Reduce: textOf, Groups: func(*string) []string { return []string{"all"} },
				OnChange: func(_, _ *string) { changes++ },
			})
			watch := feed[string]{cache}
			_ = watch.Replace([]any{saying("paused", "x", "20")}, "20")
			if c.before != nil {
				c.before(cache)
			}
			var list []any
			if c.listed != nil {
				list = append(list, c.listed)
				if streamed {
					list[0], _ = watch.Transformer()(c.listed)
				}
			}
			changes = 0
			_ = watch.Replace(list, c.version)
			all, grouped := Values(cache.All()), Values(cache.Group("all"))
			if !slices.Equal(all, c.want) || !slices.Equal(grouped, c.want) || cache.Len() != len(c.want) {
				t.Errorf("%s: has %q and the group %q in %d entries, want %q", name, all, grouped, cache.Len(), c.want)
			}
			if changes != c.changes {
				t.Errorf("%s: reported %d changes, want %d", name, changes, c.changes)
			}
			_ = watch.Update(saying("next", "x", "1001"))
			if got := Values(cache.All()); !slices.Equal(got, []string{"next"}) {
				t.Errorf("%s: has %q after the next event", name, got)
			}
		}
	}
}
