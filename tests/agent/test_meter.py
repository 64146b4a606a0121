"""Speeds from hand-made timelines of containerd's ingests and snapshots."""

import math

import pytest

from agent.containerd import api_pb2 as api
from agent.containerd.progress import Progress
from agent.containerd.runtime import poll_after_s
from agent.rates.meter import Meter, Transfer
from ldls.formats.inventory import HeldImage
from ldls.images.layers import Layer

MB = 1_000_000


def download(meter, *transfers):
    for start_s, end_s, blob, size_mb in transfers:
        meter.transferred(Transfer(start_s, end_s, blob, int(size_mb * MB)), done=True)
    meter.tick(downloading=False)
    return meter


def image(*keys):
    return HeldImage((), (), tuple(Layer(key, key, 10 * MB) for key in keys))


@pytest.mark.parametrize(
    "transfers",
    [
        [(0, 4, 1, 40)],
        [(0, 3, 1, 10), (0, 4, 2, 20), (0, 3, 3, 10)],
        [(0, 2, 1, 20), (100, 102, 2, 20)],
    ],
    ids=["one-layer", "layers-share-the-link", "time-in-the-queue-is-not-counted"],
)
def test_the_link_speed_is_bytes_over_busy_time(transfers):
    assert download(Meter(), *transfers).link.bytes_per_s == 10 * MB


def test_a_tiny_pull_teaches_nothing():
    assert download(Meter(), (0, 1, 1, 0.1)).link.bytes_per_s is None


def test_a_link_that_never_falls_idle_is_still_measured():
    meter = Meter()
    for second in range(20):
        meter.transferred(Transfer(second, second + 1, 1, 8 * MB), done=False)
        if second % 5 == 4:  # a slow layer, whose steps span samples
            meter.transferred(Transfer(second - 4, second + 1, 2, 10 * MB), done=False)
        meter.tick(downloading=True)
    assert meter.link.bytes_per_s == pytest.approx(10 * MB, rel=0.1)


def test_the_speed_follows_a_link_that_slows_down():
    meter = download(Meter(), (0, 30, 1, 300))
    assert download(meter, (100, 120, 2, 40)).link.bytes_per_s == pytest.approx(2 * MB, rel=0.15)


def test_an_earlier_agents_speed_gives_way_to_the_first_measurement():
    meter = Meter()
    meter.link.assume(99.0)
    assert meter.link.bytes_per_s == 99
    assert download(meter, (0, 1, 1, 10)).link.bytes_per_s == 10 * MB


def test_unpacking_starts_when_both_the_blob_and_the_parent_are_ready():
    meter = download(Meter(), (0, 3, 1, 10), (0, 1, 2, 10))
    meter.unpacked(1, 0, 3.5)  # waits for its blob
    meter.unpacked(2, 3.5, 4)  # waits for its parent
    meter.listed([image(1, 2)])
    assert meter.unpack.bytes_per_s == 20 * MB


def test_a_snapshot_with_no_download_teaches_nothing():
    meter = Meter()
    meter.unpacked(1, 0, 0.001)  # as a lazy snapshotter does
    meter.listed([image(1)])
    assert meter.unpack.bytes_per_s is None


@pytest.mark.parametrize(("second_starts_s", "parallel"), [(1, True), (3.1, None)])
def test_pulls_are_parallel_only_if_two_images_downloaded_at_once(second_starts_s, parallel):
    meter = download(Meter(), (0, 3, 1, 10), (0, 3, 2, 10), (second_starts_s, 6, 3, 10))
    for key in (1, 2):
        meter.unpacked(key, 0, 3.05)
    meter.listed([image(1, 2)])
    meter.unpacked(3, second_starts_s, 7)
    meter.listed([image(1, 2), image(1, 3)])
    assert meter.parallel_pulls is parallel


@pytest.mark.parametrize(("held", "link", "peer"), [({1}, 2 * MB, 50 * MB), (None, None, None)])
def test_layers_from_peers_and_from_the_registry_are_timed_apart(held, link, peer):
    meter = download(Meter(lambda: lambda: held), (0, 1, 1, 50), (0, 5, 2, 10))
    assert (meter.link.bytes_per_s, meter.peer.bytes_per_s) == (link, peer)


class Ingests:
    def __init__(self):
        self.running = {}

    def set(self, key, offset_mb, started_s, updated_s, prefix="layer-"):
        started, updated = api.Time(seconds=started_s), api.Time(seconds=updated_s)
        ref = f"{prefix}sha256:{str(key) * 64}"
        self.running[key] = api.Ingest(ref=ref, offset=offset_mb * MB, started_at=started, updated_at=updated)

    def ingests(self):
        return list(self.running.values())

    def blob(self, _):
        return None


def test_abandoned_resumed_and_imported_ingests_do_not_spoil_the_speed():
    client, meter = Ingests(), Meter()
    client.set(1, 30, 0, 5)
    client.set(2, 30, 0, 5)
    progress = Progress(client, meter)
    progress.poll(1000)
    assert not progress.downloading
    client.set(2, 31, 0, 1001)
    progress.poll(1001)
    client.set(2, 61, 0, 1004)
    client.set(3, 900, 1001, 1004, prefix="tar-")
    progress.poll(1004)
    del client.running[2]
    progress.poll(1005)
    assert meter.link.bytes_per_s == 10 * MB


def test_polls_start_soon_after_a_pull_and_thin_out():
    polled_at_s = [0.0]
    while polled_at_s[-1] < 10:
        polled_at_s.append(polled_at_s[-1] + poll_after_s(polled_at_s[-1], downloading=True))
    assert polled_at_s[5] <= 0.2 + 1e-9  # a fast link brings a small layer in a fraction of a second
    assert len(polled_at_s) < 50
    assert poll_after_s(math.inf, downloading=False) == 2
