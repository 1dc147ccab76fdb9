package autocreate

import (
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/namespaces"
)

// restoreDelay is how long a restore has to bring a namespace's own Context.
const restoreDelay = time.Hour

// awaitRestore gives the time before which no default Context may be created, or zero. A restore tool
// skips an object that exists, so a default Context would silently replace a pinned or paused one,
// and Stagger would never see that happen.
func awaitRestore(
	class *v1alpha1.ControllerClass, namespace *metav1.ObjectMeta, hasRecord bool, missingSince time.Time,
) (until time.Time, why string) {
	switch {
	case hasRecord:
		return missingSince.Add(restoreDelay), "Stagger has a record of an earlier one"
	case namespace.Labels[namespaces.RestoreLabel] != "":
		// The label stays for good, so the delay counts from what the restore created last.
		restored := slices.MaxFunc([]time.Time{namespace.CreationTimestamp.Time, class.CreationTimestamp.Time},
			time.Time.Compare)
		return restored.Add(restoreDelay), "the namespace has the label " + namespaces.RestoreLabel
	}
	return time.Time{}, ""
}
