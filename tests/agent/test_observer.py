"""The agent lists again now and then, since not every change comes with an event."""

import time
from itertools import pairwise

import pytest

from agent import observer
from agent.rates.meter import Meter
from agent.runtime import Holdings


class SilentRuntime:
    """Holds one snapshot more at each listing, and never says so."""

    name = "silent://1"

    def __init__(self):
        self.listings = 0

    def holdings(self):
        self.listings += 1
        return Holdings((), frozenset(range(self.listings)), frozenset())

    def wait(self, timeout_s):
        assert timeout_s < 1, "no listing is due"
        time.sleep(timeout_s)
        return False

    def close(self):
        pass


def test_changes_that_send_no_event_are_published(tmp_path, monkeypatch):
    monkeypatch.setattr(observer, "AFTERMATH_S", 0.01)
    monkeypatch.setattr(observer, "RELIST_S", 0.02)
    offered = []

    def offer(inventory):
        offered.append(inventory.snapshots)
        if len(offered) == 4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        observer.Observer(Meter(), tmp_path, offer).run(SilentRuntime)
    assert all(before < after for before, after in pairwise(offered))
