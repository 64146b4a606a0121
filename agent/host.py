"""What the kernel says about the machine."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ldls.images.platforms import Platform, platform_of


def platform() -> Platform:
    return platform_of("linux", os.uname().machine)


def cpu_ghz(root: Path = Path("/")) -> float | None:
    """The fastest core's top clock. Virtual machines give only the current one, and Arm ones neither."""
    speeds = []
    for top_khz in root.glob("sys/devices/system/cpu/cpufreq/policy*/cpuinfo_max_freq"):
        with suppress(OSError, ValueError):  # an offline core's file answers "busy"
            speeds.append(int(top_khz.read_text()) / 1e6)
    if not speeds:
        current_mhz = re.findall(r"^cpu MHz\s*: ([\d.]+)", (root / "proc/cpuinfo").read_text(), re.MULTILINE)
        speeds = [float(mhz) / 1e3 for mhz in current_mhz]
    return round(max(speeds, default=0), 2) or None
