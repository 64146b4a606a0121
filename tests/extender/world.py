"""A cluster state fed with Kubernetes objects, on a clock that the test moves."""

from collections import deque

from extender.explain import explain
from extender.kube.pods import pod_from_dict
from extender.kube.snapshot import load_objects
from ldls.cluster.decisions import Scorer
from ldls.cluster.state import Cluster
from ldls.scoring.policy import earliest_finish
from tests.extender.objects import image

BASE = {"debian": 30, "python": 70}
APP_1 = image("registry.example/app:1", **BASE, app_1=10)
APP_2 = image("registry.example/app:2", **BASE, app_2=20)
HUGE = image("registry.example/huge:1", cuda=1000)
OTHER = image("registry.example/other:1", other=1000)
APP, NEW_APP, HUGE_APP = (each.names[0] for each in (APP_1, APP_2, HUGE))


class World:
    def __init__(self, *objects, policy=earliest_finish, **scorer_options):
        self.cluster, self.now_s = Cluster(), 1000.0
        self.scorer = Scorer(self.cluster, policy, **scorer_options)
        self.put(*objects)

    def put(self, *objects):
        load_objects(self.cluster, objects, self.now_s)

    def wait(self, seconds):
        self.now_s += seconds
        deque(self.cluster.upkeep(self.now_s), maxlen=0)

    def decide(self, pod, *names):
        names = names or [node.name for node in self.cluster.nodes.nodes.values()]
        return self.scorer.decide(pod_from_dict(pod), names, self.now_s)

    def reasons(self, pod, *names):
        return {node.node: node for node in explain(self.decide(pod, *names), self.cluster).nodes}

    def megabytes(self, pod, *names):
        return {name: round(node.download_bytes / 1e6) for name, node in self.reasons(pod, *names).items()}

    def schedule(self, pod, *names):
        return self.scorer.commit(self.decide(pod, *names), self.now_s)

    def feature(self, pod, field, *names):
        values = getattr(self.decide(pod, *names).situation.view, field)[0]
        return {name: values[column].item() for name, column in self.cluster.nodes.columns.items()}
