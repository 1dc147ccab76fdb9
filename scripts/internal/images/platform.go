package images

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Platform is a GOOS and a GOARCH.
type Platform struct{ OS, Arch string }

func (p Platform) String() string { return p.OS + "/" + p.Arch }

// ParsePlatforms reads a list such as "linux/amd64 darwin/arm64", with spaces or commas.
func ParsePlatforms(list string) ([]Platform, error) {
	var platforms []Platform
	for field := range strings.FieldsSeq(strings.ReplaceAll(list, ",", " ")) {
		system, arch, _ := strings.Cut(field, "/")
		if system != "linux" && system != "darwin" || arch == "" || strings.Contains(arch, "/") {
			return nil, fmt.Errorf("platform %q: want linux/ARCH or darwin/ARCH, such as linux/arm64", field)
		}
		if platform := (Platform{OS: system, Arch: arch}); !slices.Contains(platforms, platform) {
			platforms = append(platforms, platform)
		}
	}
	if len(platforms) == 0 {
		return nil, errors.New("name at least one platform, such as linux/amd64")
	}
	return platforms, nil
}
