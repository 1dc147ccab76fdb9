package classes

import (
	"github.com/stagger-operator/stagger/operator/internal/kube/store"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
)

// catalogShare is how much of the class's record a listing may take.
const catalogShare = 0.8

// takeCatalog enters what was last read from the source. A listing that would overflow the record
// is left out, because a class that cannot save its record can neither halt a version nor give out upgrade slots.
func (p *pass) takeCatalog() {
	catalog := p.Rollouts.Catalog(p.class.Name)
	if catalog == nil {
		return
	}
	if p.memory.measured != catalog {
		p.memory.measured, p.memory.fits = catalog, store.Fits(withReleases(catalog), catalogShare)
	}
	if p.memory.fits {
		p.next.Catalog = *catalog
		return
	}
	kept := &p.next.Catalog
	kept.Origin, kept.ReconcileToken, kept.Packages = catalog.Origin, catalog.ReconcileToken, catalog.Packages
	kept.Package, kept.Unverified = catalog.Package, false
	kept.Error = "the source lists more versions than the class's record can hold; " +
		"take old versions out of its channels"
}

// withReleases gives the record that a catalog leads to, which has an entry for each listed version.
func withReleases(catalog *record.Catalog) *record.Class {
	class := &record.Class{Catalog: *catalog}
	for name, versions := range catalog.Channels {
		for _, version := range versions {
			class.Versions = append(class.Versions, record.Release{
				Change:   record.Change{Kind: record.ChangeVersion, ID: version},
				Channel:  name,
				Offered:  true,
				Complete: true,
			})
		}
	}
	return class
}
