"""Images as users write them, and what each costs on each node."""

from dataclasses import replace

import pytest

from extender.kube.pods import MAX_IMAGES, pod_from_dict
from ldls.cluster.images import UNKNOWN_IMAGE_BYTES, Source
from ldls.cluster.objects import DEFAULT_PLATFORM
from ldls.images.platforms import Platform
from ldls.scoring.history import PRIOR_BURSTS
from tests.extender.objects import container, digest, held, image, inventory, node, pod
from tests.extender.world import APP, APP_1, APP_2, BASE, HUGE, HUGE_APP, NEW_APP, World

NGINX = image("nginx:1.27", debian=30, nginx=40)
PINNED = digest("nginx:1.27")
MOVED = replace(APP_2, names=APP_1.names)
ALWAYS = pod("p", APP, policy="Always")


def fleet(**inventories):
    objects = [node(name) for name in inventories]
    return World(*objects, *(inventory(name, *images) for name, images in inventories.items()))


def test_a_new_release_costs_only_the_layers_that_a_node_lacks():
    world = fleet(old=[APP_1], new=[APP_2], cold=[])
    assert world.megabytes(pod("p", NEW_APP)) == {"new": 0, "old": 20, "cold": 120}


def test_a_layer_on_another_parent_is_downloaded_again_unless_its_blob_was_kept():
    other = image("registry.example/other:1", alpine=5, python=70)
    kept = frozenset(layer.blob for layer in other.layers)
    world = fleet(source=[APP_1], discards=[other])
    world.put(node("keeps"), inventory("keeps", other, blobs=kept))
    reasons = world.reasons(pod("p", APP))
    assert world.megabytes(pod("p", APP)) == {"source": 0, "keeps": 40, "discards": 110}
    assert reasons["keeps"].unpack_s == reasons["discards"].unpack_s


@pytest.mark.parametrize(
    "written",
    [
        "nginx:1.27",
        "library/nginx:1.27",
        "index.docker.io/library/nginx:1.27",
        f"nginx@{PINNED}",
        f"nginx:another-tag@{PINNED}",
    ],
)
def test_every_spelling_finds_the_node_that_holds_the_image(written):
    assert fleet(warm=[NGINX], cold=[]).megabytes(pod("p", written)) == {"warm": 0, "cold": 70}


@pytest.mark.parametrize(("policy", "stale_mb"), [("IfNotPresent", 0), ("Always", 20)])
def test_a_moved_tag_is_downloaded_only_under_always(policy, stale_mb):
    world = fleet(stale=[APP_1], current=[], cold=[])
    world.put(inventory("current", MOVED))
    assert world.megabytes(pod("p", APP, policy=policy)) == {"stale": stale_mb, "current": 0, "cold": 120}


def test_the_registry_outranks_the_nodes_on_what_a_tag_means():
    world, asked = fleet(stale=[APP_1]), pod("p", APP, policy="Always")
    world.cluster.images.learn(pod_from_dict(asked).images[0], DEFAULT_PLATFORM, APP_2.layers)
    assert world.megabytes(asked) == {"stale": 20}


def registry_says(world, an_image):
    use = pod_from_dict(pod("p", an_image.names[0])).images[0]
    world.cluster.learn_image(use, DEFAULT_PLATFORM, an_image.layers, world.now_s)


def test_a_later_pull_outranks_the_registrys_answer_until_it_answers_again():
    world = fleet(first=[APP_1], second=[])
    registry_says(world, APP_1)
    world.put(inventory("second", MOVED))
    assert world.megabytes(ALWAYS) == {"first": 20, "second": 0}
    registry_says(world, APP_1)
    assert world.megabytes(ALWAYS) == {"first": 0, "second": 10}


def test_a_pull_of_a_version_that_others_hold_shows_a_rollback():
    world = fleet(first=[APP_1], second=[], third=[])
    world.put(inventory("second", MOVED), inventory("third", APP_1))
    assert world.megabytes(ALWAYS) == {"first": 0, "second": 10, "third": 0}


def test_a_pulled_version_stays_the_newest_when_it_gains_another_tag():
    world = fleet(first=[], second=[])
    world.put(inventory("first", APP_1), inventory("second", MOVED))
    world.put(inventory("second", replace(MOVED, names=(APP, NEW_APP))))
    assert world.megabytes(ALWAYS) == {"first": 20, "second": 0}


@pytest.mark.parametrize(
    ("before", "silent_s", "age_s"),
    [
        pytest.param(None, 0, 0, id="joins"),
        pytest.param([], 0, 5, id="is listed again"),
        pytest.param([], 3600, 0, id="was away"),
        pytest.param([APP_1], 0, 0, id="sends a heartbeat"),
        pytest.param([replace(APP_1, names=(APP, "registry.example/app:stable"))], 0, 0, id="drops a tag"),
    ],
)
def test_an_old_version_that_was_not_just_pulled_leaves_the_registrys_answer(before, silent_s, age_s):
    world = World(node("stale"), *([] if before is None else [inventory("stale", *before)]))
    registry_says(world, MOVED)
    world.wait(silent_s)
    world.cluster.put_inventory("stale", held(APP_1), world.now_s, age_s=age_s)
    assert world.megabytes(ALWAYS) == {"stale": 20}


def test_after_a_restart_always_favours_neither_version_of_a_moved_tag():
    one, other = fleet(a=[APP_1], b=[MOVED], cold=[]), fleet(b=[MOVED], a=[APP_1], cold=[])
    megabytes = one.megabytes(ALWAYS)
    assert megabytes == other.megabytes(ALWAYS)
    assert megabytes["a"] == megabytes["b"] == 0 < megabytes["cold"]


@pytest.mark.parametrize("step", [1, -1])
def test_after_a_restart_the_guess_follows_the_highest_tag(step):
    holdings = [("old", [image("app:1.9", bullseye=300, a=5)]), ("new", [image("app:1.10", trixie=200, b=5)])]
    assert fleet(**dict(holdings[::step])).megabytes(pod("p", "app:1.11")) == {"old": 205, "new": 5}


def test_the_guess_follows_a_tag_that_was_pulled_after_the_last_lookup():
    old, new = image("app:1.9", bullseye=300, a=5), image("app:1.10", bookworm=200, b=5)
    world = fleet(old=[old], new=[])
    registry_says(world, old)
    world.put(inventory("new", new))
    registry_says(world, old)  # unchanged, so no sign of a later release
    assert world.megabytes(pod("p", "app:1.11")) == {"old": 205, "new": 5}


@pytest.mark.parametrize(("written", "always"), [("app", True), ("app:latest", True), ("app:1", False)])
def test_the_pull_policy_defaults_as_in_kubernetes(written, always):
    assert pod_from_dict(pod("p", written, policy="")).images[0].always is always


def test_init_containers_sidecars_and_image_volumes_count_with_shared_layers_once():
    world = fleet(source=[APP_1, APP_2, HUGE, NGINX], cold=[])
    asked = pod(
        "p",
        APP,
        initContainers=[
            container("init", NEW_APP),
            container("side", "nginx:1.27") | {"restartPolicy": "Always"},
        ],
        volumes=[{"name": "model", "image": {"reference": HUGE_APP}}, {"name": "tmp", "emptyDir": {}}],
    )
    assert world.megabytes(asked) == {"source": 0, "cold": 110 + 20 + 40 + 1000}


def test_each_platform_is_charged_for_its_own_layers():
    arm = image(APP, debian_arm=25, app_arm=5)
    world = fleet(amd_warm=[APP_1], amd_cold=[])
    world.put(node("arm_warm", arch="arm64"), node("arm_cold", arch="arm64"), inventory("arm_warm", arm))
    assert world.megabytes(pod("p", APP)) == {"amd_warm": 0, "amd_cold": 110, "arm_warm": 0, "arm_cold": 30}
    assert world.megabytes(pod("p", APP), "arm_cold") == {"arm_cold": 30}


def test_nodes_of_another_platform_hold_no_copies():
    world = fleet(amd_warm=[APP_1], amd_cold=[])
    world.put(node("arm_1", arch="arm64"), node("arm_2", arch="arm64"))
    asked, arm = pod("p", APP), image(APP, debian_arm=25, app_arm=5)
    world.cluster.images.learn(pod_from_dict(asked).images[0], Platform("linux", "arm64"), arm.layers)
    decision = world.decide(asked)
    copies = dict(zip(decision.situation.keys, decision.estimate.copies[0], strict=True))
    assert [copies[layer.chain] for layer in (*APP_1.layers, *arm.layers)] == [1, 1, 1, 0, 0]
    layers = {name: reasons.layers for name, reasons in world.reasons(asked).items()}
    assert layers == {"amd_warm": 3, "amd_cold": 3, "arm_1": 2, "arm_2": 2}

    assert world.scorer.commit(decision, world.now_s) == "amd_warm"
    stranger = world.decide(pod("q", "example.com/other")).situation.view
    spared_bytes = world.cluster.history.outlook(stranger).relied_on_bytes[0]
    assert [name for name, column in world.cluster.nodes.columns.items() if spared_bytes[column]] == [
        "amd_warm"
    ]
    assert spared_bytes.sum() == pytest.approx(110e6 / (1 + PRIOR_BURSTS), rel=1e-3)


def test_an_inventory_that_comes_before_its_node_takes_the_nodes_platform():
    world = fleet(amd_warm=[APP_1], amd_cold=[])
    world.put(inventory("arm", image(APP, debian_arm=25)))
    world.put(node("arm", arch="arm64"))
    assert world.megabytes(pod("p", APP)) == {"amd_warm": 0, "amd_cold": 110, "arm": 0}


def test_an_image_known_on_one_platform_is_cold_and_as_large_on_another():
    world = fleet(amd=[APP_1])
    world.put(node("arm", arch="arm64"))
    assert world.megabytes(pod("p", APP)) == {"amd": 0, "arm": 110}


@pytest.mark.parametrize(("runtime", "scale"), [("containerd://2.1", 3), ("docker://20.10", 0.5)])
def test_sizes_from_kind_load_or_docker_give_way_to_those_of_a_real_pull(runtime, scale):
    layers = tuple(
        each._replace(blob=each.chain, size_bytes=int(each.size_bytes * scale)) for each in APP_1.layers
    )
    world = fleet(pulled=[APP_1], cold=[])
    world.put(node("loaded"), inventory("loaded", replace(APP_1, layers=layers), runtime=runtime))
    assert world.megabytes(pod("p", APP)) == {"pulled": 0, "loaded": 0, "cold": 110}


def test_an_import_that_is_not_unpacked_costs_the_unpacking_only():
    blobs = frozenset(layer.blob for layer in APP_1.layers)
    world = World(
        node("n"), inventory("n", APP_1, snapshots=frozenset(), blobs=blobs, unpack_bytes_per_s=1e7)
    )
    reasons = world.reasons(pod("p", APP))["n"]
    assert (reasons.download_s, reasons.unpack_s) == (0, 11)


def test_a_small_image_counts_beside_more_than_fifty_larger_ones():
    larger = [image(f"registry.example/large:{i}", **{f"large_{i}": 500}) for i in range(60)]
    reasons = fleet(warm=[*larger, NGINX], cold=larger).reasons(pod("p", "nginx:1.27"))
    assert (reasons["warm"].score, reasons["cold"].score) == (10, 0)


def test_a_70_mb_image_still_scores_when_another_node_is_minutes_behind():
    world = fleet(warm=[NGINX], cold=[], busy=[HUGE])
    world.put(inventory("busy"), inventory("source", HUGE), pod("pulling", HUGE_APP, on="busy"))
    reasons = world.reasons(pod("p", "nginx:1.27"))
    assert reasons["warm"].score > reasons["cold"].score > reasons["busy"].score


def test_an_unknown_tag_is_guessed_from_the_newest_known_tag_of_its_repository():
    world, asked = fleet(old=[APP_1], cold=[]), pod("p", "registry.example/app:3")
    assert world.megabytes(asked) == {"old": 10, "cold": 110}
    assert world.decide(asked).situation.sources == [Source.GUESS]


def test_pods_of_a_wholly_unknown_image_still_share_one_download():
    world = fleet(a=[], b=[], c=[])
    assert set(world.megabytes(pod("p", "registry.example/new:1")).values()) == {UNKNOWN_IMAGE_BYTES / 1e6}
    first = world.schedule(pod("first", "registry.example/new:1"))
    assert world.megabytes(pod("p", "registry.example/new:1"))[first] == 0


def test_a_node_with_no_agent_is_judged_by_its_status():
    world = World(node("listed", images={"nginx:1.27": 70}), node("cold"))
    assert world.megabytes(pod("p", "docker.io/library/nginx:1.27")) == {"listed": 0, "cold": 70}


def test_a_node_with_no_agent_gets_the_layers_of_listed_images_once_they_are_known():
    world = World(node("listed", images={APP: 110}), node("source"))
    world.put(inventory("source", APP_1, APP_2))
    assert world.megabytes(pod("p", NEW_APP))["listed"] == 120 - sum(BASE.values())


def listing(name, *names):
    made = node(name)
    made["status"]["images"] = [{"names": list(names), "sizeBytes": 10**8}]
    return made


@pytest.mark.parametrize(("digests", "stale_mb"), [(MOVED.digests, 120), ((), 0)])
def test_a_tag_in_a_status_brings_its_layers_unless_its_digest_is_another(digests, stale_mb):
    world = World(
        listing("stale", f"registry.example/app@{digest(APP)}", APP),
        listing("current", f"registry.example/app@{digest(NEW_APP)}", APP),
        listing("tag_only", APP),
        node("source"),
        inventory("source", replace(MOVED, digests=digests)),
    )
    assert world.megabytes(ALWAYS) == {"stale": stale_mb, "current": 0, "tag_only": 0, "source": 0}
    assert world.megabytes(pod("p", APP))["stale"] == 0


def test_a_fresh_inventory_outranks_the_status():
    world = World(node("n", images={APP: 110}), inventory("n"), node("source"), inventory("source", APP_1))
    assert world.megabytes(pod("p", APP))["n"] == 110


def test_names_that_no_runtime_could_pull_cost_nothing_and_excess_images_are_left_out():
    assert fleet(warm=[APP_1]).megabytes(pod("p", "Not A Name", "", APP)) == {"warm": 0}
    many = pod("p", *(f"registry.example/app:{i}" for i in range(10 * MAX_IMAGES)))
    assert len(pod_from_dict(many).images) == MAX_IMAGES
