package cache

import (
	"hash/maphash"
	"reflect"
	"sync"
)

// Compact makes a freshly decoded value smaller without changing it, and returns it. A decoder gives each
// object its own copy of every string, though thousands have the same, and lists with room to grow.
// Nobody else may be reading the value.
func Compact[T any](value *T) *T {
	compact(reflect.ValueOf(value))
	return value
}

func compact(value reflect.Value) {
	switch value.Kind() { //nolint:exhaustive // No other kind has anything to spare.
	case reflect.String:
		if value.Len() > 0 {
			value.SetString(shared(value.String()))
		}
	case reflect.Pointer:
		if !value.IsNil() {
			compact(value.Elem())
		}
	case reflect.Struct:
		for i := range value.NumField() {
			if field := value.Field(i); field.CanSet() {
				compact(field)
			}
		}
	case reflect.Map:
		if texts, ok := value.Interface().(map[string]string); ok && len(texts) > 0 {
			same := make(map[string]string, len(texts))
			for key, text := range texts {
				same[shared(key)] = shared(text)
			}
			value.Set(reflect.ValueOf(same))
		}
	case reflect.Slice:
		if value.Cap() > value.Len() {
			exact := reflect.MakeSlice(value.Type(), value.Len(), value.Len())
			reflect.Copy(exact, value)
			value.Set(exact)
		}
		if value.Type().Elem().Kind() != reflect.Uint8 {
			for i := range value.Len() {
				compact(value.Index(i))
			}
		}
	}
}

// recentTexts has a place for each hash, which the latest text takes. So the common ones are nearly always
// there. Package unique would keep an entry for every UID and digest too, which costs more than it saves.
var recentTexts = struct {
	sync.Mutex
	seed   maphash.Seed
	places [1 << 13]string
}{seed: maphash.MakeSeed()}

// shared gives an equal string, which others may hold already.
func shared(text string) string {
	const longest = 256
	if len(text) > longest {
		return text
	}
	place := &recentTexts.places[maphash.String(recentTexts.seed, text)%uint64(len(recentTexts.places))]
	recentTexts.Lock()
	defer recentTexts.Unlock()
	if *place != text {
		*place = text
	}
	return *place
}
