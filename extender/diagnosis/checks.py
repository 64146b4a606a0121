"""The checks of `ldls doctor`. Each says that all is well, or what is not and how to fix it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

from extender.diagnosis.facts import Facts
from extender.diagnosis.findings import Finding, trouble
from extender.kube.release import EXTENDER
from extender.reporting.status import STUCK_S, Status

STALE_WATCH_S = 30.0
RECENT_FAILURE_S = 3600.0

_REGISTRY_FIXES = {
    "unauthorized": "name a pull secret in registries.secrets; a mistyped repository can get this answer too",
    "rate_limited": "log in through registries.secrets, or set registries.mirrors",
    "not_found": "check the image's name; a private image needs registries.secrets",
    "refused": "list a registry on loopback or a link-local address in registries.allowLocal",
    "unreachable": "set registries.mirrors, .plainHttp or .ca, or HTTPS_PROXY in extender.extraEnv",
    "invalid": "check that the address is a registry's",
}


def examine(facts: Facts) -> list[Finding]:
    if not facts.schedulers:
        fix = "`helm install` it as docs/install.md shows, or pass --context NAME"
        return [Finding("scheduler", "fault", "LDLS has no scheduler pod in this cluster", fix)]
    checks: list[Callable[[Facts], Iterator[Finding]]] = [_scheduler]
    if facts.statuses:
        checks += [_calls, _pending, _extenders, _inventories, _registries]
    return [finding for check in (*checks, _versions) for finding in check(facts)]


def _scheduler(facts: Facts) -> Iterator[Finding]:
    findings = [
        Finding("scheduler", "fault", f"{pod.metadata.name} {problem[0]}", problem[1])
        for pod in facts.schedulers
        if (problem := trouble(pod))
    ]
    for cause in facts.silent:
        fix = "use an account that may port-forward to the pod; if it may, check the node's kubelet"
        findings.append(Finding("scheduler", "fault", f"cannot ask {cause}", fix))
    leader = next((pod for pod in facts.schedulers if pod.metadata.name == facts.leader), None)
    if facts.schedulers[0].option("--lease") and not leader:
        fix = f"a takeover takes 15 s; after that see `{_logs(facts)} -c kube-scheduler`"
        findings.append(Finding("scheduler", "fault", "no pod leads, so its pods stay Pending", fix))
    elif leader and not leader.is_ready(EXTENDER):
        text = f"{facts.leader} leads with its extender down, so pods are placed without scores"
        findings.append(Finding("scheduler", "fault", text, "a ready standby takes over after 30 s"))
    leading = f"; {facts.leader} leads" if leader else ""
    yield from findings or [Finding("scheduler", "ok", f"{len(facts.schedulers)} pods ready{leading}")]


def _calls(facts: Facts) -> Iterator[Finding]:
    calls = sum((Counter(status.calls) for status in facts.statuses.values()), Counter[str]())
    answered = calls["scored"] + calls["abstained"]
    name = facts.schedulers[0].option("--scheduler-name")
    age_s = _freshest(facts).last_call_age_s or math.inf
    refusal_age_s = min(status.last_refusal_age_s or math.inf for status in facts.statuses.values())
    # The chart's own scheduler calls on loopback, so beside it a refused caller is somebody else.
    if not name and refusal_age_s < age_s:
        fix = f"`{_logs(facts)}` names the caller; if it is kube-scheduler, add it to builtIn.sourceCIDRs"
        text = f"the last call was refused, {refusal_age_s:.0f} s ago ({calls['refused']} in all)"
        yield Finding("calls", "fault", text, fix)
    elif facts.unscored and len(_freshest(facts).inventories) > 1:
        # The chart's own scheduler is wired by the chart, so there the likely cause is a harmless one.
        wiring = "" if name else "start kube-scheduler with a file from deploy/built-in/; "
        fix = f"{wiring}nothing is scored where only one node fits a pod"
        text = "pods were placed with no call to the extender"
        yield Finding("calls", "warning" if answered or name else "fault", text, fix, facts.unscored)
    elif not answered:
        fix = f"give a pod `schedulerName: {name}`" if name else "create a pod, and run this again"
        yield Finding("calls", "warning", "no pod has been scored since the extender started", fix)
    else:
        yield Finding("calls", "ok", f"{answered} pods scored, the last {age_s:.0f} s ago")
    failure_age_s = min(status.last_failure_age_s or math.inf for status in facts.statuses.values())
    if failure_age_s < RECENT_FAILURE_S:
        text = f"scoring failed for {calls['failed']} pods, the last {failure_age_s:.0f} s ago"
        yield Finding("calls", "fault", text, f"report the traceback in `{_logs(facts)}`")


def _pending(facts: Facts) -> Iterator[Finding]:
    status = _freshest(facts)
    if status.stuck:
        text = f"{status.stuck} pods have waited over {STUCK_S:.0f} s for the scheduler"
        logs = f"{_logs(facts)} -c kube-scheduler"
        fix = f"unless they wait for a volume, see `{logs}`; for a backlog, raise scheduler.clientQps"
        yield Finding("pending", "fault", text, fix, status.stuck_pods)
    else:
        yield Finding("pending", "ok", "no pod is left waiting for the scheduler")


def _extenders(facts: Facts) -> Iterator[Finding]:
    for name, status in facts.statuses.items():
        if stale := [resource for resource, age_s in status.watch_ages_s.items() if age_s > STALE_WATCH_S]:
            fix = f"`{_logs(facts)}` has the API server's answer"
            yield Finding("extender", "fault", f"{name} has lost its watch", fix, stale)
        if status.fallbacks:
            text = f"the policy failed for {status.fallbacks} pods in {name}, and earliest-finish stood in"
            fix = "retrain it, or `helm upgrade` with `--reuse-values --set extender.model=`"
            yield Finding("extender", "fault", text, fix)
        if status.events.get("failed") and not status.events.get("written"):
            fix = f"`{_logs(facts)}` has the cause; or set extender.events=false"
            yield Finding("extender", "warning", f"{name} cannot write Events", fix)


def _inventories(facts: Facts) -> Iterator[Finding]:
    states = _freshest(facts).inventories
    agents = {pod.node: pod for pod in facts.agents}
    if not agents:
        fix = "set agent.enabled=true; if it is, see `kubectl describe daemonset` for Pod Security refusals"
        yield Finding("inventories", "warning", "no agent runs, so nodes are judged by whole images", fix)
        return
    nodes: defaultdict[str, list[str]] = defaultdict(list)  # by cause
    fixes: dict[str, str] = {}
    for node, state in sorted(states.items()):
        if state == "fresh":
            continue
        if not (agent := agents.get(node)):
            cause, fix = "no agent", "for a Linux node, widen agent.nodeSelector and agent.tolerations"
        elif problem := trouble(agent):
            cause, fix = f"the agent {problem[0]}", problem[1]
        else:
            logs = f"`kubectl logs -n {agent.metadata.namespace} {agent.metadata.name}`"
            cause, fix = f"a {state} inventory", f"{logs} has the cause; a wrong socket needs agent.socket"
        nodes[cause].append(node)
        fixes.setdefault(cause, fix)
    for cause, names in nodes.items():
        # A node may be left without an agent on purpose.
        yield Finding(
            "inventories", "warning" if cause == "no agent" else "fault", cause, fixes[cause], names
        )
    if not nodes:
        yield Finding("inventories", "ok", f"all {len(states)} nodes have a fresh one")


def _registries(facts: Facts) -> Iterator[Finding]:
    every = (pair for status in facts.statuses.values() for pair in status.registries.items())
    latest = dict(sorted(every, key=lambda pair: -pair[1].error_age_s))
    recent = {
        host: each
        for host, each in sorted(latest.items())
        # `localhost/NAME` is an image that was loaded into the nodes, and has no registry.
        if each.error_age_s < RECENT_FAILURE_S and not (host == "localhost" and each.failure == "refused")
    }
    for host, registry in recent.items():
        since = ", and has answered since" if registry.ok_since else ""
        text = f"{host} failed {registry.error_age_s:.0f} s ago{since} ({registry.last_error})"
        mild = registry.ok_since or registry.known_since or registry.failure == "not_found"
        yield Finding("registries", "warning" if mild else "fault", text, _REGISTRY_FIXES[registry.failure])
    if not recent:
        yield Finding("registries", "ok", "no lookup has failed in the last hour")


def _versions(facts: Facts) -> Iterator[Finding]:
    findings = []
    extenders = sorted({status.version for status in facts.statuses.values()})
    if len(extenders) > 1:
        fix = "finish the upgrade, or `helm rollback`"
        findings.append(Finding("versions", "fault", "the extenders differ", fix, extenders))
    # An inventory outlives its agent, as when the agents are turned off.
    running = {pod.node for pod in facts.agents}
    odd = sorted(node for node, at in facts.agent_versions.items() if at not in extenders and node in running)
    if extenders and odd:
        fix = "give agent.image and extender.image one version, and let the DaemonSet roll out"
        findings.append(Finding("versions", "fault", f"agents are not at {extenders[-1]}", fix, odd))
    if extenders and facts.own_version not in extenders:
        text = f"this command is {facts.own_version} and the extender {extenders[-1]}"
        findings.append(Finding("versions", "warning", text, "install the command from the same clone"))
    containers = (each for pod in facts.schedulers for each in pod.spec.containers)
    for image in sorted({each.image for each in containers if each.name == "kube-scheduler"}):
        ours, server = _minor(image.partition("@")[0].rpartition(":")[2]), _minor(facts.server_version)
        if ours and server and ours != server:
            # Kubernetes lets a scheduler trail by one minor version, and never lead.
            text, fix = (
                f"{image} runs on {facts.server_version}",
                "`helm upgrade`, with no scheduler.image.tag",
            )
            findings.append(Finding("versions", "warning" if ours == server - 1 else "fault", text, fix))
    version = f"LDLS {extenders[0]} on " if extenders else ""
    yield from findings or [Finding("versions", "ok", f"{version}Kubernetes {facts.server_version}")]


def _freshest(facts: Facts) -> Status:
    """The replica that was called last, or any."""
    return min(facts.statuses.values(), key=lambda status: status.last_call_age_s or math.inf)


def _logs(facts: Facts) -> str:
    namespace = facts.schedulers[0].metadata.namespace
    # With a selector, kubectl shows only the last ten lines unless told otherwise.
    return f"kubectl logs -n {namespace} -l app.kubernetes.io/component=scheduler --tail=-1"


def _minor(version: str) -> int | None:
    match = re.match(r"v?1\.(\d+)", version)
    return int(match[1]) if match else None
