package main

import (
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"

	"github.com/stagger-operator/stagger/scripts/internal/images"
)

const knownImages = "stagger-operator, stagger-proxy, example-controller, gadget-controller, kube-state-metrics, " +
	"sealed-secrets, reloader, traefik, python-client"

// A recipe is one build of a program, and the tags that it goes by.
type recipe struct {
	spec    images.Spec
	version string
	tags    []name.Tag
}

// selectRecipes takes NAME for every build of a program, or NAME:VERSION for one of them.
func selectRecipes(argument string) ([]recipe, error) {
	program, version, one := strings.Cut(argument, ":")
	all, err := recipes(program)
	if err != nil || !one {
		return all, err
	}
	var versions []string
	for _, found := range all {
		if found.version == version {
			return []recipe{found}, nil
		}
		versions = append(versions, found.version)
	}
	return nil, fmt.Errorf("%s has no version %q; there are %s", program, version, strings.Join(versions, ", "))
}

func recipes(program string) ([]recipe, error) {
	switch program {
	case "stagger-operator":
		roots, err := certificateBundle()
		if err != nil {
			return nil, err
		}
		files := map[string]string{"channels": "channels", "etc/ssl/certs/ca-certificates.crt": roots}
		operator, err := newRecipe(images.Spec{
			Program: images.OwnProgram("operator/cmd", program, *version),
			Others:  []images.Program{images.OwnProgram("operator/cmd", "stagger-renderer", *version)},
			Files:   files,
		}, *version, *version)
		return []recipe{operator}, err
	case "stagger-proxy":
		// It talks only to the API server, whose certificate authority the pod brings.
		proxy, err := newRecipe(images.Spec{Program: images.OwnProgram("operator/cmd", program, *version)},
			*version, *version)
		return []recipe{proxy}, err
	case "example-controller":
		// One program serves every version of the package, which tells it its version by a flag.
		versions, err := packageVersions("channels/packages/example")
		if err != nil {
			return nil, err
		}
		example, err := newRecipe(images.Spec{Program: images.OwnProgram("examples", program, *version)},
			*version, versions...)
		return []recipe{example}, err
	case "gadget-controller":
		fixture, err := newRecipe(images.Spec{Program: images.OwnProgram("tests/e2e", program, *version)},
			*version, *version)
		return []recipe{fixture}, err
	case "kube-state-metrics":
		return kubeStateMetrics()
	case "sealed-secrets":
		return sealedSecrets()
	case "reloader":
		const release = "v1.4.22"
		reloader, err := newRecipe(images.Spec{Program: images.Program{
			Name: program, Module: "github.com/stakater/Reloader@" + release, Package: ".",
		}}, release, release)
		return []recipe{reloader}, err
	case "traefik":
		const release = "3.7.1"
		traefik, err := newRecipe(images.Spec{
			Repository:    program,
			CondaPackages: []string{"traefik=" + release},
			Command:       []string{images.CondaPrefix + "/bin/traefik"},
		}, "v"+release, "v"+release)
		return []recipe{traefik}, err
	case "python-client":
		fixture, err := newRecipe(images.Spec{
			Repository:    program,
			CondaPackages: []string{"python-kubernetes=35.0.0", "python=3.12"},
			Files:         map[string]string{"controller.py": "tests/e2e/python-client/controller.py"},
			Command:       []string{images.CondaPrefix + "/bin/python", "/controller.py"},
		}, *version, *version)
		return []recipe{fixture}, err
	default:
		return nil, fmt.Errorf("no image %q; there are %s", program, knownImages)
	}
}

// kubeStateMetrics builds upstream's release for each version of the package in examples/.
func kubeStateMetrics() ([]recipe, error) {
	versions, err := packageVersions("examples/kube-state-metrics/channels/packages/kube-state-metrics")
	if err != nil {
		return nil, err
	}
	var all []recipe
	for _, version := range versions {
		tag := "v" + version
		release, err := newRecipe(images.Spec{Program: images.Program{
			Name:    "kube-state-metrics",
			Module:  "k8s.io/kube-state-metrics/v2@" + tag,
			Package: ".",
			LDFlags: "-X github.com/prometheus/common/version.Version=" + tag,
		}}, tag, tag)
		if err != nil {
			return nil, err
		}
		all = append(all, release)
	}
	return all, nil
}

// sealedSecrets builds the controllers that upstream's charts 2.18.4 and 2.18.5 run.
func sealedSecrets() ([]recipe, error) {
	var all []recipe
	for _, version := range []string{"0.36.1", "0.36.6"} {
		release, err := newRecipe(images.Spec{
			Program: images.Program{
				Name:    "controller",
				Module:  "github.com/bitnami-labs/sealed-secrets@v" + version,
				Package: "./cmd/controller",
				LDFlags: "-X main.VERSION=" + version,
			},
			Repository: "sealed-secrets-controller",
			// The chart starts the program by its bare name.
			Env: []string{"PATH=/"},
		}, version, version)
		if err != nil {
			return nil, err
		}
		all = append(all, release)
	}
	return all, nil
}

func newRecipe(spec images.Spec, version string, tags ...string) (recipe, error) {
	result := recipe{spec: spec, version: version}
	for _, tag := range tags {
		// Strict, so that a registry's name that was left out is not taken to be a public one's.
		reference, err := name.NewTag(*registry+"/"+spec.Name()+":"+tag, name.StrictValidation)
		if err != nil {
			return recipe{}, fmt.Errorf("registry %q and tag %q: %w", *registry, tag, err)
		}
		result.tags = append(result.tags, reference)
	}
	return result, nil
}

func packageVersions(folder string) ([]string, error) {
	entries, err := os.ReadDir(folder)
	var versions []string
	for _, entry := range entries {
		if entry.IsDir() {
			versions = append(versions, entry.Name())
		}
	}
	return versions, err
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
