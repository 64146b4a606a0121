"""The script behind `helm test`, on the metrics of a real extender."""

import io
import runpy
import socket
import sys
import urllib.request

import pytest
from fastapi.testclient import TestClient

from tests.e2e.release import CHART
from tests.extender.objects import pod, request
from tests.extender.test_http import NAMES, serving, two_nodes
from tests.extender.world import APP


@pytest.fixture
def check_wiring(monkeypatch):
    def check(*callers):
        with serving(two_nodes()) as http:
            for caller in callers:
                client = TestClient(http.app, client=(caller, 1))
                client.post("/prioritize", json=request(pod("p", APP), *NAMES))
            metrics = http.get("/metrics").content
        monkeypatch.setattr(urllib.request, "urlopen", lambda *_, **__: io.BytesIO(metrics))
        monkeypatch.setattr(sys, "argv", ["check", "127.0.0.1"])
        monkeypatch.setenv("EXPECT_AGENTS", "1")
        runpy.run_path(str(CHART / "files" / "check_wiring.py"))

    return check


def test_an_answered_call_passes_beside_a_refused_one(check_wiring, capsys):
    check_wiring("127.0.0.1", "192.0.2.1")
    assert "1 of 2 nodes have a fresh inventory; 1 calls" in capsys.readouterr().out


@pytest.mark.parametrize(("callers", "cause"), [([], "never called"), (["192.0.2.1"], "builtIn.sourceCIDRs")])
def test_it_fails_unless_a_call_was_answered(check_wiring, callers, cause):
    with pytest.raises(SystemExit, match=cause):
        check_wiring(*callers)


def test_it_says_when_no_extender_is_ready(check_wiring, monkeypatch):
    def no_such_name(*_):  # a headless Service with no ready pod has no DNS record
        raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", no_such_name)
    with pytest.raises(SystemExit, match="No extender is ready"):
        check_wiring()
