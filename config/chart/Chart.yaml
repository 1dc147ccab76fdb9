apiVersion: v2
name: stagger
description: Runs one copy of a controller per namespace, each at its own version and on its own schedule
type: application
version: 0.1.0
appVersion: dev
# The -0 admits the versions of managed clusters, such as v1.30.4-eks-a737599.
kubeVersion: ">=1.30.0-0"
keywords: [operator, multi-tenancy, maintenance-windows]
