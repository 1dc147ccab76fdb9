package images

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// Program describes a static Go program.
type Program struct {
	// Name is that of its file.
	Name string
	// Module is path@version of somebody else's module; empty means the working directory's.
	Module string
	// Package is the main package, relative to the module's root.
	Package string
	// LDFlags are added to the linker's flags.
	LDFlags string
}

// OwnProgram is the main package in folder/name, stamped with the version that --version prints.
func OwnProgram(folder, name, version string) Program {
	return Program{
		Name:    name,
		Package: "./" + folder + "/" + name,
		LDFlags: "-X github.com/stagger-operator/stagger/operator/internal/buildinfo.version=" + version,
	}
}

// Compile returns the program's bytes.
func (p Program) Compile(ctx context.Context, platform Platform) ([]byte, error) {
	dir, err := os.MkdirTemp("", "stagger-build-")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	file := filepath.Join(dir, "program")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-ldflags", "-s -w "+p.LDFlags, "-o", file, p.Package)
	if p.Module != "" {
		// Built in its own folder, it gets the dependencies that its authors chose and adds none to ours.
		cmd.Dir, err = download(ctx, dir, p.Module)
		if err != nil {
			return nil, fmt.Errorf("downloading %s: %w", p.Module, err)
		}
	}
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0", "GOWORK=off", "GOOS="+platform.OS, "GOARCH="+platform.Arch)
	if out, err := cmd.CombinedOutput(); err != nil {
		return nil, fmt.Errorf("building %s for %s: %w\n%s", p.Name, platform, err, out)
	}
	return os.ReadFile(file)
}

// download returns the module's folder in Go's cache. workDir must be outside of any module.
func download(ctx context.Context, workDir, module string) (string, error) {
	cmd := exec.CommandContext(ctx, "go", "mod", "download", "-json", module)
	cmd.Dir, cmd.Stderr = workDir, os.Stderr
	out, err := cmd.Output()
	var result struct{ Dir, Error string }
	err = errors.Join(err, json.Unmarshal(out, &result))
	if result.Error != "" {
		return "", errors.New(result.Error)
	}
	return result.Dir, err
}
