package main

import (
	"flag"
	"fmt"
	"net"
	"time"
)

const waitTimeout = 30 * time.Second

// wait is the sidecar's postStart hook. The kubelet starts the controller when it returns, where a startup probe
// would take a second at least.
func wait(args []string) error {
	flags := flag.NewFlagSet("stagger-proxy wait", flag.ContinueOnError)
	listen := flags.String("listen", "", "the `IP:PORT` at which the proxy will serve")
	if err := parse(flags, args); err != nil {
		return err
	}
	address, err := parseListen(*listen)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(waitTimeout); ; time.Sleep(3 * time.Millisecond) {
		connection, err := net.DialTimeout("tcp4", address.String(), time.Second)
		if err == nil {
			return connection.Close()
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("the proxy did not start within %s: %w", waitTimeout, err)
		}
	}
}
