package clustertools

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"
)

// emptyMachine has a cache with only etcd in it, and two empty folders on PATH.
func emptyMachine(t *testing.T) (c cache, first, second string) {
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv(VersionVariable, "v1.99.1")
	first, second = t.TempDir(), t.TempDir()
	t.Setenv("PATH", first+string(os.PathListSeparator)+second)
	c, err := openCache()
	if err != nil {
		t.Fatal(err)
	}
	script(t, filepath.Join(c.dir, "bin"), "etcd", "")
	return c, first, second
}

func script(t *testing.T, dir, name, body string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
		t.Fatal(err)
	}
}

func TestKubectlComesFromBesideTheServer(t *testing.T) {
	_, first, second := emptyMachine(t)
	script(t, first, "kubectl", "")
	script(t, second, "kubectl", "")
	script(t, second, "kube-apiserver", "echo Kubernetes v1.99.1")
	paths, err := Find(t.Context(), "kube-apiserver")
	if err != nil || filepath.Dir(paths["kubectl"]) != second || filepath.Dir(paths["kube-apiserver"]) != second {
		t.Errorf("got %v and error %v, want both from %s", paths, err, second)
	}
}

func TestAnotherVersionOnPathIsPassedOverAndEachFailureNamed(t *testing.T) {
	_, first, _ := emptyMachine(t)
	script(t, first, "kubectl", "")
	script(t, first, "kube-apiserver", "echo Kubernetes v1.99.10")
	_, err := Find(t.Context(), "kube-apiserver")
	for _, want := range []string{"1.99.1", "conda-forge", "Go modules"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v, want it to name %s", err, want)
		}
	}
}

func TestCallersAtOnceInstallOnce(t *testing.T) {
	c, first, _ := emptyMachine(t)
	calls := filepath.Join(first, "calls")
	script(t, first, "micromamba", `echo call >>"`+calls+`"
		while [ "$1" != --prefix ]; do shift; done
		/bin/mkdir -p "$2/bin" && : >"$2/bin/kubectl" && : >"$2/bin/kube-apiserver"`)
	var callers errgroup.Group
	for range 4 {
		callers.Go(func() error {
			_, err := Find(t.Context(), "kube-apiserver")
			return err
		})
	}
	if err := callers.Wait(); err != nil {
		t.Fatal(err)
	}
	log, err := os.ReadFile(calls)
	missing := c.missing([]string{"kubectl", "kube-apiserver"})
	if err != nil || string(log) != "call\n" || len(missing) > 0 {
		t.Errorf("calls %q (error %v) and missing programs %v, want one call and none missing", log, err, missing)
	}
}

func TestVersionMustBeExact(t *testing.T) {
	t.Setenv(VersionVariable, "1.34")
	if _, err := Find(t.Context()); err == nil || !strings.Contains(err.Error(), VersionVariable) {
		t.Errorf("error %v, want one that names the variable", err)
	}
}
