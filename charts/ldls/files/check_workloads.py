"""Before a scheduler is removed or renamed: fails if workloads still use it, and names them."""

import json
import sys
from collections.abc import Iterator
from typing import Any

from kubernetes import client, config

SCHEDULER = sys.argv[1]

config.load_incluster_config()
apps, batch, core = client.AppsV1Api(), client.BatchV1Api(), client.CoreV1Api()
LISTS = {
    "CronJob": batch.list_cron_job_for_all_namespaces,
    "DaemonSet": apps.list_daemon_set_for_all_namespaces,
    "Deployment": apps.list_deployment_for_all_namespaces,
    "Job": batch.list_job_for_all_namespaces,
    "Pod": core.list_pod_for_all_namespaces,
    "ReplicaSet": apps.list_replica_set_for_all_namespaces,
    "ReplicationController": core.list_replication_controller_for_all_namespaces,
    "StatefulSet": apps.list_stateful_set_for_all_namespaces,
}
LISTED_VERSIONS = ("v1", "apps/v1", "batch/v1")  # Volcano has a Job too, and OpenKruise a StatefulSet


def objects(kind: str) -> Iterator[dict[str, Any]]:
    token = None
    while True:
        page = json.loads(LISTS[kind](limit=500, _continue=token, _preload_content=False).data)
        yield from page["items"]
        if not (token := page["metadata"].get("continue")):
            return


def dependant(kind: str, item: dict[str, Any]) -> str | None:
    """The workload to edit, if this object still needs the scheduler."""
    metadata, spec, status = item["metadata"], item["spec"], item.get("status", {})
    pod = spec if kind == "Pod" else spec.get("jobTemplate", item)["spec"]["template"]["spec"]
    conditions = {each["type"] for each in status.get("conditions", []) if each["status"] == "True"}
    finished = conditions & {"Complete", "Failed"} or status.get("phase") in ("Succeeded", "Failed")
    if pod.get("schedulerName") != SCHEDULER or finished or "deletionTimestamp" in metadata:
        return None
    if kind == "ReplicaSet" and not spec.get("replicas"):  # a past revision
        return None
    for owner in metadata.get("ownerReferences", []):
        # A listed owner answers for itself. Any other is an operator's resource, which may make more pods.
        listed = owner["kind"] in LISTS and owner["apiVersion"] in LISTED_VERSIONS
        return None if listed else f"{owner['kind']} {metadata['namespace']}/{owner['name']}"
    return (
        None
        if kind == "Pod" and pod.get("nodeName")
        else f"{kind} {metadata['namespace']}/{metadata['name']}"
    )


found = sorted({name for kind in LISTS for item in objects(kind) if (name := dependant(kind, item))})
if found:
    # One line, since Helm 4 prints a hook's log with its line breaks escaped.
    sys.exit(
        f"These workloads still use schedulerName: {SCHEDULER}: {', '.join(found)}. "
        "Remove that field and try again, or pass --no-hooks to leave their new pods Pending."
    )
