package sources

import (
	"context"
	"errors"
	"maps"

	"github.com/stagger-operator/stagger/internal/textfile"
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/pkg/channel"
)

// isStoredAs reports whether fetched files are the stored package with that digest. A chart or a base that
// was stored by an earlier release has some of its files decoded, and so another digest than the same files today.
func (p *pass) isStoredAs(ctx context.Context, files map[string]string, digest string) (bool, error) {
	if store.Digest(files) == digest {
		return true, nil
	}
	stored, err := p.Templates.Package(ctx, p.class.Name, digest)
	if errors.Is(err, store.ErrGone) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	return sameButForDecoding(stored, files), nil
}

func sameButForDecoding(stored *channel.Package, files map[string]string) bool {
	if stored.Format == channel.Plain {
		return false
	}
	storedFiles := maps.Clone(stored.Files)
	storedFiles[channel.FormatFile] = string(stored.Format)
	return maps.EqualFunc(storedFiles, files, func(kept, fetched string) bool {
		return kept == fetched || kept == textfile.Decode(fetched)
	})
}
