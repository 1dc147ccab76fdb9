package source

import (
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kubebuilder-declarative-pattern/pkg/patterns/addon/pkg/loaders"

	"github.com/stagger-operator/stagger/pkg/channel"
)

// tree is a source whose folders can be listed. Its methods return ErrNotFound for what is absent.
type tree interface {
	// list returns a folder's entries in the order of their names.
	list(folder string) ([]entry, error)
	// read returns errOverLimit for a file of more than limit bytes.
	read(file string, limit int64) ([]byte, error)
	// stamp changes whenever something under folder may have.
	stamp(folder string) string
	close()
}

type entry struct {
	name     string
	isFolder bool
}

// treeRepository reads the layout of channels and packages from a tree.
type treeRepository struct {
	tree
	query
	base string
}

func newTreeRepository(t tree, base string, q query) repository {
	// Publishing a folder called channels, or a repository that has one, should need no source.path.
	if _, err := t.list("packages"); base == "." && errors.Is(err, ErrNotFound) {
		if _, err := t.list("channels/packages"); err == nil {
			base = "channels"
		}
	}
	return &treeRepository{tree: t, query: q, base: base}
}

func (r *treeRepository) LoadChannel(_ context.Context, name string) (*loaders.Channel, error) {
	data, err := r.read(path.Join(r.base, name), maxChannelBytes)
	if errors.Is(err, errOverLimit) {
		return nil, errChannelTooLarge
	}
	if err != nil {
		return nil, err
	}
	return decodeChannel(data, r.packageName)
}

func (r *treeRepository) LoadManifest(_ context.Context, packageName, version string) (map[string]string, error) {
	folders, err := r.versionFolders(packageName)
	if err != nil {
		return nil, err
	}
	folder, found := folders[version]
	if !found {
		return nil, notFoundf("version %[1]s not found: the source has no folder packages/%[2]s/%[1]s",
			version, packageName)
	}
	var names []string
	if r.patterns == nil {
		if err := r.walk(folder, "", &names); err != nil {
			return nil, err
		}
	}
	for _, pattern := range r.patterns {
		matched, err := r.glob(folder, strings.Split(pattern, "/"))
		if err != nil {
			return nil, err
		}
		names = append(names, matched...)
	}
	if len(names) == 0 {
		return nil, invalidf("no file in packages/%s/%s matches %s; add the manifests, "+
			"correct the class's source.files, or set helm or kustomize in the class",
			packageName, path.Base(folder), describePatterns(r.patterns))
	}
	slices.Sort(names)
	return readPackage(slices.Compact(names), func(name string, limit int64) ([]byte, error) {
		return r.read(path.Join(folder, name), limit)
	})
}

// glob differs from fs.Glob in failing on a folder that it cannot read: a package that lacks some
// of its files would have their objects pruned.
func (r *treeRepository) glob(folder string, segments []string) ([]string, error) {
	entries, err := r.list(folder)
	if err != nil {
		return nil, err
	}
	var names []string
	for _, e := range entries {
		matched, _ := path.Match(segments[0], e.name)
		last := len(segments) == 1
		if !matched || isHidden(e.name) || (last && e.isFolder) {
			continue
		}
		if last {
			names = append(names, e.name)
			continue
		}
		below, err := r.glob(path.Join(folder, e.name), segments[1:])
		if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
		for _, name := range below {
			names = append(names, path.Join(e.name, name))
		}
		if len(names) > maxPackageFiles {
			return nil, errTooManyFiles
		}
	}
	return names, nil
}

// maxFolderDepth ends a walk where links form a circle.
const maxFolderDepth = 20

// walk adds the files at any depth. Charts and bases use hidden files such as .helmignore and .env,
// so only the internals of Git, of a ConfigMap's volume and of an editor are left out.
func (r *treeRepository) walk(top, folder string, names *[]string) error {
	if strings.Count(folder, "/") >= maxFolderDepth {
		return invalidf("%.200s is more than %d folders deep; look for a link to a folder above it",
			folder, maxFolderDepth)
	}
	entries, err := r.list(path.Join(top, folder))
	if err != nil {
		return err
	}
	for _, e := range entries {
		switch name := path.Join(folder, e.name); {
		case e.name == ".git" || strings.HasPrefix(e.name, "..") || strings.HasSuffix(e.name, ".swp"):
		case e.isFolder:
			if err := r.walk(top, name, names); err != nil {
				return err
			}
		case len(*names) == maxPackageFiles:
			return errTooManyFiles
		default:
			*names = append(*names, name)
		}
	}
	return nil
}

// isHidden covers editors' leftovers, and the second copy of each file in a ConfigMap's volume.
func isHidden(name string) bool {
	return strings.HasPrefix(name, ".")
}

// versionFolders maps each canonical version to its folder.
func (r *treeRepository) versionFolders(packageName string) (map[string]string, error) {
	parent := path.Join(r.base, "packages", packageName)
	entries, err := r.list(parent)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return nil, err
	}
	folders := map[string]string{}
	for _, e := range entries {
		// 1.2.3 is listed before v1.2.3, and wins.
		if version, err := channel.Canonical(e.name); err == nil && e.isFolder && folders[version] == "" {
			folders[version] = path.Join(parent, e.name)
		}
	}
	return folders, nil
}

func (r *treeRepository) versions() ([]string, bool, error) {
	folders, err := r.versionFolders(r.packageName)
	return slices.SortedFunc(maps.Keys(folders), channel.Compare), true, err
}

func (r *treeRepository) revision() string {
	return r.stamp(path.Join(r.base, "packages", r.packageName))
}
