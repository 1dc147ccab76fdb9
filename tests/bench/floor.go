package main

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// measureFloor applies each per-namespace object once, as the operator's user, from manifests that are ready.
func (b *bench) measureFloor() error {
	config, err := clientcmd.BuildConfigFromFlags("", b.OperatorKubeconfig)
	if err != nil {
		return err
	}
	config.QPS = -1
	writer, err := client.New(config, client.Options{FieldOwner: "floor"})
	if err != nil {
		return err
	}
	template, err := b.pkg.template()
	if err != nil {
		return err
	}
	objects := make([][]*unstructured.Unstructured, b.namespaces)
	for i := range objects {
		for _, document := range template {
			object := &unstructured.Unstructured{}
			if err := yaml.Unmarshal([]byte(b.pkg.fill(document, tenantName(i))), object); err != nil {
				return err
			}
			objects[i] = append(objects[i], object)
		}
	}
	b.floor, err = b.timed(func() error {
		return inParallel(b.namespaces, func(i int) error {
			for _, object := range objects[i] {
				if err := writer.Apply(b.ctx, client.ApplyConfigurationFromUnstructured(object)); err != nil {
					return err
				}
			}
			return nil
		})
	}, b.everyWorkloadExists)
	b.samples.add(floorTime, b.floor.Seconds())
	report("floor: until every workload exists", "%s, for %d objects a namespace", b.floor, len(template))
	return err
}
