package merge

import (
	"mime"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

// jsonAccept asks for the same forms as the Accept headers do, such as a Table, but each in JSON.
func jsonAccept(headers []string) string {
	var accepted []string
	for _, parameters := range acceptParameters(strings.Join(headers, ",")) {
		kept := map[string]string{}
		for _, name := range []string{"as", "g", "v", "q"} {
			if value, found := parameters[name]; found {
				kept[name] = value
			}
		}
		// The API server does not expect a space before a parameter everywhere.
		clause := strings.ReplaceAll(mime.FormatMediaType(wire.JSON, kept), "; ", ";")
		if !slices.Contains(accepted, clause) {
			accepted = append(accepted, clause)
		}
	}
	if len(accepted) == 0 {
		return wire.JSON
	}
	return strings.Join(accepted, ",")
}

// acceptedForm returns the first form in accept that the API server knows, or nothing for the objects as they are.
func acceptedForm(accept string) metav1.TypeMeta {
	for _, parameters := range acceptParameters(accept) {
		kind, version := parameters["as"], parameters["v"]
		if kind == "" {
			break
		}
		if parameters["g"] == metav1.GroupName && (version == "v1" || version == "v1beta1") &&
			slices.Contains([]string{"Table", "PartialObjectMetadata", "PartialObjectMetadataList"}, kind) {
			return metav1.TypeMeta{Kind: kind, APIVersion: metav1.GroupName + "/" + version}
		}
	}
	return metav1.TypeMeta{}
}

func acceptParameters(accept string) []map[string]string {
	var all []map[string]string
	for clause := range strings.SplitSeq(accept, ",") {
		if _, parameters, err := mime.ParseMediaType(clause); err == nil {
			all = append(all, parameters)
		}
	}
	return all
}
