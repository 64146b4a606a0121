"""`ldls agent` as a process."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from tests.agent.machine import stop

LDLS = Path(sys.executable).with_name("ldls")


@contextmanager
def agent_process(api, machine, *flags):
    argv = [LDLS, "agent", "--node-name", "node", "--kubeconfig", api.kubeconfig]
    process = subprocess.Popen(
        [*argv, "--host-root", machine.host_root, "--disk-path", machine.folder, *flags]
    )
    try:
        yield process
    finally:
        stop(process)
