from collections import Counter

import numpy as np
import pytest

from ldls.errors import InputError
from ldls.formats.scenario import Generator, Peaks, Rollouts, Scenario, Services, Sidecars, Workload
from sim.world.generator import generate_catalog
from sim.world.rows import pack_rows
from sim.world.world import Setting, load_setting
from tests.sim.worlds import node, saved


def catalog(seed=0, **settings):
    return generate_catalog(Generator(**settings), 400, np.random.default_rng(seed))


def reuse(a_catalog):
    layers = [layer for image in a_catalog.images for layer in image.layers]
    return sum(layer.size for layer in layers) / sum(layer.size for layer in set(layers))


def draw(**fields):
    workload = Workload(**{"tasks": 6000, "rate_per_s": 2, "work_gcycles": (4, 36), "zipf": 1} | fields)
    return Setting(Scenario(catalog="generated", images=100, nodes=node(), workload=workload)).draw(0)


def test_a_seed_fixes_the_catalog():
    assert catalog(1) == catalog(1) != catalog(2)


def test_generated_catalogs_have_the_size_asked_and_share_layers_as_real_ones_do():
    sizes = [sum(layer.size for layer in image.layers) for image in catalog(mean_image_mb=700).images]
    assert len(sizes) == 400
    assert np.mean(sizes) == pytest.approx(700e6, rel=1e-3)
    assert np.median(sizes) < np.mean(sizes)
    assert 1.1 < reuse(catalog(sharing=0.1)) < 1.7 < reuse(catalog(sharing=0.8)) < 4


def test_rows_keep_each_image_s_bytes_and_what_any_two_share():
    images = catalog().images[:60]
    row_bytes, rows = pack_rows(images)
    for first, first_rows in zip(images, rows, strict=True):
        for second, second_rows in zip(images, rows, strict=True):
            shared = sum(layer.size for layer in set(first.layers) & set(second.layers))
            assert sum(row_bytes[row] for row in set(first_rows) & set(second_rows)) == shared
            assert (first_rows[-1] in second_rows) == (first is second)


def test_bursts_keep_the_mean_rate_and_popularity_follows_zipf():
    pods = draw(burst=(1, 5)).pods
    assert len(pods.arrival_s) / pods.arrival_s[-1] == pytest.approx(2, rel=0.1)
    assert len(pods.arrival_s) / len(set(zip(pods.arrival_s, pods.template, strict=True))) == pytest.approx(
        3, rel=0.1
    )
    harmonic = sum(1 / rank for rank in range(1, 101))
    assert Counter(pods.template).most_common(1)[0][1] / 6000 == pytest.approx(1 / harmonic, rel=0.15)


def test_peaks_keep_the_mean_rate_and_raise_it_for_their_share_of_the_time():
    arrival_s = np.array(draw(peaks=Peaks(every_s=200, share=0.25, times=6)).pods.arrival_s)
    assert len(arrival_s) / arrival_s[-1] == pytest.approx(2, rel=0.1)
    assert (np.diff(arrival_s) >= 0).all()
    assert np.mean(arrival_s % 200 >= 150) == pytest.approx(2 / 3, abs=0.03)


def test_rollouts_add_tags_and_few_bytes():
    plain, rolled = draw(), draw(rollouts=Rollouts(every_s=30, changed_share=0.1))
    assert len(rolled.applications) - len(plain.applications) == pytest.approx(100, abs=30)
    assert 1 < sum(rolled.row_bytes) / sum(plain.row_bytes) < 1.4


def test_shares_of_applications_get_sidecars_always_and_service_lifetimes():
    world = draw(always_share=0.5, sidecars=Sidecars(share=0.5), services=Services(share=0.5, lifetime_s=900))
    for has in (lambda a: a.always, lambda a: a.service, lambda a: len(a.images) == 2):
        assert 30 < sum(map(has, world.applications)) < 70
    lifetimes = zip(world.pods.template, world.pods.work, strict=True)
    assert all((work == 900) == world.applications[template].service for template, work in lifetimes)


TRACED = "trace: trace.csv"
DRAWN = "tasks: 5, rate_per_s: 1, work_gcycles: 1"
OF_APPLICATIONS = ("always_share: 1", "sidecars: {share: 1}", "services: {share: 1, lifetime_s: 9}")


def load(folder, workload, more="", catalog="catalog.json", column="image"):
    path = saved(folder, [node()], [])
    (folder / "trace.csv").write_text(f"time_s,{column},duration_s\n0,new,1\n")
    nodes = "{count: 1, bandwidth_mbps: 8, cpu_ghz: 1, disk_gb: 1, max_containers: 1}"
    path.write_text(f"catalog: {catalog}\nnodes: {nodes}\nworkload: {{{workload}}}\n{more}")
    return load_setting(path)


@pytest.mark.parametrize(
    ("workload", "more", "message"),
    [
        *((f"{TRACED}, {key}", "", f"workload.{key.split(':')[0]}: .*`image`") for key in OF_APPLICATIONS),
        (TRACED, "images: 1", "images: .*`image`"),
        (f"{TRACED}, burst: 8", "", "`burst` and `trace`"),
        (f"{TRACED}, zipf: 1", "", "`zipf` and `trace`"),
        (f"{DRAWN}, speedup: 10", "", "`speedup` needs a `trace`"),
        (DRAWN, "generator: {sharing: 0}", "`generator` needs `catalog: generated`"),
        (DRAWN, "cloud: {bandwidth_mbps: 1, cpu_ghz: 1}", "`cloud` needs `physics: paper`"),
    ],
)
def test_a_key_that_would_have_no_effect_is_refused(tmp_path, workload, more, message):
    with pytest.raises(InputError, match=f"scenario.yaml: .*{message}"):
        load(tmp_path, workload, more)


def test_a_trace_of_apps_takes_the_keys_that_describe_applications(tmp_path):
    setting = load(tmp_path, ", ".join((TRACED, *OF_APPLICATIONS)), "images: 2", column="app")
    (application,) = setting.draw(0).applications
    assert (application.always, application.service) == (True, True)


def test_a_missing_catalog_names_the_scenario_and_its_key(tmp_path):
    with pytest.raises(InputError, match=r"scenario.yaml: catalog: .*generate: No such file.*`generated`"):
        load(tmp_path, DRAWN, catalog="generate")
