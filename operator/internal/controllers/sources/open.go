package sources

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/policy"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/operator/internal/renderer"
	"github.com/stagger-operator/stagger/operator/internal/source"
	"github.com/stagger-operator/stagger/operator/internal/source/signature"
)

// open reads the Secrets before every listing, so that a rotated token or key needs no restart.
func (p *pass) open(ctx context.Context) (err error) {
	from := p.class.Spec.Source
	spec := source.SpecOf(from, policy.Format(p.class))
	spec.Dir, spec.Verifier = p.ChannelsDir, renderer.Renderer{}.Verify
	spec.Policy, err = p.readPolicy(ctx)
	if err != nil {
		return err
	}
	if from.SecretRef != nil {
		spec.Secret, err = p.readSecret(ctx, "secretRef", from.SecretRef.Name, fmt.Errorf)
		if err != nil {
			return err
		}
	}
	if hash := inventory.Hash(spec); hash != p.memory.spec {
		opened, err := source.New(spec)
		if err != nil {
			return err
		}
		p.memory.source, p.memory.spec = opened, hash
	}
	return nil
}

// readSecret words a missing Secret with errorf.
func (p *pass) readSecret(
	ctx context.Context, field, name string, errorf func(string, ...any) error,
) (map[string][]byte, error) {
	var secret corev1.Secret
	err := p.Client.Get(ctx, types.NamespacedName{Namespace: p.Namespace, Name: name}, &secret)
	if apierrors.IsNotFound(err) {
		return nil, errorf("spec.source.%s: Secret %s not found; create it in the operator's namespace, %s",
			field, name, p.Namespace)
	}
	return secret.Data, err
}

// readPolicy gives nil for a class without source.verify. It also forgets the signers that are no
// longer trusted, so that taking a key away stops Contexts from moving to what only that key signed.
// While the Secret cannot be read, none is.
func (p *pass) readPolicy(ctx context.Context) (trusted *signature.Policy, err error) {
	if verify := p.class.Spec.Source.Verify; verify != nil {
		var secret map[string][]byte
		secret, err = p.readSecret(ctx, "verify.secretRef", verify.SecretRef.Name, signature.Errorf)
		if err == nil {
			trusted, err = signature.NewPolicy(*verify, secret)
		}
	}
	p.editPackages(func(pkg *record.Package) {
		if trusted == nil || !trusted.Trusts(signature.Signer(pkg.Signer)) {
			pkg.Signer = record.Signer{}
		}
	})
	return trusted, err
}

// notePackageName marks what was stored under another spec.package, so that status does not take a
// difference for an edit of the source.
func (p *pass) notePackageName() {
	before, now := p.catalog.Package, policy.Package(p.class)
	p.catalog.Package = now
	if before == "" || before == now {
		return
	}
	p.editPackages(func(pkg *record.Package) {
		switch {
		case pkg.FormerPackage == now:
			pkg.FormerPackage = ""
		case pkg.FormerPackage == "" && pkg.Digest != "":
			pkg.FormerPackage, pkg.Changed = before, false
		}
	})
}

// editPackages works on a copy, since the class's record shares the map.
func (p *pass) editPackages(edit func(*record.Package)) {
	p.catalog.Packages = maps.Clone(p.catalog.Packages)
	for version, pkg := range p.catalog.Packages {
		edit(&pkg)
		p.catalog.Packages[version] = pkg
	}
}
