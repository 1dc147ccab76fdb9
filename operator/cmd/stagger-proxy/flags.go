package main

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/stagger-operator/stagger/operator/internal/proxy"
	"github.com/stagger-operator/stagger/operator/internal/proxy/statedir"
)

func parseFlags(args []string, getenv func(string) string) (options proxy.Options, version bool, err error) {
	flags := flag.NewFlagSet("stagger-proxy", flag.ContinueOnError)
	listen := flags.String("listen", "", "the loopback `IP:PORT` at which to serve")
	namespaces := flags.String("namespaces", "", "the one or two namespaces that the controller sees, with a comma")
	rules := flags.String("cluster-rules", "",
		"the cluster-wide reads that the controller holds, as RBAC rules in `JSON`")
	links := flags.String("links", "token,namespace", "the ServiceAccount's files to link to, with commas")
	flags.StringVar(&options.LinkDir, "link-dir", "/var/run/stagger/serviceaccount",
		"where the controller's containers have the files of --links")
	flags.StringVar(&options.StateDir, "state-dir", "/var/run/stagger/proxy",
		"a folder that outlives the proxy's restarts")
	flags.StringVar(&options.CAFile, "ca-file", "/var/run/secrets/kubernetes.io/serviceaccount/ca.crt",
		"the cluster's CA")
	flags.BoolVar(&version, "version", false, "print the version and exit")
	if err := parse(flags, args); err != nil || version {
		return options, version, err
	}

	var problems [5]error
	options.Listen, problems[0] = parseListen(*listen)
	options.Namespaces, problems[1] = parseNamespaces(*namespaces)
	options.ClusterRules, problems[2] = parseRules(*rules)
	options.Links, problems[3] = parseLinks(*links)
	options.APIServer, problems[4] = apiServer(getenv, options.Listen)
	return options, false, errors.Join(problems[:]...)
}

func parse(flags *flag.FlagSet, args []string) error {
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}
	return nil
}

func parseListen(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	if err != nil || !address.Addr().Is4() || !address.Addr().IsLoopback() || address.Port() == 0 {
		return address, fmt.Errorf("--listen is %q, but must be a loopback address such as 127.0.0.1:6443", text)
	}
	return address, nil
}

func parseNamespaces(text string) ([]string, error) {
	names := strings.Split(text, ",")
	if len(names) > 2 || slices.ContainsFunc(names, func(name string) bool {
		return len(validation.IsDNS1123Label(name)) > 0
	}) {
		return nil, fmt.Errorf("--namespaces is %q, but must name one namespace, or two with a comma", text)
	}
	return names, nil
}

func parseRules(text string) ([]proxy.Rule, error) {
	if text == "" {
		return nil, nil
	}
	var rules []proxy.Rule
	if err := json.Unmarshal([]byte(text), &rules); err != nil {
		return nil, fmt.Errorf("--cluster-rules must be a list of RBAC rules in JSON: %w", err)
	}
	for _, rule := range rules {
		if slices.Contains(slices.Concat(rule.APIGroups, rule.Resources, rule.Verbs), "*") {
			return nil, errors.New("--cluster-rules may have no * among groups, resources or verbs")
		}
		if slices.Contains(rule.ResourceNames, "") {
			return nil, errors.New("--cluster-rules may have no empty name among resourceNames")
		}
	}
	return rules, nil
}

func parseLinks(text string) ([]string, error) {
	if text == "" {
		return nil, nil
	}
	names := strings.Split(text, ",")
	for _, name := range names {
		if strings.Contains(name, "/") || slices.Contains([]string{"", ".", "..", statedir.CAName}, name) {
			return nil, fmt.Errorf("--links has %q, but takes only names of files other than %s", name, statedir.CAName)
		}
	}
	return names, nil
}

func apiServer(getenv func(string) string, listen netip.AddrPort) (string, error) {
	host, port := getenv("KUBERNETES_SERVICE_HOST"), getenv("KUBERNETES_SERVICE_PORT")
	if host == "" || port == "" {
		return "", errors.New("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must name the API server")
	}
	address := net.JoinHostPort(strings.Trim(host, "[]"), port)
	if address == listen.String() {
		return "", errors.New("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT name the proxy, not the API server")
	}
	return address, nil
}
