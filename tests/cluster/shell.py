"""Running commands and waiting for conditions."""

import shlex
import subprocess
import time
from pathlib import Path


class CommandError(RuntimeError):
    """A command failed; the message holds its output."""


def run(*argv, input="", check=True, env=None, cwd=None):
    """Run a command to its end and return its standard output. `input` is text, or a file's Path."""
    words = [str(word) for word in argv]
    options = {"env": env, "cwd": cwd, "text": True, "capture_output": True}
    if isinstance(input, Path):
        with input.open("rb") as file:
            done = subprocess.run(words, stdin=file, **options)
    else:
        done = subprocess.run(words, input=input or "", **options)
    if check and done.returncode:
        raise CommandError(f"{shlex.join(words)} exited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def wait_until(condition, timeout_s=60, what=None, every_s=0.25):
    """Return the first true value of `condition()`. A failed command counts as "not yet"."""
    deadline = time.monotonic() + timeout_s
    while True:
        failure = None
        try:
            if value := condition():
                return value
        except CommandError as error:
            failure = error
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout_s} s for {what or condition.__name__}") from failure
        time.sleep(every_s)
