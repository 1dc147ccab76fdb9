package wire

import (
	"mime"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/cbor"
)

var serializers = sync.OnceValue(func() []runtime.SerializerInfo {
	scheme := runtime.NewScheme()
	scheme.AddKnownTypes(authorizationv1.SchemeGroupVersion, &authorizationv1.SelfSubjectAccessReview{})
	scheme.AddUnversionedTypes(schema.GroupVersion{Version: "v1"}, &metav1.Status{})
	return serializer.NewCodecFactory(scheme, serializer.WithSerializer(cbor.NewSerializerInfo)).SupportedMediaTypes()
})

// Decode reads a Status or a SelfSubjectAccessReview in JSON, YAML, protobuf or CBOR, and reports whether it could.
func Decode(contentType string, data []byte, into runtime.Object) bool {
	mediaType, _, _ := mime.ParseMediaType(contentType)
	if contentType == "" {
		mediaType = JSON
	}
	info, found := runtime.SerializerInfoForMediaType(serializers(), mediaType)
	if !found || len(data) == 0 {
		return false
	}
	decoded, _, err := info.Serializer.Decode(data, nil, into)
	return err == nil && decoded == into
}
