"""What must hold through every fault: no pod is left Pending, and good placement soon returns."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from tests.cluster import CommandError, wait_until
from tests.e2e.bed import has_started

RECOVERY_S = 30
STREAM_PERIOD_S = 1.5


@contextlib.contextmanager
def stream_of_pods(bed):
    """Creates short pods all through the block, and then requires that each has started."""
    stop, names = threading.Event(), set()

    def create_pods():
        while not stop.is_set():
            pod = bed.pod(bed.tiny, restartPolicy="Never")
            pod["spec"]["containers"][0]["command"] = ["true"]
            with contextlib.suppress(CommandError):  # the API server may be down
                names.add(bed.create(pod))
            stop.wait(STREAM_PERIOD_S)

    def every_pod_has_started():
        return names <= {
            pod["metadata"]["name"] for pod in bed.cluster.get("pods")["items"] if has_started(pod)
        }

    with ThreadPoolExecutor(1) as pool:
        stream = pool.submit(create_pods)
        try:
            yield
        finally:
            stop.set()
        stream.result()
    assert names
    wait_until(every_pod_has_started, RECOVERY_S, every_s=0.5)


def expect_good_placement(bed, lane, since_s):
    """A new image must follow its base layer to the lane's busy node, within the time allowed.

    Each try brings a base layer of its own, so nothing that LDLS knew before the fault can pass for recovery.
    """
    while True:
        base = bed.layer()
        bed.load(lane.busy, [base], wait=False)
        pod = bed.pod(bed.image(base), among=lane.nodes)
        time.sleep(1)  # for the agent to publish, if it is alive
        node = bed.place(pod, RECOVERY_S)
        elapsed_s = time.monotonic() - since_s
        assert elapsed_s < RECOVERY_S, f"no good placement for {elapsed_s:.0f} s"
        # Also after a miss: its download would make the next try avoid the idle node for the wrong reason.
        bed.wait_until_started(pod["metadata"]["name"])
        if node == lane.busy:
            print(f"Good placement after {elapsed_s:.1f} s")
            return


@contextlib.contextmanager
def surviving(bed, lane=None):
    """The block causes a fault under a stream of pods. The time allowed counts from the block's end."""
    with stream_of_pods(bed):
        yield
        expect_good_placement(bed, lane or bed.lanes[0], time.monotonic())
