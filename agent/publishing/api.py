"""The agent's few requests. Replies are decoded from raw JSON, to the fields used."""

from collections.abc import Iterator
from pathlib import Path
from typing import TypeVar

import msgspec
import urllib3
import yaml
from kubernetes import client, config

from ldls.errors import InputError
from ldls.formats import inventory
from ldls.formats.inventory import API_PATH, Inventory, NodeInventory

TIMEOUT_S = (3, 10)  # to connect, to read
PAGE_ITEMS = 10

Reply = TypeVar("Reply")


class ApiError(Exception):
    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class _Metadata(msgspec.Struct, rename={"remaining": "remainingItemCount", "next_page": "continue"}):
    uid: str = ""
    remaining: int = 0
    next_page: str = ""


class _NodeInfo(msgspec.Struct, rename="camel"):
    container_runtime_version: str = ""


class _NodeStatus(msgspec.Struct, rename="camel"):
    node_info: _NodeInfo = msgspec.field(default_factory=_NodeInfo)


class Node(msgspec.Struct):
    metadata: _Metadata
    status: _NodeStatus = msgspec.field(default_factory=_NodeStatus)


class _Page(msgspec.Struct):
    metadata: _Metadata
    items: list[NodeInventory]


def load_configuration(kubeconfig: Path | None) -> client.Configuration:
    configuration = client.Configuration()
    try:
        if kubeconfig:
            config.load_kube_config(str(kubeconfig), client_configuration=configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration)
    except (config.ConfigException, yaml.YAMLError, OSError, ValueError, TypeError, AttributeError) as error:
        if kubeconfig:
            raise InputError(
                f"--kubeconfig {kubeconfig}: {error}; give a file that kubectl accepts"
            ) from None
        raise InputError(f"not in a pod with a service account ({error}); give --kubeconfig FILE") from None
    configuration.retries = False  # a retry has to wait for the node's turn
    return configuration


class Api:
    def __init__(self, configuration: client.Configuration, node_name: str) -> None:
        self.node_name = node_name
        self._client = client.ApiClient(configuration)
        self._client.user_agent = "ldls-agent"

    def node(self) -> Node:
        # Version 0 is served from the API server's cache.
        return self._request("GET", f"/api/v1/nodes/{self.node_name}", Node, {"resourceVersion": "0"})

    def fleet_size(self) -> int:
        return 1 + self._request("GET", "/api/v1/nodes", _Page, {"limit": "1"}).metadata.remaining

    def own_inventory(self) -> Inventory | None:
        try:
            resource = self._request("GET", f"{API_PATH}/{self.node_name}", NodeInventory, {})
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        return _readable(resource)

    def other_inventories(self) -> Iterator[Inventory]:
        query = {"limit": str(PAGE_ITEMS)}
        while True:
            page = self._request("GET", API_PATH, _Page, query)
            others = (item for item in page.items if item.metadata.name != self.node_name)
            yield from filter(None, map(_readable, others))
            if not page.metadata.next_page:
                return
            query["continue"] = page.metadata.next_page

    def write(self, held: Inventory) -> None:
        """Create or replace the inventory, owned by the Node as it is now: a re-added one has a new UID."""
        resource = inventory.to_resource(self.node_name, held, node_uid=self.node().metadata.uid)
        # Not server-side apply, which would keep for ever a field that someone else had set.
        owners = resource["metadata"]["ownerReferences"]
        patch = [
            {"op": "add", "path": "/spec", "value": resource["spec"]},
            {"op": "add", "path": "/metadata/ownerReferences", "value": owners},
        ]
        try:
            self._request("PATCH", f"{API_PATH}/{self.node_name}", msgspec.Raw, {}, patch)
        except ApiError as error:
            if error.status != 404:
                raise
            self._request("POST", API_PATH, msgspec.Raw, {}, resource)

    def _request(
        self, method: str, path: str, reply: type[Reply], query: dict[str, str], body: object = None
    ) -> Reply:
        content_type = "application/json-patch+json" if method == "PATCH" else "application/json"
        headers = {"Accept": "application/json", "Content-Type": content_type}
        try:
            request = self._client.param_serialize(
                method,
                path,
                query_params=query,
                header_params=headers,
                body=body,
                auth_settings=["BearerToken"],
            )
            response = self._client.call_api(*request, _request_timeout=TIMEOUT_S)
            data = response.read()
            if response.status >= 300:
                cause = data[:400].decode(errors="replace").strip()
                raise ApiError(f"{method} {path}: {response.status} {cause}", response.status)
            return msgspec.json.decode(data, type=reply)
        except (urllib3.exceptions.HTTPError, client.ApiException, OSError, msgspec.DecodeError) as error:
            raise ApiError(f"{method} {path}: {error}") from None


def _readable(resource: NodeInventory) -> Inventory | None:
    try:
        return inventory.decode(resource.spec)
    except ValueError:
        return None
