package standin

import (
	"errors"
	"fmt"
	"regexp"

	corev1 "k8s.io/api/core/v1"
)

var reference = regexp.MustCompile(`\$\$|\$\([^)]*\)`)

func environment(pod *corev1.Pod, spec corev1.Container) (map[string]string, error) {
	if len(spec.EnvFrom) > 0 {
		return nil, errors.New("the stand-in node does not read envFrom")
	}
	env := map[string]string{}
	for _, variable := range spec.Env {
		switch {
		case variable.ValueFrom == nil:
			env[variable.Name] = expand(variable.Value, env)
		case variable.ValueFrom.FieldRef != nil:
			// The API server has checked the path, so an unknown one is an absent label or annotation.
			env[variable.Name] = podFields(pod)[variable.ValueFrom.FieldRef.FieldPath]
		default:
			return nil, fmt.Errorf("variable %s: the stand-in node reads only value and fieldRef", variable.Name)
		}
	}
	return env, nil
}

func podFields(pod *corev1.Pod) map[string]string {
	fields := map[string]string{
		"metadata.name":           pod.Name,
		"metadata.namespace":      pod.Namespace,
		"metadata.uid":            string(pod.UID),
		"spec.nodeName":           pod.Spec.NodeName,
		"spec.serviceAccountName": pod.Spec.ServiceAccountName,
		"status.hostIP":           loopback,
		"status.hostIPs":          loopback,
		"status.podIP":            loopback,
		"status.podIPs":           loopback,
	}
	for key, value := range pod.Labels {
		fields["metadata.labels['"+key+"']"] = value
	}
	for key, value := range pod.Annotations {
		fields["metadata.annotations['"+key+"']"] = value
	}
	return fields
}

// expand fills in $(NAME) as Kubernetes does: $$ is a literal $, and an unknown name stays.
func expand(text string, env map[string]string) string {
	return reference.ReplaceAllStringFunc(text, func(match string) string {
		if match == "$$" {
			return "$"
		}
		if value, found := env[match[2:len(match)-1]]; found {
			return value
		}
		return match
	})
}
