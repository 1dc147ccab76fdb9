package sidecar

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
)

// This file gives a container a ServiceAccount's folder that the proxy writes. ca.crt there trusts the proxy, and the
// other files are links into the real folder, so that a kubelet can go on rotating the token.

const (
	// AccountDir is where Kubernetes' clients look for their credentials.
	AccountDir = "/var/run/secrets/kubernetes.io/serviceaccount"
	// These two are the defaults of the proxy's --link-dir and --state-dir.
	linkDir, stateDir = "/var/run/stagger/serviceaccount", "/var/run/stagger/proxy"

	stateVolume, caVolume, tokenVolume = "stagger-proxy", "stagger-proxy-ca", "stagger-proxy-token"
)

// mountsToken reports whether Kubernetes would give a token to each container that does not mount its own.
func mountsToken(workload *unstructured.Unstructured, pod fields, neighbours []*unstructured.Unstructured) bool {
	const field = "automountServiceAccountToken"
	if chosen, set := pod[field].(bool); set {
		return chosen
	}
	account := find(neighbours, "ServiceAccount", cmp.Or(inventory.PodTemplateOf(workload).ServiceAccount, "default"))
	return account[field] != false
}

func find(objects []*unstructured.Unstructured, kind, name string) fields {
	for _, obj := range objects {
		if obj.GetKind() == kind && obj.GetName() == name {
			return obj.Object
		}
	}
	return nil
}

// redirectAccounts returns the containers that have a token, and the names of the files that the proxy must link.
func redirectAccounts(pod fields, automounts bool) (clients []fields, links []string, _ error) {
	volumes, needsToken := list(pod, "volumes"), false
	links = []string{"namespace", "token"}
	for _, item := range slices.Concat(list(pod, "initContainers"), list(pod, "containers")) {
		container := at(item)
		own, err := ownAccountMount(container)
		switch {
		case err != nil:
			return nil, nil, fmt.Errorf("container %s %w", text(container, "name"), err)
		case own != nil:
			own["mountPath"] = linkDir
			if i := indexOf(volumes, text(own, "name")); i >= 0 {
				links = append(links, filesOf(at(volumes[i]))...)
			}
		case automounts && container != nil:
			mount(container, fields{"name": tokenVolume, "mountPath": linkDir, "readOnly": true})
			needsToken = true
		default:
			continue
		}
		// The subPath hides the proxy's key. It also keeps the links out of the volume's own folder, which is
		// sticky, so that Linux would let no other user follow them.
		mount(container,
			fields{"name": stateVolume, "mountPath": AccountDir, "subPath": "serviceaccount", "readOnly": true})
		clients = append(clients, container)
	}
	if len(clients) == 0 {
		return nil, nil, nil
	}
	for _, volume := range newVolumes(needsToken) {
		if name := text(volume, "name"); indexOf(volumes, name) >= 0 {
			return nil, nil, fmt.Errorf("it has a volume named %s, and so has the proxy; rename it", name)
		}
		volumes = append(volumes, volume)
	}
	pod["volumes"] = volumes
	slices.Sort(links)
	return clients, slices.DeleteFunc(slices.Compact(links), func(name string) bool { return name == "ca.crt" }), nil
}

func mount(container, volumeMount fields) {
	container["volumeMounts"] = append(list(container, "volumeMounts"), volumeMount)
}

// ownAccountMount finds the mount with which a container brings its own token.
func ownAccountMount(container fields) (own fields, _ error) {
	for _, item := range list(container, "volumeMounts") {
		written := text(item, "mountPath")
		// In most images, /var/run is a link to /run.
		switch place := path.Join("/var", strings.TrimPrefix(path.Clean(written), "/var/")); {
		case place == AccountDir:
			own = at(item)
		case strings.HasPrefix(place, AccountDir+"/") || strings.HasPrefix(place+"/", path.Dir(linkDir)+"/"):
			return nil, fmt.Errorf("mounts a volume at %s, within a folder that the proxy provides; "+
				"mount all the ServiceAccount's files as one volume at %s", written, AccountDir)
		}
	}
	return own, nil
}

// filesOf gives the names in a volume's top folder, as far as its items show them.
func filesOf(node any) (names []string) {
	switch node := node.(type) {
	case []any:
		for _, item := range node {
			names = append(names, filesOf(item)...)
		}
	case fields:
		for field, child := range node {
			if file, isText := child.(string); isText && field == "path" {
				top, _, _ := strings.Cut(path.Clean(file), "/")
				names = append(names, top)
			} else if field != "hostPath" {
				names = append(names, filesOf(child)...)
			}
		}
	}
	return names
}

func newVolumes(withToken bool) []fields {
	volumes := []fields{
		// A volume in memory keeps the key off the node's disk, and does not stop an autoscaler from draining the node.
		{"name": stateVolume, "emptyDir": fields{"medium": "Memory", "sizeLimit": "8Mi"}},
		// Every namespace has this ConfigMap.
		{"name": caVolume, "configMap": fields{"name": "kube-root-ca.crt"}},
	}
	if !withToken {
		return volumes
	}
	return append(volumes, fields{"name": tokenVolume, "projected": fields{"sources": []any{
		// This is the lifetime that Kubernetes itself asks for, and the only one that it extends for clients that
		// never read their token again.
		fields{"serviceAccountToken": fields{"path": "token", "expirationSeconds": int64(3607)}},
		fields{"downwardAPI": fields{"items": []any{
			fields{"path": "namespace", "fieldRef": fields{"apiVersion": "v1", "fieldPath": "metadata.namespace"}},
		}}},
	}}})
}

// proxyMounts put only the cluster's CA where the ServiceAccount's files belong, so that the proxy gets no token.
func proxyMounts() []any {
	return []any{
		fields{"name": stateVolume, "mountPath": stateDir},
		fields{"name": caVolume, "mountPath": AccountDir, "readOnly": true},
	}
}
