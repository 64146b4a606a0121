"""Background processes, recorded on disk so that whoever comes next can end them."""

import contextlib
import subprocess

import psutil

from tests.cluster.programs import STATE
from tests.cluster.shell import wait_until

RECORDS = STATE / "pids"


def _identity(process):
    """The start time tells a process from a later one with its id. Counted from boot, it never shifts."""
    return f"{process.pid} {process.create_time() - psutil.boot_time():.2f}"


def record(path, pid):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(_identity(psutil.Process(pid)))


def recorded(path):
    """The process that a record names, if it is still running."""
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        identity = path.read_text()
        process = psutil.Process(int(identity.split()[0]))
        # The first thread shows as a zombie while the others still hold the process's ports.
        ended = process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1
        if _identity(process) == identity and not ended:
            return process
    return None


def start(name, argv, env):
    with (STATE / "logs" / f"{name}.log").open("a") as log:
        # A shell starts it and exits: the process belongs to the cluster, not to this interpreter.
        launcher = ["sh", "-c", 'setsid "$@" >&2 & echo $!', "sh", *map(str, argv)]
        pid = subprocess.check_output(launcher, stdin=subprocess.DEVNULL, stderr=log, env=env)
    record(RECORDS / name, int(pid))


def find(name):
    return recorded(RECORDS / name)


def stop(*names):
    for name in names:
        if process := find(name):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
    wait_until(lambda: not any(map(find, names)), what=f"{names} to end", every_s=0.02)
    for name in names:
        (RECORDS / name).unlink(missing_ok=True)


def stop_all():
    stop(*(path.name for path in RECORDS.glob("*")))
