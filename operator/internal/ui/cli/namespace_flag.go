package cli

import (
	"errors"
	"slices"
	"strings"
)

// namespaceFlag is kubectl's -n, which here takes several namespaces, separated by commas or with a flag for each.
type namespaceFlag struct {
	names []string
	// first is where the kubeconfig's loader looks for the flag.
	first *string
}

func (f *namespaceFlag) Type() string   { return "strings" }
func (f *namespaceFlag) String() string { return strings.Join(f.names, ",") }

func (f *namespaceFlag) Set(text string) error {
	for name := range strings.SplitSeq(text, ",") {
		// An empty name may be a shell variable that is not set, and would stand for every namespace.
		name = strings.TrimSpace(name)
		if name == "" {
			return errors.New("--namespace is empty, or has an empty name in its list")
		}
		if !slices.Contains(f.names, name) {
			f.names = append(f.names, name)
		}
	}
	*f.first = f.names[0]
	return nil
}
