package shared

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stagger-operator/stagger/api/v1alpha1"
	"github.com/stagger-operator/stagger/operator/internal/model/inventory"
	"github.com/stagger-operator/stagger/operator/internal/model/record"
	"github.com/stagger-operator/stagger/pkg/channel"
)

type packages = map[string][]string

func release(versions ...string) func(*cluster) { return func(c *cluster) { c.release(versions...) } }

func hold(c *cluster) { c.Class.Spec.Rollout = &v1alpha1.Rollout{Hold: true} }

// upTo2 takes the shared objects on to 2.0.0, and then takes that version out of the channel.
func upTo2(c *cluster, next ...string) {
	c.release("2.0.0")
	c.pass()
	c.release(next...)
}

// sibling gives every object to another class of the package, which serves a version.
func sibling(c *cluster, version string) {
	other := &record.Class{Catalog: c.Record.Catalog, Shared: c.State}
	other.Shared.Covers = []string{version}
	c.OtherClasses["other"], c.State = OtherClass{Package: "ours", Record: other}, record.Shared{}
	for _, live := range c.objects {
		live.Owner.Class = "other"
	}
}

// Each case starts with version 1.0.0 in place, makes a change, and looks at the next pass.
func TestNext(t *testing.T) {
	servers := packages{"1.0.0": {server("one")}, "2.0.0": {server("two")}}
	fields := packages{"1.0.0": {crd()}, "1.1.0": {crd("colour")}, "2.0.0": {crd("size")}}
	for name, test := range map[string]struct {
		packages packages
		change   func(*cluster)
		// writes are those of the pass, head is the version accepted (1.0.0 if empty), and refused
		// is the start of what is said against any other.
		writes, head, refused string
	}{
		"nothing has changed": {
			packages: packages{"1.0.0": {crd(), role("get"), server("one"), job("one"), hook}},
			change:   func(*cluster) {},
		},
		"CRDs go first, webhooks last, and then what was dropped": {
			packages: packages{"1.0.0": {configMap("old")}, "2.0.0": {hook, configMap("new"), crd()}},
			change:   release("2.0.0"),
			writes:   "crd 2.0.0, new 2.0.0, hook 2.0.0, delete old",
			head:     "2.0.0",
		},
		"a package that was not verified brings nothing": {
			packages: servers,
			change:   func(c *cluster) { c.Class.Spec.Source.Verify = &v1alpha1.Verify{}; c.release("2.0.0") },
		},
		"nor does a tenant's pin to it add its rules": {
			packages: packages{"0.9.0": {role("delete")}, "1.0.0": {role("get")}},
			change: func(c *cluster) {
				c.Class.Spec.Source.Verify, c.Needed = &v1alpha1.Verify{}, []string{"0.9.0"}
			},
		},
		"nor does it take the place of a withdrawn version": {
			packages: packages{"0.9.0": {server("old")}, "1.0.0": {server("one")}},
			change: func(c *cluster) {
				c.Class.Spec.Source.Verify = &v1alpha1.Verify{}
				c.release("0.9.0")
			},
		},
		"but a rollback goes back to it": {packages: servers, writes: "server 1.0.0", change: func(c *cluster) {
			upTo2(c, "1.0.0")
			c.run("2.0.0", "1.0.0")
			c.Class.Spec.Source.Verify = &v1alpha1.Verify{}
			c.Record.Halts = map[string]record.Halt{"2.0.0": {Message: "it failed"}}
		}},
		"it comes once the class no longer asks for signatures": {
			packages: servers,
			writes:   "server 2.0.0",
			head:     "2.0.0",
			change: func(c *cluster) {
				c.Class.Spec.Source.Verify, c.Record.Catalog.Error = &v1alpha1.Verify{}, "not signed"
				c.release("2.0.0", "1.0.0")
				c.pass()
				c.Class.Spec.Source.Verify = nil
			},
		},
		"an object stays for a version in use": {
			packages: packages{"1.0.0": {configMap("old")}, "2.0.0": {configMap("new")}},
			change:   func(c *cluster) { c.release("2.0.0"); c.run("1.0.0") },
			writes:   "new 2.0.0",
			head:     "2.0.0",
		},
		"what a rollback could not bring back stays until the workloads are ready": {
			packages: packages{"1.0.0": {custom, role("get")}, "2.0.0": {server("broken")}},
			change:   release("2.0.0"),
			writes:   "server 2.0.0, delete role",
			head:     "2.0.0",
		},
		"and goes then": {
			packages: packages{"1.0.0": {custom}, "2.0.0": {server("broken")}}, writes: "delete custom", head: "2.0.0",
			change: func(c *cluster) { upTo2(c, "2.0.0"); c.object("server").Scale.Available = 1 },
		},
		"a workload stays for a custom resource with a finalizer": {
			packages: packages{"1.0.0": {custom, server("one")}}, writes: "finalize custom",
			change: func(c *cluster) { c.object("custom").Finalizers, c.Deleting = []string{"theirs"}, true },
		},
		"whose deletion shows a finalizer that the watch has missed": {
			packages: packages{"1.0.0": {custom, server("one")}},
			writes:   "finalize custom, delete server, delete custom",
			change:   func(c *cluster) { c.Deleting = true },
		},
		"but not past the deadline": {
			packages: packages{"1.0.0": {custom, server("one")}},
			writes:   "delete server, delete custom",
			change: func(c *cluster) {
				c.object("custom").Finalizers, c.Deleting = []string{"theirs"}, true
				c.pass()
				c.now = c.now.Add(time.Hour)
			},
		},
		"a version without shared objects prunes none": {
			packages: packages{"1.0.0": {configMap("old")}, "2.0.0": nil},
			change:   release("2.0.0"),
			head:     "2.0.0",
		},
		"one refused object keeps the whole version out": {
			packages: packages{"1.0.0": {configMap("a")}, "2.0.0": {crd(), configMap("a"), configMap("b")}},
			change:   func(c *cluster) { c.release("2.0.0", "1.0.0"); c.refuses = "b" }, refused: "2.0.0 ObjectRefused",
		},
		"a refused pin is not held against the head": {
			packages: packages{"0.9.0": {role("get")}, "1.0.0": {configMap("a")}},
			change:   func(c *cluster) { c.Needed, c.refuses = []string{"0.9.0"}, "role" },
			refused:  "0.9.0 ObjectRefused",
		},
		"a version that cannot be fetched blocks no older one": {
			packages: servers, writes: "server 2.0.0", head: "2.0.0",
			change: func(c *cluster) { c.release("3.0.0", "2.0.0"); c.Record.Catalog.Error = "down" },
		},

		"a withdrawn version that nobody runs goes": {
			packages: servers,
			change:   func(c *cluster) { upTo2(c, "1.0.0") },
			writes:   "server 1.0.0",
		},
		"a withdrawn version that a Context runs stays": {
			packages: servers,
			change:   func(c *cluster) { upTo2(c, "1.0.0"); c.run("2.0.0") },
			head:     "2.0.0",
		},
		"a withdrawn version stays under hold": {
			packages: servers,
			change:   func(c *cluster) { upTo2(c, "1.0.0"); hold(c) },
			head:     "2.0.0",
		},
		"a withdrawn version stays for its downgradeTo": {packages: servers, head: "2.0.0", change: func(c *cluster) {
			upTo2(c, "1.0.0")
			c.Record.Catalog.Packages["2.0.0"] = record.Package{Digest: "2.0.0", DowngradeTo: ">=2.0.0"}
		}},
		"a halted version goes, under hold too": {packages: servers, writes: "server 1.0.0", change: func(c *cluster) {
			upTo2(c, "1.0.0")
			c.run("2.0.0", "1.0.0")
			c.Record.Halts = map[string]record.Halt{"2.0.0": {Message: "it failed"}}
			hold(c)
		}},
		"hold keeps a version from restarting a workload": {
			packages: servers,
			change:   func(c *cluster) { c.release("2.0.0"); hold(c) },
			refused:  "2.0.0 RolloutHeld",
		},
		"hold keeps settings from restarting a workload": {
			packages: packages{"1.0.0": {server("SETTINGS")}},
			change:   func(c *cluster) { c.Settings = []string{"new", "cfg"}; hold(c) },
			refused:  "new RolloutHeld",
		},
		"hold lets through what restarts nothing": {
			packages: packages{"1.0.0": {server("one")}, "2.0.0": {server("one")}},
			change:   func(c *cluster) { c.release("2.0.0"); hold(c) },
			writes:   "server 2.0.0",
			head:     "2.0.0",
		},

		"drift is repaired": {
			packages: servers,
			change:   func(c *cluster) { c.object("server").Fingerprint = "changed" },
			writes:   "server 1.0.0 repaired",
		},
		"a clock that is set back delays no repair": {
			packages: servers,
			writes:   "server 1.0.0 repaired",
			change: func(c *cluster) {
				for range 4 {
					c.object("server").Fingerprint = "changed"
					c.pass()
				}
				c.now = c.now.Add(-time.Hour)
			},
		},
		"a workload at zero is repaired": {
			packages: servers,
			change:   func(c *cluster) { c.object("server").Scale.Replicas = 0 },
			writes:   "server 1.0.0 repaired",
		},
		"replicas that the package does not state are left alone": {
			packages: servers,
			change:   func(c *cluster) { c.object("server").Scale.Replicas = 3 },
		},
		"a StatefulSet's outdated pod that is not ready is deleted once": {
			packages: packages{"1.0.0": {strings.Replace(server("broken"), "Deployment", "StatefulSet", 1)}},
			change:   func(c *cluster) { c.object("server").Scale.Total = 1 }, writes: "unblock server",
		},
		"a Job that is gone does not run for the next version": {
			packages: packages{"1.0.0": {job("one")}, "2.0.0": {job("one")}},
			change:   func(c *cluster) { clear(c.objects); c.release("2.0.0") },
			head:     "2.0.0",
		},
		"a Job does not run again on the way back": {
			packages: packages{"1.0.0": {job("one")}, "2.0.0": {job("two")}},
			change:   func(c *cluster) { upTo2(c, "1.0.0") },
		},
		"a new webhook fails open while its server is not ready": {
			packages: packages{"1.0.0": {role("get")}, "2.0.0": {hook, server("broken")}},
			change:   func(c *cluster) { c.release("2.0.0"); c.run("1.0.0") },
			writes:   "server 2.0.0, hook 2.0.0 open",
			head:     "2.0.0",
		},
		"it is enforced once the server is ready": {
			packages: packages{"1.0.0": {hook, server("broken")}},
			change:   func(c *cluster) { c.object("server").Scale.Available = 1 },
			writes:   "hook 1.0.0",
		},
		"an enforced webhook stays so": {
			packages: packages{"1.0.0": {hook, server("one")}, "2.0.0": {hook, server("broken")}},
			change:   release("2.0.0"),
			writes:   "server 2.0.0, hook 2.0.0",
			head:     "2.0.0",
		},

		"a CRD stays at a withdrawn version that has all that is needed": {
			packages: fields,
			change:   func(c *cluster) { upTo2(c, "1.0.0") },
		},
		"a version below a withdrawn one gets its field": {
			packages: fields,
			change:   func(c *cluster) { upTo2(c, "1.1.0") },
			writes:   "crd 1.1.0",
			head:     "1.1.0",
		},
		"unless an object sets the withdrawn one's": {
			packages: fields,
			change:   func(c *cluster) { upTo2(c, "1.1.0", "1.0.0"); c.setsField = true },
			refused:  "1.1.0 CRDChangeRefused",
		},
		"or a Context still runs the withdrawn one": {
			packages: fields,
			change:   func(c *cluster) { upTo2(c, "1.1.0"); c.run("2.0.0"); c.Needed = []string{"2.0.0", "1.1.0"} },
			head:     "2.0.0",
			refused:  "1.1.0 CRDChangeRefused",
		},
		"a CRD does not go back and forth with a version that was refused halfway": {
			packages: packages{"1.0.0": {crd("colour")}, "2.0.0": {crd(), configMap("a")}},
			refused:  "2.0.0 ObjectRefused",
			change: func(c *cluster) {
				before := c.State
				upTo2(c, "2.0.0", "1.0.0")
				before.Objects = c.State.Objects[:1]
				delete(c.objects, c.object("a").Key())
				c.State, c.refuses = before, "a"
			},
		},
		"another package's CRD is not adopted from its class": {
			packages: fields,
			head:     "none",
			refused:  "1.1.0 Conflict: CustomResourceDefinition crd belongs to class other",
			change: func(c *cluster) {
				sibling(c, "1.0.0")
				c.OtherClasses["other"] = OtherClass{Package: "theirs", Record: &record.Class{}}
				c.object("crd").Package, c.object("crd").OfferedTo, c.Class.Spec.Adopt = "theirs", "ours", true
				c.release("1.1.0")
			},
		},

		"another class's role that has every rule is used as it is": {
			packages: packages{"0.9.0": {role("list")}, "1.0.0": {role("get")}},
			change:   func(c *cluster) { c.run("0.9.0"); c.pass(); c.run(); sibling(c, "0.9.0") },
		},
		"another class's role gets the rules that it lacks": {
			packages: packages{"0.9.0": {role("list")}, "1.0.0": {role("get")}},
			change:   func(c *cluster) { sibling(c, "1.0.0"); c.run("1.0.0", "0.9.0"); c.State.Head = "1.0.0" },
			writes:   "role 1.0.0",
		},

		"a lost record takes nothing down, runs no Job, and prunes what nobody needs": {
			packages: packages{"1.0.0": {configMap("old")}, "2.0.0": {server("two"), job("one")}},
			writes:   "server 2.0.0, delete old",
			head:     "2.0.0",
			change: func(c *cluster) {
				c.run("1.0.0")
				upTo2(c, "1.0.0")
				delete(c.objects, c.object("job").Key())
				c.run("2.0.0")
				c.State = record.Shared{}
			},
		},
		"a lost record waits for the Contexts": {packages: servers, head: "2.0.0", change: func(c *cluster) {
			upTo2(c, "1.0.0")
			c.State, c.AllReported, c.Class.Status.SharedVersion = record.Shared{}, false, "2.0.0"
		}},
		"a deleted class leaves only its CRDs, with no record too": {
			packages: packages{"1.0.0": {crd(), role("get"), hook}}, writes: "delete hook, delete role",
			change: func(c *cluster) {
				c.State, c.Deleting, c.Class.Status.SharedVersion = record.Shared{}, true, "1.0.0"
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t, test.packages)
			c.release("1.0.0")
			c.pass()
			test.change(c)
			if writes := c.pass(); writes != test.writes {
				t.Errorf("the writes are %q, want %q", writes, test.writes)
			}
			if head, want := cmp.Or(c.State.Head, "none"), cmp.Or(test.head, "1.0.0"); head != want {
				t.Errorf("the head is %s, want %s", head, want)
			}
			var refused string
			for subject, obstacle := range c.State.Refused {
				refused += fmt.Sprintf("%s %s: %s", subject, obstacle.Reason, obstacle.Message)
			}
			if !strings.HasPrefix(refused, test.refused) || (refused == "") != (test.refused == "") ||
				c.State.Trouble != nil {
				t.Errorf("refused: %q and %v, want %q", refused, c.State.Trouble, test.refused)
			}
			if again := c.pass(); again != "" && again != "release job" {
				t.Errorf("another pass writes %s", again)
			}
		})
	}
}

func TestRepairsSlowDownAndStallUntilTheOtherManagerStops(t *testing.T) {
	c := newCluster(t, packages{"1.0.0": {configMap("config")}})
	c.release("1.0.0")
	c.pass()
	var seconds []int
	for second := range 100 {
		c.object("config").Fingerprint = "changed"
		if c.pass() != "" {
			seconds = append(seconds, second)
		}
		c.now = c.now.Add(time.Second)
	}
	if got := fmt.Sprint(seconds); got != "[0 1 2 12 32 72]" {
		t.Errorf("repairs came at the seconds %s", got)
	}
	want := (&inventory.Interference{Manager: "rival", Pointer: "/data/a"}).Obstacle(c.object("config").Ref)
	if c.State.Trouble == nil || *c.State.Trouble != *want {
		t.Fatalf("the trouble is %v", c.State.Trouble)
	}

	// From here on there is a pass only when the last one asked for it.
	for passes := 0; !c.Memory.LookAt.IsZero() && passes < 10; passes++ {
		c.now = c.Memory.LookAt
		c.pass()
	}
	if c.State.Trouble != nil || !c.Memory.LookAt.IsZero() || c.object("config").Fingerprint == "changed" {
		t.Errorf("in the end: %v, %+v", c.State.Trouble, c.Memory)
	}
}

func TestSharedObjectsSettleAndServeWhatRuns(t *testing.T) {
	versions := []string{"3.0.0", "2.0.0", "1.0.0"}
	for seed := range uint64(50) {
		random, all := rand.New(rand.NewPCG(seed, 0)), packages{}
		for _, version := range versions {
			name := fmt.Sprint("n", random.IntN(2))
			all[version] = []string{role("v" + version), configMap(name), job(name), server(name), hook, crd(name)}
		}
		c, started := newCluster(t, all), map[string]bool{}
		for step := range 12 {
			var running []string
			switch random.IntN(5) {
			case 0, 1:
				c.release(versions[random.IntN(len(versions))])
			case 2:
				for _, version := range versions {
					if channel.Compare(version, c.State.Head) <= 0 && random.IntN(2) == 0 {
						running = append(running, version)
					}
				}
				c.run(running...)
			case 3:
				clear(c.objects)
				c.now = c.now.Add(time.Hour)
			case 4:
				c.Class.Spec.Rollout = &v1alpha1.Rollout{Hold: random.IntN(2) == 0}
			}
			if writes := c.pass(); strings.Contains(writes, "job ") {
				if content := c.object("job").Content; started[content] {
					t.Fatalf("seed %d, step %d: a Job runs again", seed, step)
				} else {
					started[content], c.object("job").Job = true, &inventory.JobEnd{}
				}
			}
			// A Job is let go in the pass after the one that has saved its outcome.
			if again := c.pass() + c.pass(); again != "" && again != "release job" {
				t.Fatalf("seed %d, step %d: a second pass writes %s", seed, step, again)
			}
			for _, revision := range c.InUse {
				rules := fmt.Sprint(c.whole[c.object("role").Key()].Object["rules"])
				if !strings.Contains(rules, revision.Version) || channel.Compare(c.State.Head, revision.Version) < 0 {
					t.Fatalf("seed %d, step %d: %s runs with the head at %s and the rules %s",
						seed, step, revision.Version, c.State.Head, rules)
				}
			}
		}
	}
}
