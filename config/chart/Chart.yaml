apiVersion: v2
name: stagger
description: Runs one copy of a controller per namespace, each at its own version and on its own schedule
type: application
version: 0.1.0
appVersion: dev
keywords: [operator, multi-tenancy, maintenance-windows]
