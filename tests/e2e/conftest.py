import pytest

from tests.cluster import running, why_unavailable
from tests.e2e import images, release
from tests.e2e.bed import NODES, Bed


@pytest.fixture(scope="package")
def shared_bed():
    if reason := why_unavailable():
        pytest.skip(reason)
    images.build()
    with running(NODES) as cluster:
        yield Bed(cluster)


@pytest.fixture
def values():
    """The chart's values for a test; override or parametrize it."""
    return {}


@pytest.fixture
def bed(shared_bed, values):
    shared_bed.use(values)
    yield shared_bed
    shared_bed.clear()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    if report.failed and (shared := item.funcargs.get("shared_bed")):
        report.sections.append(("the cluster", release.logs(shared.cluster)))
    return report
