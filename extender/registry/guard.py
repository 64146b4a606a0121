"""Pod authors choose registry hosts, so the extender must not be their way to loopback or cloud metadata."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

_LOCAL_NETWORKS = tuple(
    ip_network(network)
    for network in (
        *("0.0.0.0/8", "127.0.0.0/8", "::/96"),  # this host
        *("169.254.0.0/16", "fe80::/10"),  # link-local, with most clouds' metadata
        *("224.0.0.0/4", "255.255.255.255/32", "ff00::/8"),  # multicast and broadcast
        # Metadata outside link-local: AWS and Google over IPv6, Alibaba, Azure.
        *("fd00:ec2::/32", "fd20:ce::254/128", "100.100.100.200/32", "168.63.129.16/32"),
    )
)
_CARRYING_IPV4 = (ip_network("::ffff:0:0/96"), ip_network("64:ff9b::/96"))  # mapped, NAT64


class LocalAddressError(OSError):
    """A connection to a local address was stopped before any packet left."""


def is_local_address(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and any(address in network for network in _CARRYING_IPV4):
        address = IPv4Address(address.packed[-4:])
    return any(address in network for network in _LOCAL_NETWORKS)


def is_local_name(host: str) -> bool:
    """What can be told without DNS: all that we have when a proxy resolves names for us."""
    host = host.rstrip(".").lower()
    with suppress(OSError, ValueError):
        return is_local_address(host if ":" in host else socket.inet_ntoa(socket.inet_aton(host)))
    return host in ("localhost", "metadata.google.internal") or host.endswith(".localhost")


def guarded_socket(address_info: tuple[Any, ...]) -> socket.socket:
    """Checks the very address that is about to be dialled, so a changing DNS answer cannot slip past."""
    family, kind, protocol, _, address = address_info
    if is_local_address(address[0]):
        raise LocalAddressError("local address")
    return socket.socket(family, kind, protocol)
