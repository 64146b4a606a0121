"""Pods' own pull secrets, read only with `--pod-pull-secrets`."""

import asyncio
import base64
from collections.abc import Callable
from urllib.parse import quote

from extender.kube.api import Api, ApiError

SECRET_TIMEOUT_S = 5.0


def secret_reader(api: Api) -> Callable[[str, str], bytes | None]:
    """The resolver reads pods' pull secrets from a worker thread."""
    loop = asyncio.get_running_loop()

    async def read(namespace: str, name: str) -> bytes | None:
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}/secrets/{quote(name, safe='')}"
        try:
            async with api.get(path, {}, SECRET_TIMEOUT_S) as response:
                data = (await response.json()).get("data") or {}
        except ApiError as error:
            if error.status == 404:
                return None
            raise
        encoded = data.get(".dockerconfigjson") or data.get(".dockercfg")
        return base64.b64decode(encoded) if encoded else None

    return lambda namespace, name: asyncio.run_coroutine_threadsafe(read(namespace, name), loop).result(
        2 * SECRET_TIMEOUT_S
    )
