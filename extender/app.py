"""The HTTP routes."""

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import NamedTuple

from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from msgspec import json
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.requests import ClientDisconnect

from extender import wire
from extender.explain import Explanation, explain
from extender.kube.pods import PodObject, pod_of
from extender.reporting.status import report
from extender.service import Service
from ldls.cluster.objects import Pod
from ldls.errors import InputError

Networks = Sequence[IPv4Network | IPv6Network]

log = logging.getLogger(__name__)


def create_app(service: Service, *, callers: Networks = ()) -> FastAPI:
    """kube-scheduler sends no credentials, so scoring answers only loopback and the `callers`."""
    app = FastAPI(openapi_url=None)
    # Plain routes: FastAPI's validation of a body with thousands of names would cost more than scoring them.
    scoring = _Scoring(service, callers)
    app.state.refusal_of, app.state.score_at_once = scoring.refusal_of, scoring.at_once  # extender.express
    app.add_route("/prioritize", scoring.prioritize, methods=["POST"])
    app.add_route("/explain", scoring.explain, methods=["POST"])
    app.add_route("/status", scoring.report)
    app.add_route("/placements/{uid}", scoring.report)

    @app.get("/healthz")
    async def healthz() -> Response:
        return PlainTextResponse("ok\n")

    @app.get("/readyz")
    async def readyz() -> Response:
        if not service.ready:
            return PlainTextResponse(f"{_waiting(service)}\n", 503)
        return PlainTextResponse("ok\n")

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(generate_latest(service.metrics.registry), media_type=CONTENT_TYPE_LATEST)

    return app


class _Call(NamedTuple):
    decoded: PodObject
    pod: Pod
    names: list[str]


class _RefusedError(Exception):
    def __init__(self, status: int, cause: str) -> None:
        super().__init__(cause)
        self.status = status

    def response(self) -> Response:
        return JSONResponse({"error": str(self)}, self.status)


class _Scoring:
    def __init__(self, service: Service, callers: Networks) -> None:
        self._service = service
        self._callers = callers
        self.refusal_of = lru_cache(maxsize=256)(self._check_caller)  # so each is logged once

    def at_once(self, body: bytes, reply: Callable[[bytes], None]) -> bool:
        """Answer a listed caller's /prioritize, unless it is to be refused or has to wait."""
        started_s = time.monotonic()
        try:
            call = self._decode(body)
            if self._service.serves(call.decoded) and self._service.may_wait(call.decoded, call.pod):
                return False
        except Exception:  # `prioritize` meets it again, and reports it
            return False
        self._answer(call, started_s, reply)
        return True

    async def prioritize(self, request: Request) -> Response:
        service, started_s = self._service, time.monotonic()
        try:
            call = await self._read(request)
            if service.serves(call.decoded) and service.may_wait(call.decoded, call.pod):
                await service.get_ready(call.decoded, call.pod)
        except _RefusedError as refusal:
            self._count("not_ready" if refusal.status == 503 else "refused", started_s)
            return refusal.response()
        except Exception:
            self._fail(started_s)
            return JSONResponse([])
        replies: list[bytes] = []
        self._answer(call, started_s, replies.append)
        return Response(replies[0], media_type="application/json")

    async def explain(self, request: Request) -> Response:
        """The reasons behind the scores. Nothing is booked."""
        try:
            decoded, pod, names = await self._read(request)
        except _RefusedError as refusal:
            return refusal.response()
        # Under another UID, so that asking leaves the real pod's booking alone.
        decision = await self._service.decide(decoded, replace(pod, uid=""), names)
        explanation = explain(decision, self._service.cluster) if decision else Explanation([])
        return Response(json.encode(explanation), media_type="application/json")

    async def report(self, request: Request) -> Response:
        if refusal := self.refusal_of(request.scope["client"][0]):
            return _RefusedError(403, refusal).response()
        if body := report(self._service, request.scope["path"]):
            return Response(body, media_type="application/json")
        return _RefusedError(404, "not remembered").response()

    def _answer(self, call: _Call, started_s: float, reply: Callable[[bytes], None]) -> None:
        """Reply first, since the pod waits for that. It is booked before the next call is read."""
        service, replied = self._service, False
        try:
            if not service.serves(call.decoded):
                self._count("other_scheduler", started_s)
            elif decision := service.backlog.decide(call.pod, call.names, time.monotonic()):
                reply(wire.encode_reply(decision, service.cluster.nodes.names))
                replied = True
                service.commit(decision, time.monotonic() - started_s)
                service.backlog.prepare_next(decision, call.names, time.monotonic())
            else:
                self._count("abstained", started_s)
        except Exception:
            self._fail(started_s)
        if not replied:
            reply(b"[]")  # with no scores, kube-scheduler places the pod as it would without us

    def _fail(self, started_s: float) -> None:
        log.exception("Scoring failed")
        self._count("failed", started_s)

    def _count(self, outcome: str, started_s: float) -> None:
        self._service.metrics.count_request(outcome, time.monotonic() - started_s)

    async def _read(self, request: Request) -> _Call:
        if refusal := self.refusal_of(request.scope["client"][0]):
            raise _RefusedError(403, refusal)
        try:
            return self._decode(await _body(request))
        except ClientDisconnect as error:
            raise _RefusedError(400, "the connection closed before the body ended") from error

    def _decode(self, body: bytes) -> _Call:
        try:
            decoded, names = wire.decode_request(body)
            pod = pod_of(decoded)
        except InputError as error:
            raise _RefusedError(400, str(error)) from error
        if not self._service.ready:
            raise _RefusedError(503, _waiting(self._service))
        return _Call(decoded, pod, names)

    def _check_caller(self, host: str) -> str | None:
        address = ip_address(host.removeprefix("::ffff:"))
        if address.is_loopback or any(address in network for network in self._callers):
            return None
        refusal = f"{address} may not call; if it is kube-scheduler, list it with --allow-calls-from"
        log.warning("%s (the chart's builtIn.sourceCIDRs)", refusal)
        return refusal


async def _body(request: Request) -> bytes:
    """One that is too large is refused before the rest of it is read."""
    chunks, size = [], 0
    if int(request.headers.get("content-length", 0)) <= wire.MAX_REQUEST_BYTES:
        async for chunk in request.stream():
            chunks.append(chunk)
            if (size := size + len(chunk)) > wire.MAX_REQUEST_BYTES:
                break
        else:
            return b"".join(chunks)
    limit_mib = wire.MAX_REQUEST_BYTES >> 20
    raise _RefusedError(413, f"the body is over the limit of {limit_mib} MiB; set `nodeCacheCapable: true`")


def _waiting(service: Service) -> str:
    unlisted = [mirror.feed.resource for mirror in service.mirrors if not mirror.listed.is_set()]
    return f"still listing {', '.join(unlisted) or 'pods'}"
