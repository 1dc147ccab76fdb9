package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/kube/cache"
)

const (
	blobLabel        = "stagger.dev/blob"
	partsAnnotation  = "stagger.dev/parts"
	digestAnnotation = "stagger.dev/digest"
	partKey          = "v1.zip"
	// partSize leaves room under the limit of 1 MiB for a Secret.
	partSize = 900 << 10
)

// ErrGone is the error for a blob that is missing or damaged.
var ErrGone = errors.New("the stored copy is gone")

// Blobs are sets of files, each zipped and split over immutable Secrets called
// <kind>.<class>.<id>.<part>. They are Secrets because packages and values may hold credentials.
type Blobs struct {
	*cache.Cache[part]
	client          client.Client
	namespace, kind string
}

type part struct {
	name, class, id string
	uid             types.UID
	parts           int
}

// NewBlobs gives the blobs of one kind. onLoss gets the class of each part that is deleted.
func NewBlobs(c client.Client, namespace, kind string, onLoss func(class string)) *Blobs {
	object, list := cache.Metadata(corev1.SchemeGroupVersion.WithKind("Secret"))
	return &Blobs{client: c, namespace: namespace, kind: kind, Cache: cache.New(cache.Options[part]{
		Object: object, List: list,
		Filter: []client.ListOption{client.InNamespace(namespace), client.MatchingLabels{blobLabel: kind}},
		Reduce: partOf,
		Groups: func(p *part) []string { return []string{p.class} },
		OnChange: func(before, after *part) {
			if after == nil {
				onLoss(before.class)
			}
		},
	})}
}

func partOf(object client.Object) *part {
	fields := strings.Split(object.GetName(), ".")
	parts, err := strconv.Atoi(object.GetAnnotations()[partsAnnotation])
	if len(fields) != 4 || err != nil {
		return nil
	}
	return &part{name: object.GetName(), class: fields[1], id: fields[2], uid: object.GetUID(), parts: parts}
}

func (b *Blobs) partName(class, id string, index int) string {
	return fmt.Sprintf("%s.%s.%s.%d", b.kind, class, id, index)
}

// Has reports whether every part of a blob is there.
func (b *Blobs) Has(class, id string) bool {
	parts := slices.DeleteFunc(b.Group(class), func(p *part) bool { return p.id != id })
	return len(parts) > 0 && len(parts) == parts[0].parts
}

// IDs lists a class's blobs, whole or not.
func (b *Blobs) IDs(class string) (ids []string) {
	for _, p := range b.Group(class) {
		ids = append(ids, p.id)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Save stores files under an id that stands for their content, unless they are there.
func (b *Blobs) Save(ctx context.Context, class, id string, files map[string]string) error {
	if b.Has(class, id) {
		return nil
	}
	// Parts left by another build may be cut differently.
	if err := b.Delete(ctx, class, id); err != nil {
		return err
	}
	packed, err := pack(files)
	if err != nil {
		return err
	}
	chunks := slices.Collect(slices.Chunk(packed, partSize))
	annotations := map[string]string{partsAnnotation: strconv.Itoa(len(chunks)), digestAnnotation: Digest(files)}
	for i, chunk := range chunks {
		secret := &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: b.namespace, Name: b.partName(class, id, i),
				Labels: map[string]string{blobLabel: b.kind}, Annotations: annotations,
			},
			Type: "stagger.dev/blob", Immutable: new(true), Data: map[string][]byte{partKey: chunk},
		}
		if err := b.client.Create(ctx, secret); err != nil {
			return fmt.Errorf("storing %s: %w", secret.Name, err)
		}
		b.Put(secret)
	}
	return nil
}

// Load reads a blob from the API server. A damaged one is deleted, so that it is stored anew.
func (b *Blobs) Load(ctx context.Context, class, id string) (map[string]string, error) {
	if !b.Has(class, id) {
		return nil, ErrGone
	}
	var packed []byte
	var digest string
	for i, parts := 0, 1; i < parts; i++ {
		secret := &corev1.Secret{}
		err := b.client.Get(ctx, types.NamespacedName{Namespace: b.namespace, Name: b.partName(class, id, i)}, secret)
		if apierrors.IsNotFound(err) {
			return nil, ErrGone
		} else if err != nil {
			return nil, err
		}
		parts, _ = strconv.Atoi(secret.Annotations[partsAnnotation]) // a wrong count shows in the digest
		packed, digest = append(packed, secret.Data[partKey]...), secret.Annotations[digestAnnotation]
	}
	files, err := unpack(packed)
	if err != nil || Digest(files) != digest {
		return nil, errors.Join(ErrGone, b.Delete(ctx, class, id))
	}
	return files, nil
}

// Delete removes every part of a blob.
func (b *Blobs) Delete(ctx context.Context, class, id string) error {
	for _, p := range b.Group(class) {
		if p.id != id {
			continue
		}
		secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: b.namespace, Name: p.name}}
		if err := b.client.Delete(ctx, secret); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting %s: %w", p.name, err)
		}
		b.Forget(b.namespace, p.name, p.uid)
	}
	return nil
}
