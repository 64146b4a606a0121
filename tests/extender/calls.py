"""Calls to a `Service` in this process, with the test in place of its watches."""

import time

import httpx
import msgspec

from extender.app import create_app
from extender.kube.pods import PodObject, pod_of
from tests.extender.objects import request


def both_forms(a_pod):
    decoded = msgspec.convert(a_pod, PodObject)
    return decoded, pod_of(decoded)


async def schedule(service, a_pod, names):
    """The top scorers of /prioritize."""
    async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app(service))) as client:
        reply = await client.post("http://extender/prioritize", json=request(a_pod, *names))
    scores = dict.fromkeys(names, 0) | {each["Host"]: each["Score"] for each in reply.json()}
    return [name for name in names if scores[name] == max(scores.values())]


def watch_shows(service, a_pod):
    decoded, parsed = both_forms(a_pod)
    service.cluster.put_pod(parsed, time.monotonic())
    service.on_pod(decoded, parsed)
