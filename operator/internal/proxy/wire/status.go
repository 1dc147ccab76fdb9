package wire

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

const maxStatus = 64 << 10

// PeekStatus decodes the Status in a response, or returns nil. The body can still be read afterwards.
func PeekStatus(response *http.Response) *metav1.Status {
	status := &metav1.Status{}
	if !Decode(response.Header.Get("Content-Type"), PeekBody(&response.Body, maxStatus), status) {
		return nil
	}
	return status
}

// ResponseError turns a response that is no success into the error that WriteError passes on to the client.
func ResponseError(response *http.Response) error {
	status := PeekStatus(response)
	if status == nil || status.Status != metav1.StatusFailure {
		status = &apierrors.NewGenericServerResponse(response.StatusCode, "", schema.GroupResource{}, "",
			string(PeekBody(&response.Body, 1024)), 0, true).ErrStatus
	}
	status.Code = int32(response.StatusCode)
	// An expired list offers a token with which to go on at a later version. A merged list cannot do that.
	status.ListMeta = metav1.ListMeta{}
	if seconds, err := strconv.ParseInt(response.Header.Get("Retry-After"), 10, 32); err == nil {
		if status.Details == nil {
			status.Details = &metav1.StatusDetails{}
		}
		status.Details.RetryAfterSeconds = int32(seconds)
	}
	return &apierrors.StatusError{ErrStatus: *status}
}

// Status gives an error in the API server's form. One that is not the API server's becomes a 503.
func Status(err error) metav1.Status {
	failure, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		failure = apierrors.NewServiceUnavailable("stagger-proxy: " + err.Error())
		// Clients repeat even a write after Retry-After, which is safe only if the request was never sent.
		if network, ok := errors.AsType[*net.OpError](err); ok && network.Op == "dial" {
			failure.ErrStatus.Details = &metav1.StatusDetails{RetryAfterSeconds: 1}
		}
	}
	status := failure.ErrStatus
	status.TypeMeta = metav1.TypeMeta{Kind: "Status", APIVersion: "v1"}
	return status
}

// WriteError answers a request with an error.
func WriteError(w http.ResponseWriter, err error) {
	status := Status(err)
	if status.Details != nil && status.Details.RetryAfterSeconds > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(int(status.Details.RetryAfterSeconds)))
	}
	WriteJSON(w, int(status.Code), status)
}

// WriteJSON answers a request with an object.
func WriteJSON(w http.ResponseWriter, code int, object any) {
	w.Header().Set("Content-Type", JSON)
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(object) // Fails only if the client has gone.
}
