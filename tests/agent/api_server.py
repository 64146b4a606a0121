"""The part of an API server that the agent uses. test_api.py holds it to the real one's behaviour."""

import copy
import json
import threading
import time
import uuid
from functools import reduce
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from operator import getitem
from urllib.parse import parse_qsl, urlsplit

from ldls.formats import inventory


class ApiServer(ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.objects = {"nodes": {}, "nodeinventories": {}}
        self.writes = []  # (time.time(), resource)
        self.down = False
        self.kubeconfig = folder / "kubeconfig"
        config = {
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "users": [{"name": "test", "user": {"token": "test"}}],
        }
        self.kubeconfig.write_text(json.dumps(config))
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def add_node(self, name, runtime=""):
        status = {"nodeInfo": {"containerRuntimeVersion": runtime}}
        self.objects["nodes"][name] = {"metadata": {"name": name, "uid": str(uuid.uuid4())}, "status": status}

    def delete_node(self, name):
        del self.objects["nodes"][name]
        self.objects["nodeinventories"].pop(name, None)

    def get(self, plural, name):
        return self.objects[plural].get(name)

    def put(self, resource):
        self.objects["nodeinventories"][resource["metadata"]["name"]] = resource

    def inventory(self, name="node"):
        resource = self.get("nodeinventories", name)
        return resource and inventory.decode(json.dumps(resource["spec"]).encode())


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        *_, parent, last = url.path.split("/")
        if parent in self.server.objects:
            found = self.server.get(parent, last)
            return self._reply(200 if found else 404, found)
        query = dict(parse_qsl(url.query))
        items = [item for _, item in sorted(self.server.objects[last].items())]
        start = int(query.get("continue", 0))
        end = start + int(query["limit"])
        more = {"continue": str(end), "remainingItemCount": len(items) - end} if end < len(items) else {}
        return self._reply(200, {"metadata": more, "items": items[start:end]})

    def do_POST(self):
        self._store(self._body())

    def do_PATCH(self):
        patch = self._body()
        resource = copy.deepcopy(self.server.get("nodeinventories", self.path.split("/")[-1]))
        if resource is None:
            return self._reply(404, None)
        for step in patch:
            *parents, key = step["path"].split("/")[1:]
            reduce(getitem, parents, resource)[key] = step["value"]
        return self._store(resource)

    def _body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"])))

    def _store(self, resource):
        if not self.server.down:
            self.server.put(resource)
            self.server.writes.append((time.time(), resource))
        self._reply(200, resource)

    def _reply(self, status, value):
        if self.server.down:
            return  # the connection closes with no answer
        body = json.dumps(value).encode()
        self.send_response(status if self.headers["Authorization"] == "Bearer test" else 401)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
