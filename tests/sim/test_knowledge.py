"""A policy knows a node's speeds only as well as an extender could."""

import numpy as np
import pytest

from ldls.formats.scenario import Knowledge
from tests.sim.worlds import MB, node, pod, turn_after, world


def test_link_and_unpack_rates_share_an_error_and_like_nodes_pool_their_unpack_rates():
    nodes = [node(count=30), node(count=5, unpack_mb_per_s=20)]
    fleet = world(nodes, {"app": {"a": 10}}, [pod(0, "app")], knowledge=Knowledge(rate_error=0.1))
    view = turn_after(fleet).view
    error, unpack = view.link_bytes_per_s[0] / (10 * MB), view.unpack_bytes_per_s[0]
    assert 0.1 < np.ptp(error) <= 0.2
    assert unpack[30:] == pytest.approx(20 * MB * error[30:], rel=1e-5)
    assert set(unpack[:30].tolist()) == {np.median(unpack).item()}
