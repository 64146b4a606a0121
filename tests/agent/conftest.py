from contextlib import ExitStack

import pytest

from tests.agent import machine as machines
from tests.agent.api_server import ApiServer
from tests.agent.process import agent_process
from tests.cluster.shell import wait_until


@pytest.fixture
def api(tmp_path):
    with ApiServer(tmp_path) as server:
        server.add_node("node")
        yield server


@pytest.fixture
def machine():
    if reason := machines.why_unavailable():
        pytest.skip(reason)
    with machines.machine() as started:
        yield started


@pytest.fixture
def start_agent(api, machine):
    """Starts `ldls agent`, and waits for its first write."""
    with ExitStack() as stack:

        def start(*flags):
            writes = len(api.writes)
            process = stack.enter_context(agent_process(api, machine, *flags))
            wait_until(lambda: len(api.writes) > writes, 20, "the first write", every_s=0.05)
            return process

        yield start


@pytest.fixture
def published(api):
    """Waits for an inventory that passes a check. The default wait is too short for a periodic relist."""

    def wait(check, timeout_s=15):
        try:
            return wait_until(
                lambda: (held := api.inventory()) and check(held) and held, timeout_s, every_s=0.05
            )
        except TimeoutError:
            pytest.fail(f"the inventory stayed at {api.inventory()}")

    return wait
