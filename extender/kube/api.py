"""Raw requests through the official client, which supplies the credentials, TLS and proxy settings."""

import os
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path

import aiohttp
import yaml
from kubernetes.aio import client, config

from ldls.errors import InputError

CONNECT_TIMEOUT_S = 5.0


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"HTTP {status}: {message}")
        self.status = status


class Api:
    def __init__(self, configuration: client.Configuration) -> None:
        self._client = client.ApiClient(configuration)

    @asynccontextmanager
    async def get(
        self, path: str, query: Mapping[str, str | int], timeout_s: float, *, reuse: bool = True
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """The response, unread. The timeout is our own: a server's means nothing once the network is cut."""
        request = await self._client.param_serialize(
            "GET",
            path,
            query_params=list(query.items()),
            header_params={"Accept": "application/json", **({} if reuse else {"Connection": "close"})},
            auth_settings=["BearerToken"],
        )
        timeout = aiohttp.ClientTimeout(total=timeout_s, connect=CONNECT_TIMEOUT_S)
        async with (await self._client.call_api(*request, _request_timeout=timeout)).response as response:
            if response.status != 200:
                raise ApiError(response.status, (await response.content.read(400)).decode(errors="replace"))
            yield response

    async def close(self) -> None:
        await self._client.close()


async def connect(kubeconfig: Path | None) -> Api:
    """Use the file given, else $KUBECONFIG, else ~/.kube/config, else the pod's service account."""
    default = Path("~/.kube/config").expanduser()
    file = str(kubeconfig or os.environ.get("KUBECONFIG") or (default if default.exists() else ""))
    configuration = client.Configuration()
    try:
        if file:
            await config.load_kube_config(file, client_configuration=configuration, persist_config=False)
        else:
            config.load_incluster_config(configuration)
            # HTTPS_PROXY is for registries. aiohttp would use it here too, knowing no ranges in NO_PROXY.
            configuration.client_session_kwargs = {"trust_env": False}
        return Api(configuration)
    except (config.ConfigException, OSError, ValueError, TypeError, yaml.YAMLError) as error:
        source = file or "no kubeconfig, and not inside a cluster"
        raise InputError(f"{source}: {error}; pass --kubeconfig FILE, or --snapshot FILE") from error
