package statedir

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// CAName is the one file in the ServiceAccount's folder that is not a link.
const CAName = "ca.crt"

// ServiceAccount is the folder that the controller's containers mount where the ServiceAccount's files belong.
type ServiceAccount struct {
	dir   string
	ownCA []byte

	mu        sync.Mutex
	clusterCA []byte
}

// NewServiceAccount makes the folder, with a link to linkDir for each of links. The links let the controller see
// the token that the kubelet rotates. SetClusterCA completes the folder.
func NewServiceAccount(stateDir string, ownCA []byte, linkDir string, links []string) (*ServiceAccount, error) {
	dir := filepath.Join(stateDir, "serviceaccount")
	// The controller may run as another user, so the umask must not narrow the mode. A folder that is there already
	// is mounted, and has to stay.
	err := os.Mkdir(dir, 0o755)
	if err == nil {
		err = os.Chmod(dir, 0o755)
	}
	if err != nil && !os.IsExist(err) {
		return nil, err
	}
	for _, name := range links {
		path, target := filepath.Join(dir, name), filepath.Join(linkDir, name)
		if current, _ := os.Readlink(path); current == target {
			continue
		}
		_ = os.Remove(path) // Symlink reports it if something is still in the way.
		if err := os.Symlink(target, path); err != nil {
			return nil, err
		}
	}
	return &ServiceAccount{dir: dir, ownCA: ownCA}, nil
}

// SetClusterCA writes ca.crt, unless it is up to date. The proxy's CA is first, for clients that read only one.
func (s *ServiceAccount) SetClusterCA(ca []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if bytes.Equal(ca, s.clusterCA) {
		return nil
	}
	if err := writeAtomically(filepath.Join(s.dir, CAName), slices.Concat(s.ownCA, ca), 0o644); err != nil {
		return err
	}
	s.clusterCA = ca
	return nil
}
