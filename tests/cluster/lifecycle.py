"""Choosing a backend, and keeping to one cluster on the machine at a time."""

import contextlib
import dataclasses
import fcntl
import json
import shutil
import sys
import tempfile
from pathlib import Path

from tests.cluster import programs
from tests.cluster.interface import Node
from tests.cluster.kind import KindCluster
from tests.cluster.namespaces.cluster import NamespaceCluster
from tests.cluster.programs import STATE

LOCK = Path(tempfile.gettempdir()) / "ldls-cluster.lock"
DESCRIPTION = STATE / "nodes.json"  # exists while a cluster is ready


def _backend():
    return KindCluster if programs.docker_is_running() else NamespaceCluster


def why_unavailable():
    """Why no cluster can run on this machine, or None."""
    return _backend().why_unavailable()


@contextlib.contextmanager
def _lock():
    with LOCK.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print(f"Waiting for the holder of {LOCK}", file=sys.stderr, flush=True)
            fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextlib.contextmanager
def running(nodes):
    """A fresh cluster with the given nodes, removed on the way out."""
    if reason := why_unavailable():
        raise RuntimeError(reason)
    cluster = _backend()(nodes)
    with _lock():
        _remove(cluster)  # an owner that was killed leaves its cluster behind
        shutil.rmtree(STATE, ignore_errors=True)
        cluster.logs.mkdir(parents=True)
        try:
            cluster.up()
            DESCRIPTION.write_text(json.dumps([dataclasses.asdict(node) for node in nodes]))
            yield cluster
        finally:
            _remove(cluster)


def attach():
    """The cluster that another process is running."""
    if not DESCRIPTION.exists():
        raise RuntimeError("no cluster is running: start one with `python -m tests.cluster up`")
    return _backend()([Node(**fields) for fields in json.loads(DESCRIPTION.read_text())])


def remove_leftovers():
    with _lock():
        _remove(_backend()([]))


def _remove(cluster):
    DESCRIPTION.unlink(missing_ok=True)
    cluster.down()
