package sidecar

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// bypassWebProxy adds the sidecar's address to NO_PROXY in a container that has HTTPS_PROXY or the like. Go leaves
// out loopback addresses by itself, but most other languages do not. Some read only one spelling, so both are set.
func bypassWebProxy(container fields, host string, neighbours []*unstructured.Unstructured) {
	defined, mayHaveMore := variablesOf(container, neighbours)
	if !slices.ContainsFunc(defined, func(name string) bool {
		return slices.Contains([]string{"https_proxy", "http_proxy", "all_proxy"}, strings.ToLower(name))
	}) {
		return
	}
	env, spellings := list(container, "env"), []string{"NO_PROXY", "no_proxy"}
	known := slices.DeleteFunc(slices.Clone(spellings), func(name string) bool {
		return !slices.Contains(defined, name)
	})
	if len(known) == 0 && mayHaveMore {
		known = spellings // A kubelet leaves a reference to a missing variable as it is, which matches no host.
	}
	var added []any
	renamed := map[string]string{}
	for _, name := range spellings {
		i := indexOf(env, name)
		if i >= 0 && at(env[i])["valueFrom"] == nil {
			continue
		}
		if i >= 0 {
			// A container's variables are applied by name, so this one cannot stand twice.
			renamed[name] = "STAGGER_" + name
			at(env[i])["name"] = renamed[name]
		}
		added = append(added, fields{"name": name})
	}
	for _, variable := range added {
		sources := known
		if name := text(variable, "name"); slices.Contains(defined, name) {
			sources = []string{name}
		}
		var entries []string
		for _, name := range sources {
			entries = append(entries, "$("+cmp.Or(renamed[name], name)+")")
		}
		at(variable)["value"] = strings.Join(entries, ",")
	}
	env = append(env, added...)
	for _, name := range spellings {
		variable := at(env[indexOf(env, name)])
		// A lone * already covers every host, and does not once it is part of a list.
		if hosts := text(variable, "value"); hosts != "*" {
			variable["value"] = strings.TrimPrefix(hosts+","+host, ",")
		}
	}
	container["env"] = env
}

// variablesOf also gives those that envFrom takes from the package's objects. mayHaveMore is true if it reads others.
func variablesOf(container fields, neighbours []*unstructured.Unstructured) (names []string, mayHaveMore bool) {
	for _, variable := range list(container, "env") {
		names = append(names, text(variable, "name"))
	}
	for _, from := range list(container, "envFrom") {
		source := find(neighbours, "ConfigMap", text(at(from, "configMapRef"), "name"))
		if source == nil {
			source = find(neighbours, "Secret", text(at(from, "secretRef"), "name"))
		}
		data := at(source, "data")
		mayHaveMore = mayHaveMore || data == nil
		for key := range data {
			names = append(names, text(from, "prefix")+key)
		}
	}
	return names, mayHaveMore
}
