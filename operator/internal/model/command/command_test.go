package command_test

import (
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/model/command"
)

func TestApproveCommandQuotesForTheShell(t *testing.T) {
	got := command.Approve("c", "it's $prod", "1.0.0")
	if got != `kubectl stagger approve c --wave 'it'\''s $prod' --version 1.0.0` {
		t.Error(got)
	}
}
