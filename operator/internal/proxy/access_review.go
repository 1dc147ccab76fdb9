package proxy

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/endpoints/request"

	"github.com/stagger-operator/stagger/operator/internal/proxy/merge"
	"github.com/stagger-operator/stagger/operator/internal/proxy/upstream"
	"github.com/stagger-operator/stagger/operator/internal/proxy/wire"
)

const maxReview = 64 << 10

func isAccessReview(info *request.RequestInfo) bool {
	return info.Verb == "create" && info.APIGroup == authorizationv1.GroupName && info.APIVersion == "v1" &&
		info.Resource == "selfsubjectaccessreviews" && info.Namespace == "" && info.Name == ""
}

// serveAccessReview answers whether the controller may do something in all namespaces: it may if every part allows it.
func (h *handler) serveAccessReview(w http.ResponseWriter, r *http.Request) error {
	review := &authorizationv1.SelfSubjectAccessReview{}
	decoded := wire.Decode(r.Header.Get("Content-Type"), wire.PeekBody(&r.Body, maxReview), review)
	asked := review.Spec.ResourceAttributes
	if !decoded || asked == nil || asked.Namespace != "" {
		h.passOn.ServeHTTP(w, r)
		return nil
	}
	parts, passes, err := h.splitReview(r, asked)
	if err != nil {
		return err
	}
	if passes {
		h.passOn.ServeHTTP(w, r)
		return nil
	}

	review.SetGroupVersionKind(authorizationv1.SchemeGroupVersion.WithKind("SelfSubjectAccessReview"))
	status := authorizationv1.SubjectAccessReviewStatus{Allowed: true, Reason: "stagger-proxy shows this as empty"}
	for i := 0; i < len(parts) && status.Allowed; i++ {
		status, err = h.reviewPart(r, review, parts[i])
		if err != nil {
			return err
		}
	}
	review.Status = status
	wire.WriteJSON(w, http.StatusCreated, review)
	return nil
}

func (h *handler) splitReview(r *http.Request, asked *authorizationv1.ResourceAttributes,
) (parts []merge.Part, passes bool, err error) {
	name := schema.GroupResource{Group: asked.Group, Resource: asked.Resource}
	var resource *upstream.Resource
	if name.Group != "*" && name.Resource != "*" {
		resource, err = h.discovery.LookupAnyVersion(r, name)
		if err != nil {
			return nil, false, err
		}
	}
	if resource == nil || resource.Namespaced {
		return h.scope.namespaceParts(), false, nil
	}
	if !isRead(asked.Verb) || asked.Subresource != "" {
		return nil, true, nil
	}
	parts, passes = h.scope.split(asked.Verb, name, false, asked.Name)
	return parts, passes, nil
}

func (h *handler) reviewPart(r *http.Request, whole *authorizationv1.SelfSubjectAccessReview, part merge.Part,
) (authorizationv1.SubjectAccessReviewStatus, error) {
	var answer authorizationv1.SelfSubjectAccessReview
	review := whole.DeepCopy()
	review.Spec.ResourceAttributes.Namespace = part.Namespace
	if part.Name != "" {
		review.Spec.ResourceAttributes.Name = part.Name
	}
	body, err := json.Marshal(review)
	if err != nil {
		return answer.Status, err
	}
	out, err := http.NewRequestWithContext(r.Context(), http.MethodPost, r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return answer.Status, err
	}
	out.Header = wire.JSONHeader(r.Header)
	out.Header.Set("Content-Type", wire.JSON)
	response, err := upstream.Do(h.transport, out)
	if err != nil {
		return answer.Status, err
	}
	defer response.Body.Close()
	if err := json.NewDecoder(io.LimitReader(response.Body, 2*maxReview)).Decode(&answer); err != nil {
		return answer.Status, fmt.Errorf("reading an access review: %w", err)
	}
	return answer.Status, nil
}
