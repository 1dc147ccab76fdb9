// Command images builds container images. It pushes them, or writes them as NAME_VERSION_ARCH.tar for
// "ctr images import", "docker load" or "kind load image-archive". Run it in the root of the checkout.
//
//	images [flags] NAME[:VERSION]...
//
// Without arguments it lists the names. A VERSION selects one build of a program that has several.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/tarball"

	"github.com/stagger-operator/stagger/scripts/internal/images"
)

// placeholderRegistry is the one that the manifests name. It does not exist.
const placeholderRegistry = "stagger.local"

var (
	outDir       = flag.String("out", "dist", "the folder to write to")
	push         = flag.Bool("push", false, "push to the registry, and write no file")
	platformList = flag.String("platforms", "linux/"+runtime.GOARCH, "the platforms to build for")
	registry     = flag.String("registry", placeholderRegistry, "what comes before each image's name")
	version      = flag.String("version", "dev", "the operator's version and tag")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if flag.NArg() == 0 {
		return errors.New("name the images to build: " + knownImages)
	}
	if *push && *registry == placeholderRegistry {
		return errors.New("name your registry, as in: make push REGISTRY=registry.example.com/platform")
	}
	platforms, err := images.ParsePlatforms(*platformList)
	if err != nil {
		return err
	}
	// A mistake shows before the first build, which may take minutes.
	for _, platform := range platforms {
		if platform.OS != "linux" {
			return fmt.Errorf("platform %s: images are for Linux only", platform)
		}
	}
	var all []recipe
	for _, program := range flag.Args() {
		found, err := selectRecipes(program)
		if err != nil {
			return err
		}
		all = append(all, found...)
	}
	for _, recipe := range all {
		if err := deliver(ctx, recipe, platforms); err != nil {
			return err
		}
	}
	return nil
}

func deliver(ctx context.Context, recipe recipe, platforms []images.Platform) error {
	var built []v1.Image
	for _, platform := range platforms {
		image, err := images.Build(ctx, recipe.spec, platform.Arch)
		if err != nil {
			return err
		}
		if *push {
			built = append(built, image)
		} else if err := write(recipe, platform, image); err != nil {
			return err
		}
	}
	if !*push {
		return nil
	}
	for _, tag := range recipe.tags {
		digest, err := images.Push(ctx, tag, built)
		if err != nil {
			return err
		}
		fmt.Printf("%s@%s\n", tag, digest)
	}
	return nil
}

func write(recipe recipe, platform images.Platform, image v1.Image) error {
	tagged := map[name.Tag]v1.Image{}
	for _, tag := range recipe.tags {
		tagged[tag] = image
	}
	if err := os.MkdirAll(*outDir, 0o750); err != nil {
		return err
	}
	file := fmt.Sprintf("%s_%s_%s.tar", recipe.spec.Name(), recipe.version, platform.Arch)
	return tarball.MultiWriteToFile(filepath.Join(*outDir, file), tagged)
}
