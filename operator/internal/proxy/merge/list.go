package merge

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/proxy/positions"
)

// List answers with one page of the parts, one after the other, all at the version at which the first was read.
// If it returns an error other than ErrAborted, it has sent nothing.
func (m *Merger) List(ctx context.Context, w http.ResponseWriter, r *Request) error {
	l := &list{Merger: m, request: r}
	if r.options.Continue != "" {
		if version := r.options.ResourceVersion; version != "" && version != "0" {
			return apierrors.NewBadRequest("specifying resource version is not allowed when using continue")
		}
		var err error
		l.at, err = r.decodeCursor(r.options.Continue)
		if err != nil {
			return err
		}
	}
	l.out = &heldResponse{w: w, beforeRelease: func() error { return l.tryLaterParts(ctx) }}
	l.body = newListWriter(l.out)
	err := l.serve(ctx)
	if err != nil && l.out.released {
		return fmt.Errorf("%w: %w", ErrAborted, err)
	}
	return err
}

type list struct {
	*Merger
	request *Request
	at      cursor
	out     *heldResponse
	body    *listWriter
}

func (l *list) serve(ctx context.Context) error {
	r := l.request
	key := r.key()
	newestBefore := l.Positions.Newest(key)
	for l.at.part < len(r.Parts) {
		metadata, err := l.copyPart(ctx)
		if err != nil {
			return err
		}
		l.at.version, l.at.upstream = cmp.Or(l.at.version, metadata.ResourceVersion), metadata.Continue
		if metadata.Continue != "" {
			break
		}
		l.at.part++
		if r.options.Limit > 0 && l.body.items >= r.options.Limit {
			break
		}
	}

	if r.options.Continue == "" {
		if err := l.recordVersion(key, newestBefore); err != nil {
			return err
		}
	}
	// remainingItemCount is left out, because the size of the later parts is not known.
	metadata := metav1.ListMeta{ResourceVersion: l.at.version}
	if l.at.part < len(r.Parts) {
		metadata.Continue = r.encodeCursor(l.at)
	}
	l.out.beforeRelease = nil
	if err := l.body.finish(metadata); err != nil {
		return err
	}
	return l.out.release()
}

// recordVersion lets a watch go on from the list.
func (l *list) recordVersion(key positions.Key, newestBefore uint64) error {
	version := parseVersion(l.at.version)
	if l.request.options.ResourceVersionMatch != metav1.ResourceVersionMatchExact {
		if err := l.Positions.ForgetIfRestored(key, version, newestBefore); err != nil {
			return err
		}
	}
	return l.Positions.Record(key, version,
		slices.Repeat([]positions.Range{{Low: version, High: version}}, len(l.request.Parts)))
}

func (l *list) copyPart(ctx context.Context) (metav1.ListMeta, error) {
	options := l.request.options
	// Unless the client insists on a version, the first part is read consistently. The last version that a client
	// got from a merged watch need not be the highest, so a list that is only not older might undo what it has seen.
	replace := map[string]string{"resourceVersion": "", "resourceVersionMatch": "", "continue": l.at.upstream}
	switch match := options.ResourceVersionMatch; {
	case l.at.upstream != "":
	case l.at.version != "":
		replace["resourceVersion"] = l.at.version
		replace["resourceVersionMatch"] = string(metav1.ResourceVersionMatchExact)
	case match != "" && match != metav1.ResourceVersionMatchNotOlderThan:
		replace["resourceVersion"], replace["resourceVersionMatch"] = options.ResourceVersion, string(match)
	}
	if options.Limit > 0 {
		replace["limit"] = strconv.FormatInt(options.Limit-l.body.items, 10)
	}
	response, err := l.open(ctx, l.request, l.request.Parts[l.at.part], replace)
	if err != nil {
		return metav1.ListMeta{}, err
	}
	defer response.Body.Close()
	if l.out.header == nil {
		l.out.header = response.Header
	}
	return l.body.copyPart(response.Body)
}

// tryLaterParts finds a refusal while it can still become the status of the answer.
func (l *list) tryLaterParts(ctx context.Context) error {
	for _, part := range l.request.Parts[l.at.part+1:] {
		response, err := l.open(ctx, l.request, part,
			map[string]string{"limit": "1", "resourceVersion": "", "resourceVersionMatch": "", "continue": ""})
		if err != nil {
			return err
		}
		response.Body.Close()
	}
	return nil
}
