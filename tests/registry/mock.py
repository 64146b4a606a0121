"""A registry and token service in one small server, for what the real one cannot be made to do."""

import base64
from typing import NamedTuple

from aiohttp import web

from tests.registry.images import digest_of
from tests.registry.pki import SERVICE

USER, PASSWORD, IDENTITY_TOKEN = "robot", "s3cret:pass", "refresh-me"
BASIC = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


class Seen(NamedTuple):
    method: str
    kind: str  # manifests, blobs or token
    target: str
    authorization: str | None


class MockRegistry:
    """`auth` is None, "basic" or "token". Tokens for repositories under public/ need no login."""

    def __init__(self, pki, auth=None):
        self.auth, self.realm, self.seen = auth, None, []
        self.intercept = None  # async (request, kind) -> a response, or None to go on
        self.tokens = {}
        self._pki, self._manifests, self._blobs = pki, {}, {}

    async def start(self, tls=None, port=0):
        self._runner = web.ServerRunner(web.Server(self._handle, access_log=None), shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", port, ssl_context=tls).start()
        self.port = self._runner.addresses[0][1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"
        self.flags = ["--registry-plain-http", self.host]
        if tls:
            self.flags = ["--registry-allow-local", self.host, "--registry-ca", str(self._pki.ca_file)]
        return self

    async def stop(self):
        await self._runner.cleanup()

    def push(self, repository, tag, image):
        for child in image.children:
            self.push(repository, child.digest, child)
        self._blobs |= {(repository, digest_of(blob)): blob for blob in image.blobs}
        self._manifests |= {(repository, tag): image, (repository, image.digest): image}

    def requests(self):
        """What has been asked since the last call."""
        seen, self.seen = self.seen, []
        return [f"{request.method} {request.kind}" for request in seen]

    async def _handle(self, request):
        path = request.path.removeprefix("/v2/")
        repository, kind, name = ("", "token", "") if path == "/token" else path.rsplit("/", 2)
        authorization = request.headers.get("Authorization")
        self.seen.append(Seen(request.method, kind, request.raw_path, authorization))
        if self.intercept and (response := await self.intercept(request, kind)) is not None:
            return response
        if kind == "token":
            return await self._grant(request, authorization)
        if challenge := self._challenge(repository, authorization):
            return web.Response(status=401, headers={"WWW-Authenticate": challenge}, text="{}")
        if kind == "blobs" and (blob := self._blobs.get((repository, name))):
            return web.Response(body=blob)
        image = self._manifests.get((repository, name))
        if kind != "manifests" or not image or image.media_type not in request.headers["Accept"]:
            return web.Response(status=404, text="{}")
        headers = {"Docker-Content-Digest": image.digest, "Content-Type": image.media_type}
        return web.Response(body=image.body, headers=headers)

    def _challenge(self, repository, authorization):
        if self.auth == "basic" and authorization != BASIC:
            return 'Basic realm="test"'
        if self.auth == "token" and repository not in self.tokens.get(authorization, ()):
            realm = self.realm or f"{self.url}/token"
            return f'Bearer realm="{realm}",service="{SERVICE}",scope="repository:{repository}:pull"'
        return None

    async def _grant(self, request, authorization):
        fields = await request.post() if request.method == "POST" else request.query
        logged_in = authorization == BASIC or fields.get("refresh_token") == IDENTITY_TOKEN
        if (authorization and not logged_in) or fields["service"] != SERVICE:
            return web.Response(status=401)
        repository = fields["scope"].split(":")[1]
        granted = [repository] if logged_in or repository.startswith("public/") else []
        token = self._pki.token(granted)
        self.tokens[f"Bearer {token}"] = granted
        return web.json_response({"access_token" if request.method == "POST" else "token": token})
