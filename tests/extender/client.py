"""Talking to an extender that runs in a process of its own."""

import json
from contextlib import contextmanager

from prometheus_client.parser import text_string_to_metric_families

from extender.demo import running_extender
from tests.cluster import wait_until
from tests.extender.objects import request


class Client:
    def __init__(self, http, pid):
        self.http, self.pid = http, pid

    def call(self, method, path, body=None, headers=None):
        self.http.request(method, path, body, headers or {})
        response = self.http.getresponse()
        return response.status, response.read()

    def post(self, path, arguments):
        status, body = self.call("POST", path, json.dumps(arguments).encode())
        assert status == 200, body
        return json.loads(body)

    def scores(self, pod, *names):
        return {entry["Host"]: entry["Score"] for entry in self.post("/prioritize", request(pod, *names))}

    def reasons(self, pod, *names):
        return {entry["node"]: entry for entry in self.post("/explain", request(pod, *names))["nodes"]}

    def metric(self, name, **labels):
        """The sum of the samples with these labels."""
        families = text_string_to_metric_families(self.call("GET", "/metrics")[1].decode())
        samples = [sample for family in families for sample in family.samples if sample.name == name]
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_until_ready(self):
        wait_until(lambda: self.call("GET", "/readyz")[0] == 200, what="the extender to be ready")


@contextmanager
def extender(*options, lookups=False):
    """Registry lookups are off unless the test has started the only registry that its pods name."""
    options = [*map(str, options), *([] if lookups else ["--no-registry-lookups"])]
    with running_extender("--log-level=warning", *options) as (http, pid):
        yield Client(http, pid)
