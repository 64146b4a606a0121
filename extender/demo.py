"""Starts the extender on a snapshot and asks it where the snapshot's unscheduled pods should go.

Usage: python -m extender.demo [SNAPSHOT] [OPTIONS OF `ldls extender`]
"""

import json
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

import msgspec
from rich.console import Console
from rich.table import Table
from rich.text import Text

from extender.explain import Explanation
from extender.wire import HostPriority

EXAMPLE = Path(__file__).parent.parent / "examples" / "snapshot.json"
STORY = "demo.ldls.io/story"  # an annotation that says what a pod is there to show


@contextmanager
def running_extender(*options: str) -> Iterator[tuple[HTTPConnection, int]]:
    """`ldls extender` in a process of its own, on a free port: a connection to it, and its PID."""
    script = "import sys, ldls.cli; sys.exit(ldls.cli.main())"
    command = [sys.executable, "-c", script, "extender", "--port", "0", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            announcement = process.stdout.readline() if process.stdout else ""
            if not announcement:
                sys.exit(process.wait())  # it has said what is wrong
            yield HTTPConnection("127.0.0.1", int(announcement.split()[-1]), timeout=30), process.pid
        finally:
            process.terminate()


def main(snapshot: str = str(EXAMPLE), *options: str) -> None:
    console = Console(highlight=False, markup=False)
    quietly = ("--no-registry-lookups", "--log-level=warning")
    with running_extender("--snapshot", snapshot, *quietly, *options) as (http, _):
        items = json.loads(Path(snapshot).read_bytes())["items"]
        nodes = [i for i in items if i["kind"] == "Node" and not i.get("spec", {}).get("unschedulable")]
        names = [node["metadata"]["name"] for node in nodes]
        console.print(f"The extender is serving {Path(snapshot).name}: {len(names)} nodes can take pods.")
        for pod in items:
            if pod["kind"] != "Pod" or pod["spec"].get("nodeName"):
                continue
            arguments = {"Pod": pod, "NodeNames": names}
            why = msgspec.json.decode(_post(http, "/explain", arguments), type=Explanation)
            reply = msgspec.json.decode(_post(http, "/prioritize", arguments), type=list[HostPriority])
            images = ", ".join(container["image"] for container in pod["spec"]["containers"])
            console.print(f"\n{pod['metadata']['name']} ({images}) -> {_winners(reply)}", style="bold")
            if story := pod["metadata"].get("annotations", {}).get(STORY):
                console.print(story)
            console.print(_table(why, reply))


def _post(http: HTTPConnection, path: str, arguments: object) -> bytes:
    http.request("POST", path, json.dumps(arguments).encode(), {"Content-Type": "application/json"})
    return http.getresponse().read()


def _winners(reply: list[HostPriority]) -> str:
    top = max((entry.score for entry in reply), default=0)
    return " or ".join(entry.host for entry in reply if entry.score == top) if top else "any node"


def _table(why: Explanation, reply: list[HostPriority]) -> Table:
    scores = {entry.host: entry.score for entry in reply}
    table = Table("node", box=None, header_style="dim")
    for heading in ("score", "layers", "to fetch", "link", "queue", "starts in"):
        table.add_column(heading, justify="right")
    table.add_column("")
    for node in why.nodes:
        table.add_row(
            Text(node.node),
            str(scores.get(node.node, 0)),
            f"{node.layers - node.layers_missing} of {node.layers}",
            f"{node.download_bytes / 1e6:.0f} MB",
            f"{node.link_bytes_per_s * 8 / 1e6:.0f} Mbit/s",
            f"{node.queue_s:.0f} s",
            f"{node.start_s:.1f} s",
            node.masked or {"fresh": "", "missing": "no agent"}.get(node.inventory, node.inventory),
        )
    return table


if __name__ == "__main__":
    main(*sys.argv[1:])
