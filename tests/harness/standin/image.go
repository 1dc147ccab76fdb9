package standin

import (
	"fmt"
	"path"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

func isMissing(image string) bool { return strings.Contains(image, "missing") }

func isExampleController(image string) bool {
	name := path.Base(image)
	if i := strings.IndexAny(name, ":@"); i >= 0 {
		name = name[:i]
	}
	return strings.HasSuffix(name, "example-controller")
}

func pullError(image string) string {
	return fmt.Sprintf("failed to pull and unpack image %[1]q: failed to resolve reference %[1]q: %[1]s: not found",
		image)
}

func pullBackOffStatus(spec corev1.Container) corev1.ContainerStatus {
	return waitingStatus(spec, "ImagePullBackOff",
		fmt.Sprintf("Back-off pulling image %q: ErrImagePull: %s", spec.Image, pullError(spec.Image)))
}
