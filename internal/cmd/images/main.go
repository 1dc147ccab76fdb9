// Command images writes Stagger's container images as NAME.tar, for "ctr images import",
// "docker load" or "kind load image-archive". Run it in the root of the checkout.
//
//	images [flags] stagger-operator example-controller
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

	"github.com/stagger-operator/stagger/internal/images"
)

var (
	outDir   = flag.String("out", "dist", "the folder to write to")
	arch     = flag.String("arch", runtime.GOARCH, "the architecture, as in GOARCH")
	registry = flag.String("registry", "stagger.local", "what comes before each image's name")
	version  = flag.String("version", "dev", "the operator's version and tag")
)

func main() {
	flag.Parse()
	log.SetFlags(0)
	if flag.NArg() == 0 {
		log.Fatal("name the images to build: stagger-operator, example-controller")
	}
	for _, program := range flag.Args() {
		if err := write(context.Background(), program); err != nil {
			log.Fatal(err)
		}
	}
}

func write(ctx context.Context, program string) error {
	spec, tags, err := describe(program)
	if err != nil {
		return err
	}
	image, err := images.Build(ctx, spec, *arch)
	if err != nil {
		return err
	}
	tagged := map[name.Tag]v1.Image{}
	for _, tag := range tags {
		reference, err := name.NewTag(*registry + "/" + program + ":" + tag)
		if err != nil {
			return err
		}
		tagged[reference] = image
	}
	if err := os.MkdirAll(*outDir, 0o750); err != nil {
		return err
	}
	return tarball.MultiWriteToFile(filepath.Join(*outDir, program+".tar"), tagged)
}

func describe(program string) (spec images.Spec, tags []string, err error) {
	spec.Package = "./operator/cmd/" + program
	switch program {
	case "stagger-operator":
		roots, err := certificateBundle()
		spec.Files = map[string]string{"channels": "channels", "etc/ssl/certs/ca-certificates.crt": roots}
		spec.LDFlags = "-X github.com/stagger-operator/stagger/operator/internal/buildinfo.version=" + *version
		return spec, []string{*version}, err
	case "example-controller":
		// One program serves every version of the package, which tells it its version by a flag.
		versions, err := os.ReadDir("channels/packages/example")
		for _, entry := range versions {
			tags = append(tags, entry.Name())
		}
		return spec, tags, err
	default:
		return spec, nil, fmt.Errorf("no image %q; there are stagger-operator and example-controller", program)
	}
}

// certificateBundle finds this machine's trusted roots, which the operator needs for remote sources.
func certificateBundle() (string, error) {
	for _, file := range []string{
		os.Getenv("SSL_CERT_FILE"),
		"/etc/ssl/certs/ca-certificates.crt",
		"/etc/pki/tls/certs/ca-bundle.crt",
		"/etc/ssl/cert.pem",
	} {
		if _, err := os.Stat(file); err == nil {
			return file, nil
		}
	}
	return "", errors.New("found no CA certificates to put into the image; name a bundle in SSL_CERT_FILE")
}
