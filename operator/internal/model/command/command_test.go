package command_test

import (
	"testing"

	"github.com/stagger-operator/stagger/operator/internal/model/command"
)

func TestApproveCommandQuotesForTheShell(t *testing.T) {
	if got := command.Approve("c", "it's $prod", "1.0.0"); got != `kubectl stagger approve c --wave 'it'\''s $prod' --version 1.0.0` {
		t.Error(got)
	}
}
