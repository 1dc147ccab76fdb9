package merge

import (
	"encoding/base64"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// continueToken says where the next page of a merged list begins. It holds all that is needed, so it survives a
// restart. It is not signed, because the API server authorizes each page.
type continueToken struct {
	Resource string `json:"resource"`
	Part     string `json:"part"`
	// Version is that of the whole list. It is empty for an API without versions.
	Version string `json:"version,omitempty"`
	// Upstream is the API server's token within the part, or empty at the part's start.
	Upstream string `json:"upstream,omitempty"`
}

// cursor is a place in a merged list.
type cursor struct {
	part              int
	version, upstream string
}

func (r *Request) encodeCursor(c cursor) string {
	data, _ := json.Marshal(continueToken{ // Strings always encode.
		Resource: r.resource.GroupResource().String(), Part: r.Parts[c.part].String(),
		Version: c.version, Upstream: c.upstream,
	})
	return base64.RawURLEncoding.EncodeToString(data)
}

func (r *Request) decodeCursor(text string) (cursor, error) {
	invalid := apierrors.NewBadRequest("continue key is not valid: stagger-proxy did not issue it for this list")
	var token continueToken
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || json.Unmarshal(data, &token) != nil || token.Resource != r.resource.GroupResource().String() {
		return cursor{}, invalid
	}
	part := slices.IndexFunc(r.Parts, func(part Part) bool { return part.String() == token.Part })
	if part < 0 || part == 0 && token.Upstream == "" {
		return cursor{}, invalid
	}
	return cursor{part: part, version: token.Version, upstream: token.Upstream}, nil
}
