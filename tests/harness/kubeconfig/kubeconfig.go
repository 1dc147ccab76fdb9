// Package kubeconfig writes kubeconfig files for the users of a test cluster.
package kubeconfig

import (
	"context"
	"fmt"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"
)

// tokenLifetime outlasts a demo that is left running, since nothing renews a token.
const tokenLifetime = 30 * 24 * time.Hour

// Write saves a kubeconfig that reaches server's address with token.
func Write(path string, server *rest.Config, token, namespace string) error {
	const name = "local"
	return clientcmd.WriteToFile(api.Config{
		Clusters:       map[string]*api.Cluster{name: {Server: server.Host, CertificateAuthorityData: server.CAData}},
		AuthInfos:      map[string]*api.AuthInfo{name: {Token: token}},
		Contexts:       map[string]*api.Context{name: {Cluster: name, AuthInfo: name, Namespace: namespace}},
		CurrentContext: name,
	}, path)
}

// Token issues a ServiceAccount's token. With boundTo, it is valid only while that object exists.
func Token(ctx context.Context, client kubernetes.Interface, namespace, name string,
	boundTo *authenticationv1.BoundObjectReference,
) (string, error) {
	issued, err := client.CoreV1().ServiceAccounts(namespace).CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(tokenLifetime.Seconds())),
			BoundObjectRef:    boundTo,
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("issuing a token for ServiceAccount %s/%s: %w", namespace, name, err)
	}
	return issued.Status.Token, nil
}
