"""Writes each image's list of libraries, from the pyproject.toml in the current folder."""

import tomllib
from pathlib import Path

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
extras = project["optional-dependencies"]
lists = {
    "agent": extras["agent"],
    "extender": project["dependencies"],
    "train": project["dependencies"] + extras["gym"] + extras["train"],
}
for image, requirements in lists.items():
    libraries = [requirement for requirement in requirements if not requirement.startswith("ldls[")]
    Path(f"{image}.txt").write_text("\n".join(libraries) + "\n", encoding="utf-8")
