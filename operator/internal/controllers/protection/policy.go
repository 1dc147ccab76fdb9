package protection

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/state"
)

// namesPerRule keeps an expression under the API server's limit of 100,000 characters.
const namesPerRule = 350

// policyFor refuses the deletion of Stagger's own CRDs, of its namespace, and of each class's CRDs.
func policyFor(namespace string, crdsByClass map[string][]string) *admissionv1.ValidatingAdmissionPolicy {
	const crd, own = "CustomResourceDefinition", "any ControllerClass exists"
	rules := []admissionv1.Validation{
		refuse(crd, "oldObject.spec.group == "+strconv.Quote(v1alpha1.GroupVersion.Group), own,
			"every object of its kind would go with it"),
		refuse("Namespace", isAmong([]string{namespace}), own, "it holds the records of every controller"),
	}
	for _, class := range slices.Sorted(maps.Keys(crdsByClass)) {
		for names := range slices.Chunk(crdsByClass[class], namesPerRule) {
			rules = append(rules, refuse(crd, isAmong(names), "ControllerClass "+class+" exists",
				"every tenant's objects of its kind would go with it"))
		}
	}
	deletionOf := func(group, resource string) admissionv1.NamedRuleWithOperations {
		return admissionv1.NamedRuleWithOperations{RuleWithOperations: admissionv1.RuleWithOperations{
			Operations: []admissionv1.OperationType{admissionv1.Delete},
			Rule: admissionv1.Rule{
				APIGroups:   []string{group},
				APIVersions: []string{"*"},
				Resources:   []string{resource},
			},
		}}
	}
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		FailurePolicy: new(admissionv1.Fail),
		// The rules name no object, because the deletion of a whole collection has no name to match.
		MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{
			deletionOf(inventory.CRD.Group, "customresourcedefinitions"), deletionOf("", "namespaces"),
		}},
		// What is being deleted already must be able to finish.
		MatchConditions: []admissionv1.MatchCondition{{Name: "not-allowed", Expression: fmt.Sprintf(
			"!has(oldObject.metadata.deletionTimestamp) && "+
				"oldObject.metadata.?annotations[?%q].orValue('').lowerAscii() != 'true'",
			v1alpha1.AllowDeletionAnnotation)}},
		Validations: rules,
	}
	return &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: metadataFor(spec), Spec: spec}
}

func refuse(kind, condition, while, because string) admissionv1.Validation {
	message := fmt.Sprintf(
		"Stagger protects this %s while %s, because %s. To delete it all the same, first run: kubectl annotate %s ",
		kind, while, because, strings.ToLower(kind))
	annotation := " " + v1alpha1.AllowDeletionAnnotation + "=true"
	return admissionv1.Validation{
		Expression:        fmt.Sprintf("!(request.kind.kind == %q && %s)", kind, condition),
		Message:           message + "NAME" + annotation,
		MessageExpression: fmt.Sprintf("%q + oldObject.metadata.name + %q", message, annotation),
		Reason:            new(metav1.StatusReasonForbidden),
	}
}

// isAmong quotes each name, since a version that was refused may call its CRD anything.
func isAmong(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.QuoteToASCII(fmt.Sprintf("%.253s", name))
	}
	return "oldObject.metadata.name in [" + strings.Join(quoted, ", ") + "]"
}

func binding() *admissionv1.ValidatingAdmissionPolicyBinding {
	spec := admissionv1.ValidatingAdmissionPolicyBindingSpec{
		PolicyName:        state.ProtectionName,
		ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
	}
	return &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: metadataFor(spec), Spec: spec}
}

// metadataFor has none of the labels of Stagger's manifests, so that no prune of those selects the object.
func metadataFor(spec any) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name:        state.ProtectionName,
		Annotations: map[string]string{inventory.ContentAnnotation: inventory.Hash(spec)},
	}
}
