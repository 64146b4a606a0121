"""`ldls extender` and the demo, as a user runs them."""

import json
import re
import socket
from pathlib import Path

import pytest

from extender import demo
from extender.commands import serve
from ldls import cli
from ldls.scoring.scores import DEFAULT_CROWD_LIMIT
from tests.extender.client import extender
from tests.extender.objects import node, pod

DOCS = Path(__file__).parents[2] / "docs"


def test_the_demo_places_each_pod_as_its_story_says(capsys):
    demo.main()
    placed = dict(re.findall(r"^(\S+) \(.*\) -> (.*)$", capsys.readouterr().out, re.MULTILINE))
    assert placed == {
        "api-new": "edge-1",
        "cache": "edge-4",
        "transcode-1": "edge-2",
        "transcode-2": "edge-2",
    }


def test_a_snapshot_saved_on_windows_is_served_and_every_metric_is_documented(tmp_path):
    saved = tmp_path / "snapshot.json"
    saved.write_text(demo.EXAMPLE.read_text(), encoding="utf-8-sig", newline="\r\n")
    with extender("--snapshot", saved) as ldls:
        assert ldls.scores(pod("p", "registry.example/api:1.0"), "edge-1", "edge-2") == {
            "edge-1": 10,
            "edge-2": 0,
        }
        served = set(
            re.findall(r"^# TYPE (ldls_\w+)", ldls.call("GET", "/metrics")[1].decode(), re.MULTILINE)
        )
    documented = set(re.findall(r"^\| `(ldls_\w+)", (DOCS / "metrics.md").read_text(), re.MULTILINE))
    assert {name for name in served if not name.endswith("_created")} == documented


def test_the_documented_request_gets_the_documented_reply():
    asked, reply = map(json.loads, (DOCS / "extender.md").read_text().split("```json")[1].splitlines()[1:3])
    with extender("--snapshot", demo.EXAMPLE) as ldls:
        assert ldls.post("/prioritize", asked) == reply


def refusal(capsys, *options):
    assert cli.main(["extender", "--no-registry-lookups", *map(str, options)]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    return line


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        ("apiVersion: v1\nitems: []\n", "-o json"),
        (json.dumps(node("n")), "missing required field `items`"),
        (json.dumps({"items": [pod("p")]}), "has no Node"),
        (json.dumps({"items": [node("n"), 5]}), "items[1]"),
        (json.dumps({"items": [node("n", cpu="four")]}), "items[0] ('n'): 'four' is not a resource quantity"),
    ],
)
def test_a_bad_snapshot_is_refused_with_its_cause(tmp_path, capsys, content, cause):
    file = tmp_path / "snapshot.json"
    if content:
        file.write_text(content)
    line = refusal(capsys, "--snapshot", file)
    assert str(file) in line
    assert cause in line


@pytest.mark.parametrize("option", ["--model", "--kubeconfig"])
@pytest.mark.parametrize(
    "content", [None, b"", b"\x08\x07 not what it should be", b"just: yaml", b"- a list"]
)
def test_a_corrupt_model_or_kubeconfig_is_refused_at_start(tmp_path, capsys, option, content):
    file = tmp_path / "corrupt"
    if content is not None:
        file.write_bytes(content)
    source = ["--snapshot", demo.EXAMPLE] if option == "--model" else []
    assert str(file) in refusal(capsys, option, file, *source)


def test_a_port_in_use_is_refused(capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in refusal(capsys, "--snapshot", demo.EXAMPLE, "--port", taken.getsockname()[1])


def test_the_default_crowd_limit_is_the_one_that_the_policy_is_trained_with():
    assert serve.DEFAULT_CROWD_LIMIT == DEFAULT_CROWD_LIMIT
