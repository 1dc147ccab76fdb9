package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/stagger-operator/stagger/tests/harness/chartrepo"
	"github.com/stagger-operator/stagger/tests/harness/receiver"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const (
	oldVersion    = "1.0.0"
	newVersion    = "1.1.0"
	brokenVersion = "1.1.1"
	fixedVersion  = "1.1.2"

	class = "controllerclass example"
	// Stagger picks the first by name among teams that are alike.
	canary, follower = "team-a", "team-b"

	// identity changes if a workload is edited, or a pod is replaced or restarted.
	identity = "{.items[*].metadata.uid}{.items[*].metadata.generation}" +
		"{.items[*].status.containerStatuses[*].restartCount}"
)

func tell(s *stage, repository *chartrepo.Server) {
	offerChart(s, repository)
	startThreeTeams(s)
	untouched := s.read(workloadOf("team-c"), identity)
	upgradeOne(s)
	pauseOne(s)
	sleepAndWake(s)
	catchBrokenVersion(s, repository)
	rollOutFix(s, repository)

	s.say("Through all of this, team-c kept the pod that it started with.")
	s.kubectl("get pods -A -l stagger.dev/context=example -L stagger.dev/namespace,stagger.dev/version")
	s.check(workloadOf("team-c"), identity, untouched)
	awaitRunning(s, "team-c", oldVersion)
}

func offerChart(s *stage, repository *chartrepo.Server) {
	publish(s, repository, oldVersion)
	publish(s, repository, newVersion)
	s.run(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: demo-ca}\nstringData: {ca.crt: %q}",
		repository.CA()),
		"-n "+testcluster.OperatorNamespace+" create -f -")

	s.say("A controller is published as an ordinary Helm chart, examples/example-chart, " +
		"in a repository on this machine.\n" +
		"An admin offers it to the cluster's teams.")
	s.apply(fmt.Sprintf(`
apiVersion: stagger.dev/v1alpha1
kind: ControllerClass
metadata: {name: example}
spec:
  source:
    url: %s
    chart: example
    secretRef: {name: demo-ca}
    interval: 3s
  allowedVersions: ">=1.0.0 <2"
  helm:
    values:
      watchNamespace: ${NAMESPACE}`, repository.URL))

	s.say("Each team's copy will run in a namespace of its own, with rights only in that team's.")
	s.kubectl("stagger check example")
}

func startThreeTeams(s *stage) {
	s.say("Each team asks for its own copy. Two pin a version; team-b takes the newest release.")
	teams := []struct{ namespace, spec, runs string }{
		{"team-a", "{version: " + oldVersion + "}", oldVersion},
		{"team-b", "{}", newVersion},
		{"team-c", "{version: " + oldVersion + "}", oldVersion},
	}
	for _, team := range teams {
		s.kubectl("create namespace " + team.namespace)
		s.apply(fmt.Sprintf(`
apiVersion: stagger.dev/v1alpha1
kind: Context
metadata: {name: example, namespace: %s}
spec: %s`, team.namespace, team.spec))
	}
	for _, team := range teams {
		awaitRunning(s, team.namespace, team.runs)
	}
	s.kubectl("get ctx -A")

	s.say("The controller reconciles Widgets, and signs each with its version.")
	var widgets []string
	for _, team := range teams {
		widgets = append(widgets, widget(team.namespace))
	}
	s.apply(strings.Join(widgets, "\n---"))
	for _, team := range teams {
		s.await(widgetOf(team.namespace), "{.status.controllerVersion}", team.runs)
	}
	s.kubectl("get widgets -A")
}

func widget(namespace string) string {
	return fmt.Sprintf(`
apiVersion: example.stagger.dev/v1alpha1
kind: Widget
metadata: {name: greeting, namespace: %s}
spec: {message: hello}`, namespace)
}

func upgradeOne(s *stage) {
	s.say("team-a drops its pin, and upgrades alone.")
	s.kubectl(`-n team-a patch ctx example --type merge -p {"spec":{"version":null}}`)
	awaitRunning(s, "team-a", newVersion)
	s.await(widgetOf("team-a"), "{.status.controllerVersion}", newVersion)
	s.kubectl("get widgets -A")
}

func pauseOne(s *stage) {
	s.say("team-b pauses. Paused means that no pod of its controller is left.")
	s.kubectl(`-n team-b patch ctx example --type merge -p {"spec":{"paused":true}}`)
	s.kubectl("-n team-b wait ctx/example --for condition=Paused --timeout 2m")
	s.check(livePodsOf("team-b"), "{.items[*].metadata.name}", "")
	s.kubectl("get ctx -A")

	s.say("Two teams edit their Widgets. team-b's no longer follows.")
	for _, namespace := range []string{"team-b", "team-a"} {
		s.kubectl("-n " + namespace + ` patch widget greeting --type merge -p {"spec":{"message":"goodbye"}}`)
	}
	s.await(widgetOf("team-a"), "{.status.observedMessage}", "goodbye")
	s.kubectl("get widgets -A")
	s.check(widgetOf("team-b"), "{.status.observedMessage}", "hello")

	s.say("team-b resumes, and its Widget catches up.")
	s.kubectl(`-n team-b patch ctx example --type merge -p {"spec":{"paused":false}}`)
	s.await(widgetOf("team-b"), "{.status.observedMessage}", "goodbye")
	awaitRunning(s, "team-b", newVersion)
	s.kubectl("-n team-b get widgets")
}

func sleepAndWake(s *stage) {
	s.say("The admin lets a controller sleep while its namespace has no Widget. team-b deletes its last one.")
	s.kubectl(`patch controllerclass example --type merge -p {"spec":{"sleep":{"when":"Empty","after":"2s"}}}`)
	s.kubectl("-n team-b delete widget greeting")
	s.kubectl("-n team-b wait ctx/example --for condition=Sleeping --timeout 2m")
	s.check(livePodsOf("team-b"), "{.items[*].metadata.name}", "")
	s.kubectl("stagger status example")

	s.say("A new Widget wakes the controller, which then reconciles it.")
	s.apply(widget("team-b"))
	s.await(widgetOf("team-b"), "{.status.controllerVersion}", newVersion)
	awaitRunning(s, "team-b", newVersion)
	s.check(contextOf("team-b"), "{.status.sleep.lastWakeUp.cause}", "ObjectChanged")
	s.kubectl("get ctx -A -o wide")
}

func catchBrokenVersion(s *stage, repository *chartrepo.Server) {
	chat := receiver.Start()
	defer chat.Close()
	secret := chat.Secret(testcluster.OperatorNamespace, "chat")
	s.run(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: chat}\nstringData: {url: %q, ca.crt: %q}",
		secret.Data["url"], secret.Data["ca.crt"]),
		"-n "+secret.Namespace+" create -f -")

	s.say("The class has no waves, so Stagger tries each new version in one namespace that it picks.\n" +
		"That takes five minutes by default, which this demo cuts to ten seconds.\n" +
		"The admin adds a probe: a Widget that a new version must make ready. " +
		"A halt is to be announced in a chat, which this demo plays.")
	s.kubectl(`patch controllerclass example --type merge -p ` +
		`{"spec":{"rollout":{"firstSoak":"10s","checks":{"probe":{"timeout":"15s","objects":[` +
		`{"apiVersion":"example.stagger.dev/v1alpha1","kind":"Widget","metadata":{"name":"${PROBE}"}}]}}}}}`)
	s.kubectl(`patch controllerclass example --type merge -p ` +
		`{"spec":{"notifications":[{"secretRef":{"name":"chat"},"format":"Slack","events":["Halted"]}]}}`)
	s.kubectl("stagger notify test example")
	s.await(class, "{.status.observedGeneration}", s.read(class, "{.metadata.generation}"))
	spared := s.read(workloadOf(follower), identity)

	s.say("Version " + brokenVersion + " appears in the repository. Its Role lacks create on ConfigMaps. " +
		"Only the canary tries it.\n" +
		"There its pod is Ready and the old Widget is fine, but the probe's Widget fails.")
	publish(s, repository, brokenVersion)
	s.await("widgets -l stagger.dev/probe -n "+canary, "{.items[*].status.conditions[?(@.type==\"Ready\")].reason}",
		"NotWritten")
	s.kubectl("get pods -A -l stagger.dev/namespace=" + canary + " -L stagger.dev/version")
	s.kubectl("-n " + canary + " get widgets -o custom-columns=NAME:.metadata.name," +
		`READY:.status.conditions[?(@.type=="Ready")].status,CONTROLLER:.status.controllerVersion`)

	s.say("The canary is rolled back. The old version passes the same probe, so the new one is to blame.\n" +
		"It halts before it reaches " + follower + ".")
	s.await(contextOf(canary), statusAndReason("Stalled"), "True/RolledBack")
	s.await(class, statusAndReason("Stalled"), "True/Halted")
	s.await(widgetOf(canary), "{.status.controllerVersion}", newVersion)
	s.kubectl("stagger status example")
	s.check(contextOf(canary), `{.status.currentVersion}/{.status.checks[?(@.name=="probe")].state}`,
		newVersion+"/Failed")
	s.check(workloadOf(follower), identity, spared)

	s.say("The chat gets this message:")
	s.showMessage(chat, brokenVersion, "probe")
}

func rollOutFix(s *stage, repository *chartrepo.Server) {
	s.say("Version " + fixedVersion + " mends the Role. It passes in one namespace, and then reaches the other.")
	publish(s, repository, fixedVersion)
	// The count is 1 only during the soak, which a busy machine could miss.
	s.await(class, `{.status.rollouts[?(@.version=="`+fixedVersion+`")].waves[0].updated}`, "1", "2")
	s.kubectl("stagger status example")
	for _, namespace := range []string{canary, follower} {
		awaitRunning(s, namespace, fixedVersion)
		s.await(widgetOf(namespace), "{.status.controllerVersion}", fixedVersion)
	}
	s.kubectl("get widgets -A")
}

// publish releases the example chart under a version. The broken one's controller cannot create ConfigMaps.
func publish(s *stage, repository *chartrepo.Server, version string) {
	files, err := chartrepo.Example(version)
	s.err = cmp.Or(s.err, err)
	if s.err != nil {
		return
	}
	if version == brokenVersion {
		files["templates/rbac.yaml"] = strings.Replace(files["templates/rbac.yaml"], "create, update, ", "update, ", 1)
	}
	repository.Publish("example", version, chartrepo.Pack(files))
}

func awaitRunning(s *stage, namespace, version string) {
	s.await(contextOf(namespace), "{.status.phase}/{.status.currentVersion}", "Running/"+version)
}

func statusAndReason(condition string) string {
	return fmt.Sprintf(`{.status.conditions[?(@.type==%[1]q)].status}/{.status.conditions[?(@.type==%[1]q)].reason}`,
		condition)
}

func contextOf(namespace string) string { return "-n " + namespace + " ctx example" }

func widgetOf(namespace string) string { return "-n " + namespace + " widget greeting" }

func workloadOf(namespace string) string {
	return "deployments,pods -A -l stagger.dev/namespace=" + namespace
}

func livePodsOf(namespace string) string {
	return "pods -A -l stagger.dev/namespace=" + namespace +
		" --field-selector status.phase!=Succeeded,status.phase!=Failed"
}
