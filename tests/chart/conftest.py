import json

import pytest
import yaml

from tests.cluster import programs
from tests.cluster.shell import run
from tests.e2e.release import CHART


class Helm:
    def __init__(self, program):
        self.program = program

    def __call__(self, *args, **options):
        return run(self.program, *args, **options)

    def render(self, values=None, *flags, version="1.34.3"):
        """The chart's objects by "Kind/name"."""
        common = ["-n", "ldls", "--kube-version", version, "-f", "-"]
        text = self("template", "ldls", CHART, *common, *flags, input=json.dumps(values or {}))
        documents = filter(None, yaml.load_all(text, yaml.CSafeLoader))
        return {f"{document['kind']}/{document['metadata']['name']}": document for document in documents}


@pytest.fixture(params=["helm", "helm3"])
def helm(request):
    program = programs.find(request.param)
    if not program:
        pytest.skip(f"{request.param} not found: run `python -m tests.cluster install`")
    return Helm(program)
