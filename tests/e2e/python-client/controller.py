"""A controller on the official Python client, which believes that it runs cluster-wide. It is a fixture of tests/e2e.

  controller.py run          holds a Lease, and marks every ConfigMap that has the label "mark"
  controller.py namespaces   prints the names of all Namespaces
  controller.py list KIND    lists a core kind in all namespaces, and prints the answer's status
  controller.py direct URL   lists ConfigMaps in all namespaces at that server, and prints the answer's status
"""

import os
import signal
import sys
import time
from pathlib import Path
from types import FrameType

from kubernetes import client, config, watch
from urllib3.exceptions import HTTPError

NAMESPACE_FILE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
LEASE = "python-client"
# Long enough that a proxy which ended together with the controller would be gone before the Lease is released.
SHUTDOWN_SECONDS = 3
RETRY_SECONDS = 0.5


def connect(server: str | None = None) -> client.ApiClient:
    configuration = client.Configuration()
    config.load_incluster_config(configuration)
    # Version 35 of the client reads HTTPS_PROXY, but forgets NO_PROXY just after it has read it.
    configuration.no_proxy = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    if server:
        # The hook that renews the token would put the address back.
        configuration.refresh_api_key_hook = None
        configuration.host = server
    return client.ApiClient(configuration)


def set_lease_holder(api: client.ApiClient, holder: str) -> None:
    leases, namespace = client.CoordinationV1Api(api), NAMESPACE_FILE.read_text()
    lease = {"metadata": {"name": LEASE}, "spec": {"holderIdentity": holder}}
    try:
        leases.patch_namespaced_lease(LEASE, namespace, lease)
    except client.ApiException as error:
        if error.status != 404:
            raise
        leases.create_namespaced_lease(namespace, lease)


def mark(core: client.CoreV1Api, config_map: client.V1ConfigMap) -> None:
    metadata = config_map.metadata
    print(f"saw {metadata.namespace}/{metadata.name}", flush=True)
    if "marked-by" not in (metadata.annotations or {}):
        patch = {"metadata": {"annotations": {"marked-by": NAMESPACE_FILE.read_text()}}}
        core.patch_namespaced_config_map(metadata.name, metadata.namespace, patch)


def list_and_watch(core: client.CoreV1Api) -> None:
    listed = core.list_config_map_for_all_namespaces(label_selector="mark")
    for config_map in listed.items:
        mark(core, config_map)
    for event in watch.Watch().stream(
        core.list_config_map_for_all_namespaces,
        label_selector="mark",
        resource_version=listed.metadata.resource_version,
    ):
        if event["type"] != "DELETED":
            mark(core, event["object"])


def stop(_number: int, _frame: FrameType | None) -> None:
    sys.exit()


def run() -> None:
    signal.signal(signal.SIGTERM, stop)
    api = connect()
    set_lease_holder(api, os.environ["POD_NAME"])
    try:
        while True:
            try:
                list_and_watch(client.CoreV1Api(api))
            except (client.ApiException, HTTPError) as error:
                print(f"listing again after: {error}", flush=True)
                time.sleep(RETRY_SECONDS)
    except SystemExit:
        time.sleep(SHUTDOWN_SECONDS)
        set_lease_holder(api, "")


def status_of_list(api: client.ApiClient, kind: str) -> int:
    try:
        getattr(client.CoreV1Api(api), f"list_{kind}_for_all_namespaces")()
    except client.ApiException as error:
        return int(error.status)
    return 200


def main() -> None:
    match sys.argv[1:]:
        case ["run"]:
            run()
        case ["namespaces"]:
            print(*sorted(item.metadata.name for item in client.CoreV1Api(connect()).list_namespace().items))
        case ["list", kind]:
            print(status_of_list(connect(), kind))
        case ["direct", server]:
            print(status_of_list(connect(server), "config_map"))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
