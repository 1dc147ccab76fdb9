// Command dist writes the plugin's archives and its krew manifest into a folder, and then the
// checksums of all that the folder holds. Run it in the root of the checkout.
package main

import (
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"golang.org/x/mod/semver"

	"github.com/stagger-operator/stagger/scripts/internal/images"
)

var (
	outDir       = flag.String("out", "dist", "the folder to write to")
	platformList = flag.String("platforms", runtime.GOOS+"/"+runtime.GOARCH, "the platforms to build for")
	version      = flag.String("version", "", "the release, such as v1.2.3")
	downloadURL  = flag.String("url", "", "the folder that the archives will be served from")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if semver.Canonical(*version) != *version || *version == "" {
		return fmt.Errorf("version %q: krew needs one such as v1.2.3 or v1.2.3-rc.1", *version)
	}
	platforms, err := images.ParsePlatforms(*platformList)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(*outDir, 0o750); err != nil {
		return err
	}
	var downloads []download
	for _, platform := range platforms {
		archive, err := pluginArchive(ctx, *version, platform)
		if err != nil {
			return err
		}
		file := fmt.Sprintf("%s_%s_%s_%s.tar.gz", plugin, *version, platform.OS, platform.Arch)
		if err := write(file, archive); err != nil {
			return err
		}
		downloads = append(downloads, download{
			platform, strings.TrimSuffix(*downloadURL, "/") + "/" + file, checksum(archive),
		})
	}
	manifest, err := krewManifest(*version, downloads)
	if err != nil {
		return err
	}
	// krew wants the file named after the plugin.
	if err := write("stagger.yaml", manifest); err != nil {
		return err
	}
	return writeChecksums()
}

// writeChecksums writes what "sha256sum --check" reads.
func writeChecksums() error {
	const file = "checksums.txt"
	entries, err := os.ReadDir(*outDir)
	if err != nil {
		return err
	}
	var sums []byte
	for _, entry := range entries {
		if entry.IsDir() || entry.Name() == file {
			continue
		}
		content, err := os.ReadFile(filepath.Join(*outDir, entry.Name()))
		if err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%s  %s\n", checksum(content), entry.Name())
	}
	return write(file, sums)
}

func checksum(content []byte) string { return fmt.Sprintf("%x", sha256.Sum256(content)) }

func write(file string, content []byte) error {
	return os.WriteFile(filepath.Join(*outDir, file), content, 0o644)
}
