// Package buildinfo tells which build of Stagger is running.
package buildinfo

import (
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// version overrides the module's version in a release build:
//
//	-ldflags "-X github.com/stagger-operator/stagger/operator/internal/buildinfo.version=v1.2.3"
var version string

// Version returns the release, the module's version, or "devel" when the build recorded neither.
func Version() string {
	info, _ := debug.ReadBuildInfo()
	return versionOf(version, info)
}

// String describes the build in one line, for --version and the log.
func String() string {
	info, _ := debug.ReadBuildInfo()
	return describe(version, info)
}

func versionOf(override string, info *debug.BuildInfo) string {
	switch {
	case override != "":
		return override
	case info == nil || info.Main.Version == "" || info.Main.Version == "(devel)":
		return "devel"
	}
	return info.Main.Version
}

func describe(override string, info *debug.BuildInfo) string {
	var details []string
	if info != nil {
		for _, setting := range info.Settings {
			switch {
			case setting.Key == "vcs.revision":
				details = append(details, fmt.Sprintf("commit %.12s", setting.Value))
			case setting.Key == "vcs.modified" && setting.Value == "true":
				details = append(details, "modified")
			}
		}
	}
	details = append(details, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return fmt.Sprintf("%s (%s)", versionOf(override, info), strings.Join(details, ", "))
}
