package docs_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const (
	readme         = "README.md"
	gettingStarted = "docs/getting-started.md"

	demoCommand      = "make demo"
	clusterCommand   = "make local-cluster"
	dashboardCommand = "kubectl stagger ui"
	// CI runs this one, and with it these tests.
	testCommand = "make test"
)

// testedApart are the commands that are no steps, because they run for long or until Ctrl-C.
var testedApart = []string{demoCommand, clusterCommand, dashboardCommand, testCommand}

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// Markdown has other ways to write a block, and the tests would run none of them.
	otherBlock = regexp.MustCompile("```|~~~|<pre|<code|\n\n(    |\t)")
	inlineCode = regexp.MustCompile("`([^`]+)`")
	// A word with arguments is taken for a command, and so is a script. A field such as "paused: true" is not.
	commandLike     = regexp.MustCompile(`^([\w./-]+\s|(\./|bin/|scripts/)\S+$)`)
	trailingComment = regexp.MustCompile(` +#.*`)
)

// A step is a block of commands, and all that it prints.
type step struct{ script, prints string }

// A page is what a reader can run or apply.
type page struct {
	steps     []step
	manifests []string
}

// readReadme lets the README name the commands that getting started runs.
func readReadme(t *testing.T) page {
	t.Helper()
	return readPage(t, readme, readPage(t, gettingStarted).steps...)
}

func readPage(t *testing.T, path string, runElsewhere ...step) page {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(testcluster.RepoRoot(), path))
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parsePage(string(text), runElsewhere...)
	if err != nil {
		t.Fatalf("%s: %v", path, err)
	}
	return parsed
}

// parsePage fails if the text has a command that is neither in a step nor tested apart.
func parsePage(text string, runElsewhere ...step) (p page, err error) {
	blocks := fencedBlock.FindAllStringSubmatch(text, -1)
	for len(blocks) > 0 {
		language, content := blocks[0][1], blocks[0][2]
		blocks = blocks[1:]
		switch {
		case language == "yaml":
			p.manifests = append(p.manifests, content)
		case language == "sh" && len(blocks) > 0 && blocks[0][1] == "text":
			p.steps = append(p.steps, step{script: content, prints: blocks[0][2]})
			blocks = blocks[1:]
		case language == "sh":
			for line := range strings.Lines(trailingComment.ReplaceAllString(content, "")) {
				if !slices.Contains(testedApart, strings.TrimSpace(line)) {
					err = errors.Join(err, fmt.Errorf("no test runs %q; show its output in a text block", line))
				}
			}
		default:
			err = errors.Join(err, fmt.Errorf("no test reads this block:\n%s", content))
		}
	}
	prose := fencedBlock.ReplaceAllString(text, "")
	if found := otherBlock.FindString(prose); found != "" {
		err = errors.Join(err, fmt.Errorf("no test reads the block that starts with %q", found))
	}
	for _, code := range inlineCode.FindAllStringSubmatch(prose, -1) {
		if commandLike.MatchString(code[1]) && !isRun(code[1], slices.Concat(p.steps, runElsewhere)) {
			err = errors.Join(err, fmt.Errorf("no test runs %q, which the text names", code[1]))
		}
	}
	return p, err
}

// isRun also accepts the first words of a step's command, as a sentence would name it.
func isRun(command string, steps []step) bool {
	command = strings.Join(strings.Fields(command), " ")
	return slices.Contains(testedApart, command) || slices.ContainsFunc(steps, func(s step) bool {
		return strings.Contains("\n"+strings.ReplaceAll(s.script, "\n", " \n"), "\n"+command+" ")
	})
}

// This holds even where the charts are absent, and the pages cannot be followed.
func TestThePagesHaveNoUntestedCommand(t *testing.T) {
	if len(readReadme(t).manifests) == 0 || len(readPage(t, gettingStarted).steps) == 0 {
		t.Error("the README has no manifest, or getting started has no step")
	}
}

func TestAnUntestedCommandIsNoticed(t *testing.T) {
	const tested = "Run `make demo`, or `kubectl get` with `paused: true`.\n\n```sh\nmake test  # all\n```\n\n" +
		"```sh\nkubectl get ctx\n```\n\n```text\nNAME\n```\n\n"
	if _, err := parsePage(tested); err != nil {
		t.Fatal(err)
	}
	for name, added := range map[string]string{
		"another target":           "```sh\nmake demo\nmake push\n```\n",
		"a command without output": "```sh\nkubectl delete ctx example\n```\n",
		"another language":         "```console\n$ kubectl get ctx\n```\n",
		"no language":              "```\nkubectl get ctx\n```\n",
		"output without a command": "```text\n$ kubectl get ctx\n```\n",
		"a block in a list":        "- Run:\n  ```sh\n  kubectl get ctx\n  ```\n",
		"an indented block":        "Run:\n\n    kubectl get ctx\n",
		"a command in a sentence":  "Then run `helm\nlist`.\n",
		"a script in a sentence":   "Then run `scripts/e2e`.\n",
		"one more argument":        "Then run `kubectl get ctx -A`.\n",
	} {
		if _, err := parsePage(tested + added); err == nil {
			t.Errorf("%s goes unnoticed", name)
		}
	}
}
