"""Whatever order events come in, the booking ledger stays true to them and nothing is left behind."""

from collections import deque

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule

from ldls.cluster.decisions import Scorer
from ldls.cluster.objects import DEFAULT_PLATFORM, Node, Pod, use_of
from ldls.cluster.state import Cluster
from ldls.formats.inventory import HeldImage, Inventory
from ldls.images.layers import Layer
from ldls.images.platforms import Platform
from ldls.images.reference import parse
from ldls.scoring.policy import load_policy

POLICY = load_policy("ldls")
NAMES = ["a", "b", "c"]
UIDS = ["p", "q", "r", "s"]
IMAGES = [
    HeldImage((f"registry.example/app:{i}",), (), tuple(Layer(key, key, key * 10**6) for key in keys))
    for i, keys in enumerate([(10, 20), (10, 30), (10, 30, 40), (50,)])
]

names, uids, images = map(st.sampled_from, (NAMES, UIDS, IMAGES))
uses = st.builds(lambda image, always: use_of(parse(image.names[0]), always=always), images, st.booleans())
pod_images = st.lists(uses, min_size=1, max_size=2, unique_by=lambda use: use.record).map(tuple)


class Events(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cluster, self.now_s = Cluster(), 0.0
        self.scorer = Scorer(self.cluster, POLICY)
        for name in NAMES[:2]:
            self.put_node(name, parallel=name == "a", arm=False, listed=[])

    @rule(name=names, parallel=st.booleans(), arm=st.booleans(), listed=st.lists(uses, max_size=2))
    def put_node(self, name, parallel, arm, listed):
        platform = Platform("linux", "arm64") if arm else DEFAULT_PLATFORM
        status = {"listed_records": [use.record for use in listed], "listed_bytes": [10**7] * len(listed)}
        self.cluster.put_node(Node(name, platform, {"cpu": 4000}, parallel, **status), self.now_s)

    @rule(name=names, held=st.lists(images, max_size=3))
    def put_inventory(self, name, held):
        snapshots = frozenset(layer.chain for image in held for layer in image.layers)
        self.cluster.put_inventory(name, Inventory(tuple(held), snapshots), self.now_s)

    @rule(name=names, what=st.sampled_from(["remove_node", "remove_inventory", "reject_inventory"]))
    def take_away(self, name, what):
        getattr(self.cluster, what)(name, self.now_s)

    @rule(uid=uids, wanted=pod_images, offered=st.lists(names, min_size=1))
    def schedule(self, uid, wanted, offered):
        decision = self.scorer.decide(Pod(uid, wanted, (("cpu", 100),)), offered, self.now_s)
        assert not decision.fell_back
        assert self.scorer.commit(decision, self.now_s) in offered

    @rule(uid=uids, wanted=pod_images, name=names, stage=st.integers(0, 5))
    def put_pod(self, uid, wanted, name, stage):
        old = self.cluster.placements.by_uid.get(uid)
        wanted = old.pod.images if old else wanted
        progress = {"pulled": wanted[: max(stage - 2, 0)], "stalled": stage == 2, "finished": stage == 5}
        self.cluster.put_pod(Pod(uid, wanted, (("cpu", 100),), name, **progress), self.now_s)

    @rule(uid=uids)
    def remove_pod(self, uid):
        self.cluster.remove_pod(uid, self.now_s)

    @rule(image=images)
    def learn(self, image):
        self.cluster.learn_image(use_of(parse(image.names[0])), DEFAULT_PLATFORM, image.layers, self.now_s)

    @rule(seconds=st.sampled_from([0.5, 11, 200]))
    def wait(self, seconds):
        self.now_s += seconds
        deque(self.cluster.upkeep(self.now_s))
        deque(self.cluster.retire_stale_inventories(self.now_s))

    @invariant()
    def each_needed_key_is_brought_by_exactly_one_pod(self):
        ledger = self.cluster.ledger
        for column in range(self.cluster.nodes.width):
            here = [booking for booking in ledger._bookings.values() if booking.column == column]
            needed = {key for booking in here for key in booking.needs}
            assert sorted(key for booking in here for key in booking.brings) == sorted(needed)
            assert {key for key in ledger._bringers if ledger.booked.of(key) >> column & 1} == needed
            assert ledger.pulls[0, column] == sum(bool(each.brings or each.always_pulls) for each in here)
            assert all(self.cluster.placements.by_uid[each.uid].column == column for each in here)
        assert (ledger.wait_s(ledger._bringers, self.now_s) <= ledger.queue_s(self.now_s) + 1e-3).all()

    def teardown(self):
        cluster = self.cluster
        for _ in UIDS:
            self.wait(10_000)
        assert (len(cluster.ledger), len(cluster.ledger.booked)) == (0, 0), (
            "a booking outlived every deadline"
        )
        for uid in UIDS:
            cluster.remove_pod(uid, self.now_s)
        for name in NAMES:
            cluster.remove_node(name, self.now_s)
            cluster.remove_inventory(name, self.now_s)
        assert (cluster.nodes.columns, cluster.nodes.platforms, len(cluster.images)) == ({}, {}, 0)
        assert not any(cluster.stock.holders(layer.chain) for image in IMAGES for layer in image.layers)
        assert not cluster.load._used.any()
        assert not cluster.ledger.booked_bytes.any()


TestEvents = Events.TestCase
TestEvents.settings = settings(derandomize=True, deadline=None, max_examples=100, stateful_step_count=40)
