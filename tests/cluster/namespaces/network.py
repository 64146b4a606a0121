"""The cluster's wires. Nothing is added to the host's own network.

registry ═ a shaped link for each ═ nodeN ─ bridge ─ control plane
10.78.0.1        10.78.N.0/30       10.77.0.(10+N)   10.77.0.1
                                    pods 10.244.N.0/24
"""

import contextlib
import ctypes
import os
from pathlib import Path

from tests.cluster.shell import run

NAMESPACES = Path("/run/netns")
PREFIX = "ldls-test-"
CONTROL, REGISTRY = "control", "registry"
CONTROL_IP, REGISTRY_IP = "10.77.0.1", "10.78.0.1"
POD_CIDR, SERVICE_CIDR, API_SERVICE_IP = "10.244.0.0/16", "10.96.0.0/16", "10.96.0.1"
CONTROL_LINK = 250  # the control plane's link to the registry is numbered like a node's


def node_ip(number):
    return f"10.77.0.{10 + number}"


def pod_cidr(number):
    return f"10.244.{number}.0/24"


def enter_command(name):
    return ["nsenter", f"--net={NAMESPACES / (PREFIX + name)}"]


@contextlib.contextmanager
def entered(name):
    """Move the calling thread into a network namespace. Sockets opened there keep working afterwards."""
    with Path("/proc/thread-self/ns/net").open() as home, (NAMESPACES / (PREFIX + name)).open() as target:
        _setns(target)
        try:
            yield
        finally:
            _setns(home)


def _setns(file):  # os.setns needs Python 3.12
    if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), 0):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def create(nodes):
    numbers = dict(enumerate(nodes, 1))
    for name in (CONTROL, REGISTRY, *nodes):
        run("ip", "netns", "add", PREFIX + name)
        _ip(name, "link set lo up")
    _ip(REGISTRY, f"address add {REGISTRY_IP}/32 dev lo")
    _link_to_registry(CONTROL, CONTROL_LINK)
    _ip(
        CONTROL,
        "link add br0 address 02:00:0a:4d:00:01 type bridge",  # else its address changes as ports join
        f"address add {CONTROL_IP}/24 dev br0",
        "link set br0 up",
        *(f"route add {pod_cidr(number)} via {node_ip(number)}" for number in numbers),
        f"route add {SERVICE_CIDR} via {node_ip(1)}",  # that node's kube-proxy does the rest
    )
    for number, node in numbers.items():
        _ip(
            CONTROL,
            f"link add {node} type veth peer eth0 netns {PREFIX}{node}",
            f"link set {node} master br0 up",
        )
        _ip(
            node,
            f"address add {node_ip(number)}/24 dev eth0",
            "link set eth0 up",
            f"route add {SERVICE_CIDR} dev eth0",  # without a route, a packet never gets as far as DNAT
            *(f"route add {pod_cidr(other)} via {node_ip(other)}" for other in numbers if other != number),
        )
        _link_to_registry(node, number)
        with entered(node):
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")


def _link_to_registry(name, number):
    near, far = f"10.78.{number}.1", f"10.78.{number}.2"
    _ip(
        REGISTRY,
        f"link add {name} type veth peer registry netns {PREFIX}{name}",
        f"address add {near}/30 dev {name}",
        f"link set {name} up",
        f"route add {pod_cidr(number)} via {far}",
    )
    _ip(
        name,
        f"address add {far}/30 dev registry",
        "link set registry up",
        f"route add {REGISTRY_IP} via {near}",
    )


def set_rate(node, mbps):
    bucket = ["tbf", "rate", f"{mbps}mbit", "burst", "256kb", "latency", "100ms"]
    run("tc", "-netns", PREFIX + REGISTRY, "qdisc", "replace", "dev", node, "root", *bucket)


def remove():
    for namespace in NAMESPACES.glob(f"{PREFIX}*"):
        run("ip", "netns", "delete", namespace.name)


def _ip(name, *commands):
    run("ip", "-netns", PREFIX + name, "-batch", "-", input="\n".join(commands) + "\n")
