"""A Ray cluster on this machine that contacts nothing but loopback, given the environment of conftest.py."""

import contextlib
import secrets
import tempfile
from collections.abc import Iterator
from typing import Any

import pytest
import ray
from ray._private.accelerators import get_all_accelerator_resource_names
from ray.cluster_utils import Cluster

LOOPBACK = "127.0.0.1"


def add_node(cluster: Any, **arguments: Any) -> Any:
    # Ray looks only for accelerators whose count is not given, and may ask a cloud about those.
    none = dict.fromkeys(get_all_accelerator_resource_names() - {"GPU"}, 0)
    return cluster.add_node(node_ip_address=LOOPBACK, num_cpus=1, num_gpus=0, resources=none, **arguments)


@contextlib.contextmanager
def head_node() -> Iterator[Any]:
    # The paths of Ray's sockets must be short.
    with tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("RAY_TMPDIR", folder)
            patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())  # Else Ray writes one to the home folder.
            # This server asks cloud metadata addresses where it is, even with the dashboard and statistics off.
            patch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)
            cluster = Cluster()
            try:
                add_node(cluster, include_dashboard=False, no_monitor=True)
                ray.init(address=cluster.address, _node_ip_address=LOOPBACK)
                yield cluster
            finally:
                ray.shutdown()
                cluster.shutdown()  # type: ignore[no-untyped-call]
