"""`helm test`: fails unless agents report and the scheduler calls the extender.

A scheduler ignores an extender that it cannot reach, so a wrong address shows nowhere else. This pod was just
scheduled, which should have made at least one call.
"""

import os
import socket
import sys
from collections import Counter
from urllib.request import urlopen

from prometheus_client.parser import text_string_to_metric_families

PORT = 8888

try:
    addresses = {info[4][0] for info in socket.getaddrinfo(sys.argv[1], PORT)}
except socket.gaierror:
    sys.exit("No extender is ready, so pods are placed without LDLS. The extenders' logs say why.")

outcomes: Counter[str] = Counter()
nodes: Counter[str] = Counter()
for address in addresses:
    host = f"[{address}]" if ":" in str(address) else address
    with urlopen(f"http://{host}:{PORT}/metrics", timeout=10) as reply:
        families = list(text_string_to_metric_families(reply.read().decode()))
    for sample in (sample for family in families for sample in family.samples):
        if sample.name == "ldls_prioritize_requests_total":
            outcomes[sample.labels["outcome"]] += int(sample.value)
        elif sample.name == "ldls_nodes":
            nodes[sample.labels["inventory"]] = int(sample.value)

calls = outcomes.total() - outcomes["refused"]
print(f"{nodes['fresh']} of {nodes.total()} nodes have a fresh inventory; {calls} calls from the scheduler")
if os.environ["EXPECT_AGENTS"] and not nodes["fresh"]:
    sys.exit("No agent has reported. Their logs say why.")
if outcomes["refused"] and not calls:
    sys.exit("The extender refused every call. Its log names the caller; add that to builtIn.sourceCIDRs.")
# With one node to choose from, kube-scheduler skips scoring.
if nodes.total() > 1 and not calls:
    sys.exit(
        "The scheduler has never called the extender. Check its configuration, unless only one node fits."
    )
