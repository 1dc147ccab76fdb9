package channel

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/stagger-operator/stagger/internal/yamldoc"
)

const maxChannelBytes = 1 << 20

type channelFile struct {
	Manifests []channelEntry `json:"manifests"`
}

type channelEntry struct {
	Name    string `json:"name"`
	Version string `json:"version"`
}

// ParseChannel returns the versions that a channel file lists for a package: canonical, ascending
// and without duplicates. An entry without a name stands for any package. The file may be up to
// 1 MiB.
func ParseChannel(data []byte, packageName string) ([]string, error) {
	if len(data) > maxChannelBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB; remove old entries", maxChannelBytes>>20)
	}
	versions := []string{}
	empty := true
	for document, err := range new(yamldoc.Reader).Documents(bytes.NewReader(data)) {
		if err != nil {
			return nil, err
		}
		empty = false
		listed, err := listedVersions(document, packageName)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", document.Where, err)
		}
		versions = append(versions, listed...)
	}
	if empty {
		// More likely a file caught while it is being written than a wish to withdraw everything.
		return nil, errors.New(`the file is empty; for a channel without versions write "manifests: []"`)
	}
	slices.SortFunc(versions, Compare)
	return slices.Compact(versions), nil
}

func listedVersions(document yamldoc.Document, packageName string) ([]string, error) {
	var file channelFile
	if err := document.Decode(&file); err != nil {
		return nil, err
	}
	var versions []string
	for i, entry := range file.Manifests {
		if entry.Name != "" && entry.Name != packageName {
			if strings.EqualFold(strings.TrimSpace(entry.Name), packageName) {
				return nil, fmt.Errorf("entry %d: write the name as %q, not %q", i+1, packageName, entry.Name)
			}
			continue
		}
		if entry.Version == "" {
			return nil, fmt.Errorf("entry %d has no version; add one, such as version: 1.2.0", i+1)
		}
		version, err := Canonical(entry.Version)
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", i+1, err)
		}
		versions = append(versions, version)
	}
	return versions, nil
}
