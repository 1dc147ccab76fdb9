package apply

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/conditions"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/tests/harness/scenario"
)

func thing(version, spec string) string {
	return object("CLASS.example.com/"+version, "Thing", "spec: {"+spec+"}")
}

func TestOnlyWhatHoldsNoDataIsReplaced(t *testing.T) {
	secret := func(kind string) string { return object("v1", "Secret", `type: example.com/`+kind+`, data: {crt: ""}`) }
	claims := func(service, policy string) string {
		return workload("StatefulSet",
			"serviceName: "+service+", persistentVolumeClaimRetentionPolicy: {whenDeleted: "+policy+"}", "", "image: a")
	}
	service := func(spec string) string { return object("v1", "Service", "spec: {ports: [{port: 1}], "+spec+"}") }
	for name, test := range map[string]struct {
		before, patch, after string
		// refusal has words of the message. It is nil if the object is replaced.
		obstacle []string
	}{
		"secret": {before: secret("a"), after: secret("b")},
		"filled": {
			before:   secret("a"),
			patch:    "data: {crt: c2VjcmV0}",
			after:    secret("b"),
			obstacle: []string{"type", `key "crt"`},
		},
		"configmap": {
			before: object("v1", "ConfigMap", "immutable: true, data: {a: x}"),
			after:  object("v1", "ConfigMap", "immutable: true, data: {a: z}"),
		},
		"headless":  {before: service(""), after: service("clusterIP: None")},
		"addressed": {before: service("clusterIP: None"), after: service("")},
		"exposed": {
			before:   service("type: NodePort"),
			after:    service("clusterIP: None"),
			obstacle: []string{"clusterIP", "node ports"},
		},
		"retained":   {before: claims("a", "Retain"), after: claims("b", "Retain")},
		"unretained": {before: claims("a", "Delete"), after: claims("b", "Delete"), obstacle: []string{"claims"}},
		"custom": {
			before:   thing("v1", "encoding: a"),
			after:    thing("v1", "encoding: b"),
			obstacle: []string{"spec.encoding", "may hold data"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "replace-"+name)
			if name == "custom" {
				f.define(scenario.ThingCRD(`encoding: {type: string, x-kubernetes-validations: `+
					`[{rule: self == oldSelf, message: encoding is immutable}]}`), test.before)
			}
			first := f.apply(test.before).Live
			if test.patch != "" {
				f.Patch(f.Object(test.before), test.patch)
			}
			claim := f.claimOwnedBy(first)

			var err error
			f.Eventually(func() error {
				_, err = f.try(f.request(test.after))
				if errors.Is(err, ErrEnding) {
					return err
				}
				return nil
			})
			replaced := f.field(test.before, "metadata.uid") != string(first.UID)
			if replaced != (test.obstacle == nil) || replaced != (err == nil) {
				t.Fatalf("replaced: %v, with error %v", replaced, err)
			}
			for _, words := range test.obstacle {
				obstacle, _ := conditions.ObstacleIn(err)
				if obstacle == nil || !strings.HasPrefix(err.Error(), "dry run") ||
					!strings.Contains(obstacle.Message, words) {
					t.Errorf("got %v, want a refusal by the dry run that says %s", err, words)
				}
			}
			f.expect(claim, "metadata.deletionTimestamp", "<nil>")
			if err == nil {
				f.expect(claim, "metadata.ownerReferences", "<nil>")
			}
		})
	}
}

func (f fixture) claimOwnedBy(owner *inventory.Live) string {
	claim := fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim,
  metadata: {name: data, namespace: CLASS, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %s}]},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`,
		owner.APIVersion, owner.Kind, owner.Name, owner.UID)
	f.Apply(claim)
	return claim
}

func TestAnObjectIsWatchedAndRemovedAfterItsVersionIsGone(t *testing.T) {
	f := newFixture(t, "unserved")
	crd := func(old bool) string {
		return scenario.ThingCRD("size: {type: integer}") + fmt.Sprintf(`
  - {name: v1beta1, served: %v, storage: false,
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`, old)
	}
	f.define(crd(true), thing("v1beta1", ""))
	request := f.request(thing("v1beta1", "size: 1"))
	applied := f.apply(thing("v1beta1", "size: 1")).Live
	// The claim names the version that stays. The garbage collector can take a 404 for the other
	// version to mean that the owner is gone, and would delete the claim before Stagger acts.
	owner := *applied
	owner.APIVersion = "CLASS.example.com/v1"
	claim := f.claimOwnedBy(&owner)
	f.Apply(crd(false))
	f.Eventually(func() error {
		if _, err := f.applier.Read(t.Context(), applied.Ref); !isUnserved(err) {
			return errors.Join(errors.New("v1beta1 is still served"), err)
		}
		return nil
	})

	for _, label := range []string{"1.0.0", "2.0.0"} {
		f.Patch(f.Object(thing("v1", "")), "metadata: {labels: {"+v1alpha1.VersionLabel+": "+label+"}}")
		f.Eventually(func() error {
			if live := f.applier.Get(applied.Key()); live == nil || live.Version != label {
				return fmt.Errorf("the watch shows %+v", live)
			}
			return nil
		})
	}
	f.Eventually(func() error {
		_, err := f.applier.Remove(t.Context(), Removal{
			Owner:   applied.Owner,
			Objects: []inventory.Object{request.Entry},
		})
		return err
	})
	live, err := f.applier.Lookup(t.Context(), inventory.RefOf(f.Object(thing("v1", ""))))
	if live != nil || err != nil {
		t.Errorf("after its removal: %+v, %v", live, err)
	}
	f.expect(claim, "metadata.ownerReferences", "<nil>")
}
