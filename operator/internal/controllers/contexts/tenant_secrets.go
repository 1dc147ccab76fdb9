package contexts

import (
	"bytes"
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/stagger-operator/stagger/operator/internal/decide/action"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// secretsManager holds the data of a copy. Under Stagger's usual name, each apply of the empty
// Secret that is rendered would count the data as its own.
const secretsManager = "stagger-tenant-secrets"

// comparedSecret spares reading two Secrets again while neither has a new resource version.
type comparedSecret struct {
	sourceVersion, copyVersion string
	state                      action.SecretState
}

func (p *pass) compareSecret(ctx context.Context, ref inventory.Ref) error {
	sourceVersion, watched := p.secretWatches.version(p.Reconciler, p.owner, ref.Name)
	last, known := p.memory.secrets[ref.Name]
	live := p.Objects.Get(ref.Key())
	if watched && known && live != nil && last.sourceVersion == sourceVersion &&
		last.copyVersion == live.ResourceVersion {
		p.observed.Facts.Secrets[ref.Name] = last.state
		return nil
	}
	source, copied, err := p.readSecrets(ctx, ref)
	if err == nil {
		p.noteSecrets(ref.Name, source, copied)
	}
	return err
}

func (p *pass) copySecret(ctx context.Context, ref inventory.Ref) error {
	source, copied, err := p.readSecrets(ctx, ref)
	if err != nil {
		return err
	}
	if source.UID != "" && copied.UID != "" {
		copied.Data = source.Data
		if err := p.Client.Update(ctx, copied, client.FieldOwner(secretsManager)); err != nil {
			return fmt.Errorf("filling %s: %w", ref, err)
		}
	}
	p.noteSecrets(ref.Name, source, copied)
	return nil
}

// readSecrets gives an empty Secret for one that does not exist.
func (p *pass) readSecrets(ctx context.Context, ref inventory.Ref) (source, copied *corev1.Secret, _ error) {
	source, copied = &corev1.Secret{}, &corev1.Secret{}
	for namespace, secret := range map[string]*corev1.Secret{p.owner.Namespace: source, ref.Namespace: copied} {
		err := p.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, secret)
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, nil, fmt.Errorf("reading Secret %s/%s: %w", namespace, ref.Name, err)
		}
	}
	return source, copied, nil
}

func (p *pass) noteSecrets(name string, source, copied *corev1.Secret) {
	state := action.SecretState{
		Missing: source.UID == "", Filled: len(copied.Data) > 0,
		Differs: source.UID != "" && copied.UID != "" && !maps.EqualFunc(source.Data, copied.Data, bytes.Equal),
	}
	if p.memory.secrets == nil {
		p.memory.secrets = map[string]comparedSecret{}
	}
	p.observed.Facts.Secrets[name], p.memory.secrets[name] = state,
		comparedSecret{source.ResourceVersion, copied.ResourceVersion, state}
}
