// Package budget bounds what placeholders and patches add to a package. The package's own size is
// bounded when it is read, but a short text may use a long value many times.
package budget

import (
	"errors"
	"fmt"
)

// These limits are stated in docs/reference.md.
const (
	// maxObjectBytes is the largest request that an API server takes.
	maxObjectBytes  = 3 << 20
	maxPackageBytes = 16 << 20
)

var (
	errObject = fmt.Errorf("placeholders and patches add more than %d MiB to it, which no API server takes; "+
		"use shorter values, or use them less often", maxObjectBytes>>20)
	errPackage = fmt.Errorf(
		"placeholders and patches add more than %d MiB to the package; use shorter values, or use them less often",
		maxPackageBytes>>20)
)

// Exceeded reports whether an error is that of either limit.
func Exceeded(err error) bool { return errors.Is(err, errObject) || errors.Is(err, errPackage) }

// Budget counts for one rendering. The zero value is ready to use.
type Budget struct{ object, total int }

// NextObject starts the count for another object.
func (b *Budget) NextObject() { b.object = 0 }

// AddToObject counts bytes that go into the present object.
func (b *Budget) AddToObject(bytes int) error {
	err := b.AddToPackage(bytes)
	b.object += max(0, bytes)
	if err == nil && b.object > maxObjectBytes {
		return errObject
	}
	return err
}

// AddToPackage counts bytes that belong to no one object, such as those of a value.
func (b *Budget) AddToPackage(bytes int) error {
	b.total += max(0, bytes)
	if b.total > maxPackageBytes {
		return errPackage
	}
	return nil
}

// Spent reports whether the package is past its limit.
func (b *Budget) Spent() bool { return b.total > maxPackageBytes }

// Size is at most the length of a value as JSON, and is quicker to find.
func Size(value any) int {
	size := 1
	switch value := value.(type) {
	case string:
		size += len(value) + 1
	case []any:
		for _, item := range value {
			size += Size(item) + 1
		}
	case map[string]any:
		for key, item := range value {
			size += len(key) + Size(item) + 4
		}
	}
	return size
}
