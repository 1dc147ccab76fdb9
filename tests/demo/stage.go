package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/stagger-operator/stagger/tests/harness/receiver"
	"github.com/stagger-operator/stagger/tests/harness/testcluster"
)

const stepTimeout = 2 * time.Minute

// A stage runs the steps of the story. After the first failure it does nothing more,
// so that the story reads without error handling.
type stage struct {
	ctx     context.Context
	cluster *testcluster.Cluster
	err     error
}

func (s *stage) say(text string) {
	if s.err == nil {
		fmt.Printf("\n# %s\n", strings.ReplaceAll(text, "\n", "\n# "))
	}
}

// kubectl prints a command, runs it and prints its output. No argument may hold a space.
func (s *stage) kubectl(command string) {
	if s.err != nil {
		return
	}
	fmt.Print("$ kubectl")
	for arg := range strings.FieldsSeq(command) {
		fmt.Print(" ", quote(arg))
	}
	fmt.Println()
	fmt.Print(s.run("", command))
}

func (s *stage) apply(manifest string) {
	if s.err == nil {
		fmt.Printf("$ kubectl apply -f - <<EOF\n%s\nEOF\n", strings.TrimSpace(manifest))
		fmt.Print(s.run(manifest, "apply -f -"))
	}
}

// run prints nothing.
func (s *stage) run(stdin, command string) (out string) {
	if s.err == nil {
		out, s.err = s.cluster.Kubectl(s.ctx, stdin, strings.Fields(command)...)
	}
	return out
}

func (s *stage) read(objects, jsonPath string) string {
	return s.run("", "get "+objects+" -o jsonpath="+jsonPath)
}

// check fails unless the objects show want right now.
func (s *stage) check(objects, jsonPath, want string) {
	if got := s.read(objects, jsonPath); s.err == nil && got != want {
		s.err = fmt.Errorf("%s of %s is %q, want %q", jsonPath, objects, got, want)
	}
}

// await waits until the objects show one of the wanted values.
func (s *stage) await(objects, jsonPath string, wanted ...string) {
	err := wait.PollUntilContextTimeout(s.ctx, 250*time.Millisecond, stepTimeout, true,
		func(context.Context) (bool, error) {
			return slices.Contains(wanted, s.read(objects, jsonPath)), s.err
		})
	if err != nil {
		s.check(objects, jsonPath, wanted[0])
	}
}

// showMessage waits for a message that has the words, and prints it as a chat would.
func (s *stage) showMessage(chat *receiver.Receiver, words ...string) {
	if s.err != nil {
		return
	}
	err := wait.PollUntilContextTimeout(s.ctx, 250*time.Millisecond, stepTimeout, true,
		func(context.Context) (bool, error) {
			return len(chat.Requests(words...)) > 0, nil
		})
	if err != nil {
		s.err = fmt.Errorf("the chat has the messages %q, want one with %q", chat.Requests(), words)
		return
	}
	var text string
	text, s.err = chat.Requests(words...)[0].ChatText()
	fmt.Printf("| %s\n", strings.ReplaceAll(text, "\n", "\n| "))
}

var plainWord = regexp.MustCompile(`^[\w./,:=-]+$`)

// quote makes a word safe to paste into a shell.
func quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
