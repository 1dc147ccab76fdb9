// Package suspend lets a controller-runtime reconciler honour two annotations on its objects.
//
// stagger.dev/suspend, with any value but an empty one or "false", makes the reconciler keep its
// hands off the object, deletion included. stagger.dev/suspend-reason says why, and
// stagger.dev/suspend-until, an RFC 3339 time, ends it.
//
// stagger.dev/reconcile asks for a pass now, each time its value changes.
//
// Put a [Guard] in front of the reconciler, or call [Read] to evaluate the annotations yourself.
// Neither needs Stagger in the cluster.
package suspend
