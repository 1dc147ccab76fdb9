package channel_test

import (
	"fmt"
	"log"

	"github.com/stagger-operator/stagger/pkg/channel"
)

func Example() {
	versions, err := channel.ParseChannel([]byte(`
manifests:
- {name: example, version: v1.10.0}
- {name: example, version: 1.2.4}
- {version: 1.2.3}
- {name: other, version: 1.2.9}
`), "example")
	if err != nil {
		log.Fatal(err)
	}
	wanted, err := channel.ParseRange("~1.2")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(versions)
	fmt.Println(wanted.Highest(versions))
	// Output:
	// [1.2.3 1.2.4 1.10.0]
	// 1.2.4 true
}

func ExampleParseAllowed() {
	allowed, err := channel.ParseAllowed(">=1.0.0, !=1.3.0")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(allowed.Contains("1.3.0"), allowed.Contains("1.4.0-rc.1"))
	// Output: false true
}

func ExampleParsePackage() {
	pkg, err := channel.ParsePackage(map[string]string{"manifest.yaml": `
apiVersion: stagger.dev/v1alpha1
kind: Package
spec: {upgradeFrom: 1.10}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: controller-${INSTANCE}
`})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(pkg.Spec.UpgradeFrom)
	fmt.Println(pkg.Objects[0].Name, "in", pkg.Objects[0].Origin)
	// Output:
	// 1.10
	// controller-${INSTANCE} in manifest.yaml, document 2
}
