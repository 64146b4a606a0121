"""`ldls agent` beside each real containerd."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from agent import host
from agent.containerd.client import Client
from agent.containerd.runtime import Containerd
from agent.rates.meter import Meter
from ldls.formats.inventory import HeldImage, Inventory, to_resource
from ldls.images.layers import key_of
from tests.agent import oci
from tests.agent.machine import REGISTRY

pytestmark = pytest.mark.cluster
each_version = pytest.mark.parametrize("version", ["1.6", "1.7", "2"])
each_discard = pytest.mark.parametrize("discard", [False, True], ids=["blobs-kept", "blobs-discarded"])

BASE, APP, OTHER = oci.layer("base"), oci.layer("app"), oci.layer("other")
MB = 1_000_000
MBPS = 1e6 / 8


def named(inventory, name):
    return next((image for image in inventory.images if name in image.names), None)


def chains(*images):
    return {layer.chain for image in images for layer in image.layers}


@each_version
@each_discard
def test_pulls_and_removals_are_published_as_containerd_counts_them(
    machine, start_agent, published, version, discard
):
    containerd = machine.containerd(version, discard=discard)
    early, late = oci.image(BASE, APP), oci.image(BASE, OTHER, APP)
    containerd.pull(early_name := machine.push("early:1", early))
    start_agent()
    held = published(lambda held: held.images)
    assert held.images == (HeldImage((early_name,), (key_of(early.digest),), early.layers),)
    assert held.runtime.startswith(f"containerd://{version}")
    assert 0 < held.disk_free_bytes < held.disk_bytes
    assert (held.link_bytes_per_s, held.unpack_bytes_per_s, held.parallel_pulls) == (None, None, None)

    containerd.pull(late_name := machine.push("late:1", late))
    blobs = set() if discard else {layer.blob for layer in late.layers}
    held = published(lambda held: named(held, late_name) and held.blobs == blobs)
    assert held.snapshots == chains(early, late)
    assert len(held.snapshots) == 4  # APP counts twice, having two parents

    containerd.remove(late_name)
    assert len(published(lambda held: held.snapshots == chains(early)).images) == 1


@each_version
def test_images_are_found_however_they_were_named_built_and_brought(machine, start_agent, published, version):
    containerd = machine.containerd(version)
    start_agent()
    native, foreign = (
        oci.image(BASE, oci.layer("zstd", compression="zstd")),
        oci.image(OTHER, architecture="arm64"),
    )
    attestation = oci.image(oci.layer("provenance"), architecture="unknown", os="unknown")
    multi = oci.index(attestation, foreign, native)
    containerd.pull(multi_name := machine.push("multi:1", multi))
    pinned = oci.image(BASE, oci.layer("pinned"))
    containerd.pull(f"{machine.push('pinned:1', pinned)}@{pinned.digest}")
    old, new = oci.image(BASE, oci.layer("old")), oci.image(BASE, oci.layer("new"))
    containerd.pull(machine.push("moving:1", old))
    containerd.pull(moving_name := machine.push("moving:1", new))
    loaded, packed = oci.image(oci.layer("loaded", compression=None)), oci.image(oci.layer("packed"))
    containerd.load({"docker.io/library/loaded:dev": oci.index(foreign, loaded)})
    containerd.load({"docker.io/library/packed:dev": packed}, "--no-unpack")

    held = published(lambda held: named(held, "docker.io/library/packed:dev"))
    by_digest = {digest: image for image in held.images for digest in image.digests}
    assert named(held, multi_name) == HeldImage(
        (multi_name,), (key_of(multi.digest), key_of(native.digest)), native.layers
    )
    assert by_digest[key_of(pinned.digest)] == HeldImage((), (key_of(pinned.digest),), pinned.layers)
    assert named(held, moving_name).layers == new.layers
    assert by_digest[key_of(old.digest)].names == ()
    assert named(held, "docker.io/library/loaded:dev").layers == loaded.layers
    assert held.snapshots >= chains(native, pinned, old, new, loaded)
    assert not held.snapshots & chains(packed)
    assert packed.layers[0].blob in held.blobs


def test_small_images_beyond_the_kubelets_fifty_are_listed(machine, start_agent, published):
    images = {
        f"docker.io/library/app:{number}": oci.image(BASE, oci.layer(str(number))) for number in range(60)
    }
    machine.containerd().load(images, "--no-unpack")
    start_agent()
    assert {name for image in published(lambda held: held.images).images for name in image.names} == set(
        images
    )


def test_one_malformed_image_costs_only_itself(machine, start_agent, published):
    containerd = machine.containerd()
    bad = oci.image(BASE, oci.Blob(APP.data, "md5:0123", APP.media_type))
    containerd.load(
        {"docker.io/library/bad:1": bad, "docker.io/library/good:1": oci.image(BASE)}, "--no-unpack"
    )
    start_agent()
    held = published(lambda held: named(held, "docker.io/library/good:1"))
    assert not named(held, "docker.io/library/bad:1")


@each_version
def test_only_the_snapshotter_that_pods_use_counts(machine, start_agent, published, version):
    containerd = machine.containerd(version, snapshotter="native")
    used, elsewhere = oci.image(BASE), oci.image(OTHER)
    local = ["--local"] if version == "2" else []  # its transfer service knows overlayfs alone
    containerd.load({"docker.io/library/used:1": used}, "--snapshotter", "native", *local)
    containerd.load({"docker.io/library/elsewhere:1": elsewhere}, "--snapshotter", "overlayfs")
    start_agent()
    assert chains(used, elsewhere) & published(lambda held: held.images).snapshots == chains(used)


@each_version
@each_discard
def test_one_pull_gives_the_link_and_unpack_speeds(machine, start_agent, published, version, discard):
    containerd = machine.containerd(version, discard=discard)
    name = machine.push("app:1", oci.image(*(oci.layer(f"part{size}", size * MB) for size in (5, 1, 3, 2))))
    machine.set_rate(40)
    start_agent()
    containerd.pull(name)
    held = published(lambda held: held.link_bytes_per_s and held.unpack_bytes_per_s)
    # The shaper sets the speed, so the bounds are loose only for a busy machine. bench/agent.py is exact.
    assert 20 * MBPS < held.link_bytes_per_s < 44 * MBPS
    assert (held.peer_bytes_per_s, held.parallel_pulls) == (None, None)


def test_pulls_that_share_the_link_add_up_and_are_seen_to_overlap(machine, start_agent, published):
    containerd = machine.containerd()
    names = [
        machine.push(f"app:{number}", oci.image(oci.layer(f"app{number}", 5 * MB))) for number in range(3)
    ]
    machine.set_rate(40)
    start_agent()
    with ThreadPoolExecutor() as pool:
        list(pool.map(containerd.pull, names))
    held = published(lambda held: len(held.images) == 3 and held.link_bytes_per_s and held.parallel_pulls)
    assert 20 * MBPS < held.link_bytes_per_s < 44 * MBPS


def test_behind_a_mirror_a_layer_that_a_peer_holds_teaches_only_the_peer_speed(
    machine, api, start_agent, published
):
    containerd = machine.containerd()
    shared, unique = oci.image(oci.layer("shared", 8 * MB)), oci.image(oci.layer("unique", 3 * MB))
    api.put(to_resource("peer", Inventory((HeldImage((), (), shared.layers),))))
    start_agent("--peer-mirror")
    machine.set_rate(80)
    containerd.pull(machine.push("shared:1", shared))
    assert published(lambda held: held.peer_bytes_per_s).link_bytes_per_s is None
    machine.set_rate(16)
    containerd.pull(machine.push("unique:1", unique))
    held = published(lambda held: held.link_bytes_per_s)
    assert held.link_bytes_per_s < 20 * MBPS < held.peer_bytes_per_s


@each_version
def test_the_agent_outlives_a_restart_of_containerd(machine, start_agent, published, version):
    containerd = machine.containerd(version)
    containerd.pull(first := machine.push("first:1", oci.image(BASE)))
    agent = start_agent()
    containerd.stop()
    agent.send_signal(signal.SIGSTOP)  # so that it cannot hear of the removal
    containerd.start()
    containerd.remove(first)
    agent.send_signal(signal.SIGCONT)
    published(lambda held: not held.images)
    containerd.pull(second := machine.push("second:1", oci.image(OTHER)))
    published(lambda held: named(held, second))


def test_a_change_during_an_api_server_outage_arrives_after_it(machine, api, start_agent, published):
    containerd = machine.containerd()
    start_agent()
    api.down = True
    containerd.pull(name := machine.push("app:1", oci.image(BASE)))
    time.sleep(1)
    assert not api.inventory().images
    api.down = False
    published(lambda held: named(held, name))


def test_a_new_agent_keeps_the_speeds_and_stops_cleanly(machine, api, start_agent):
    machine.containerd()
    api.put(to_resource("node", Inventory(link_bytes_per_s=5e6, unpack_bytes_per_s=4e7)))
    agent = start_agent()
    assert (api.inventory().link_bytes_per_s, api.inventory().unpack_bytes_per_s) == (5e6, 4e7)
    agent.terminate()
    assert agent.wait(10) == 0


def test_the_kubelets_containerd_is_chosen_over_dockers(machine, api, start_agent):
    machine.containerd("1.6", socket="/run/k0s/containerd.sock")
    kubelets = machine.containerd("1.7", socket="/var/snap/microk8s/common/run/containerd.sock")
    kubelets.pull(machine.push("app:1", oci.image(BASE)))
    version = kubelets.ctr("version").split("Version:")[-1].split()[0]
    api.add_node("node", f"containerd://{version.partition('~')[0]}")
    start_agent()
    assert named(api.inventory(), f"{REGISTRY}/app:1")


def test_a_snapshotter_with_a_folder_of_its_own_is_known_by_its_label(machine, monkeypatch):
    containerd = machine.containerd(snapshotter="native")
    containerd.pull(machine.push("app:1", image := oci.image(BASE, APP)))
    monkeypatch.setattr(Client, "image_filesystems", lambda _: ["/var/lib/containerd-stargz-grpc"])
    with closing(Containerd(containerd.socket, host.platform(), Meter())) as runtime:
        assert runtime.holdings().snapshots == chains(image)


def test_an_import_counts_once_it_is_unpacked_and_only_under_names_that_pods_can_use(
    machine, start_agent, published
):
    containerd = machine.containerd()
    containerd.load({"docker.io/library/app:1": (image := oci.image(BASE, APP))}, "--no-unpack")
    containerd.ctr("images", "tag", "docker.io/library/app:1", "short:1")
    start_agent()
    assert not published(lambda held: held.images).snapshots
    time.sleep(2.5)  # past the list that follows every change, so that only an event can bring the news
    containerd.ctr("snapshots", "unpack", image.digest)
    held = published(lambda held: held.snapshots == chains(image), timeout_s=10)
    assert named(held, "docker.io/library/app:1").names == ("docker.io/library/app:1",)
