import argparse
import base64
import json

import pytest

from extender.registry import options
from extender.registry.errors import RegistryError
from ldls.images.platforms import Platform
from ldls.images.reference import parse
from tests.registry.mock import PASSWORD, USER

AMD64, ARM64 = Platform("linux", "amd64"), Platform("linux", "arm64")


def arguments(*flags):
    parser = argparse.ArgumentParser()
    options.add_arguments(parser)
    return parser.parse_args([str(flag) for flag in flags])


def at(registry, name="app:1"):
    return parse(f"{registry.host}/{name}")


def docker_config(server, password=PASSWORD):
    auth = base64.b64encode(f"{USER}:{password}".encode()).decode()
    return json.dumps({"auths": {server: {"auth": auth}}}).encode()


def answering(response, kind="manifests"):
    """An intercept for MockRegistry: `response(request)` answers every request of this kind."""

    async def intercept(request, requested_kind):
        return response(request) if requested_kind == kind else None

    return intercept


async def error_of(resolver, reference, platform=AMD64):
    with pytest.raises(RegistryError) as caught:
        await resolver.resolve(reference, platform)
    return caught.value
