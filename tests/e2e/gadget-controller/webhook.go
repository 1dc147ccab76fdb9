package main

import (
	"context"
	"encoding/json"
	"net/http"

	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

func serveWebhook(ctx context.Context, certDir string) error {
	server := webhook.NewServer(webhook.Options{Port: 9443, CertDir: certDir})
	server.Register("/validate", &admission.Webhook{Handler: admission.HandlerFunc(validate)})
	server.Register("/readyz", healthz.CheckHandler{Checker: healthz.Ping})
	return server.Start(ctx)
}

func validate(_ context.Context, request admission.Request) admission.Response {
	var gadget struct {
		Spec struct {
			Size int `json:"size"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(request.Object.Raw, &gadget); err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	if gadget.Spec.Size < 1 {
		return admission.Denied("spec.size must be at least 1")
	}
	return admission.Allowed("")
}
