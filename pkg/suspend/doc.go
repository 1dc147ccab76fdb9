// Package suspend lets a controller honour the stagger.dev/suspend annotation.
package suspend
