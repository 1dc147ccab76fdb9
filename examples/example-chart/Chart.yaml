apiVersion: v2
name: example
description: The example controller, as an ordinary Helm chart that knows nothing of Stagger.
version: 1.1.0
kubeVersion: ">=1.19.0-0"
