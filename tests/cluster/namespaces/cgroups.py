"""A cgroup subtree for each node, on cgroup v1 or v2, so that kubelets do not manage each other's pods."""

from pathlib import Path

from tests.cluster.shell import wait_until

ROOT = Path("/sys/fs/cgroup")
GROUP = "ldls-test"


def is_v2():
    return (ROOT / "cgroup.controllers").exists()


def hierarchies():
    """Each hierarchy's mount point. Under v1 there is one for each set of controllers."""
    if is_v2():
        return [ROOT]
    mounts = (line.split() for line in Path("/proc/mounts").read_text().splitlines())
    return [Path(mount[1]) for mount in mounts if mount[2] == "cgroup" and Path(mount[1]).parent == ROOT]


def create(node):
    """Make a node's groups and return them."""
    groups = [hierarchy / GROUP / node for hierarchy in hierarchies()]
    for group in groups:
        for child in (group.parent, group):
            child.mkdir(exist_ok=True)
            _hand_down(child.parent, child)
    return groups


def _hand_down(parent, child):
    if is_v2():
        controllers = (parent / "cgroup.controllers").read_text().split()
        (parent / "cgroup.subtree_control").write_text(" ".join(f"+{name}" for name in controllers))
    elif (child / "cpuset.cpus").exists():  # a new v1 cpuset is empty and takes no process
        for setting in ("cpuset.cpus", "cpuset.mems"):
            (child / setting).write_text((parent / setting).read_text())


def remove():
    def removed():
        try:
            for hierarchy in hierarchies():
                for group in sorted((hierarchy / GROUP).glob("**/"), reverse=True):
                    group.rmdir()
        except OSError:  # busy until the last of a node's processes has gone
            return False
        return True

    wait_until(removed, 120, "the nodes' processes to end", every_s=0.1)
