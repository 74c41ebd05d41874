"""Plant one error in a copy of the source, and see how the tests of agreement respond."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from evidence.verdicts.findings import Row, unless
from evidence.verdicts.plants import Plant

ROOT = Path(__file__).parents[2]
CAUGHT = {"Refuted": "refuted", "AssertionError": "unequal", "assert": "unequal"}


def planted(plant: Plant) -> str:
    """The text of the plant's file, with the error in it."""
    source = (ROOT / plant.file).read_text(encoding="utf-8")
    if source.count(plant.right) != 1:
        raise ValueError(f"{plant.file} must hold {plant.right!r} exactly once.")
    return source.replace(plant.right, plant.wrong)


def trial(plant: Plant) -> Row:
    found = outcome(plant)
    cells = {"file": plant.file, "error": plant.slip, "outcome": found}
    caught = {f"the planted error '{plant.slip}' is caught": found in CAUGHT.values()}
    return Row("Planted errors", cells, unless(caught))


def outcome(plant: Plant) -> str:
    """One of ``CAUGHT``'s values, or else why it does not count: a crash is no catch."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("bothways", "tests"):
            shutil.copytree(ROOT / name, Path(folder, name))
        shutil.copy(ROOT / "pyproject.toml", folder)
        Path(folder, "bothways", plant.file).write_text(planted(plant), encoding="utf-8")
        options = ["-x", "--tb=no", "--hypothesis-profile=unshrunk", "-k", plant.test]
        run = subprocess.run(
            [sys.executable, "-m", "pytest", "tests/both_ways", *options],
            cwd=folder,
            env={**os.environ, "COLUMNS": "500", "PYTHONUTF8": "1"},
            capture_output=True,
            encoding="utf-8",
            check=False,
        )
    if not (failure := re.search(r"^FAILED .*? - (?:[\w.]+\.)?(\w+)", run.stdout, re.MULTILINE)):
        return "MISSED" if run.returncode == 0 else "NOT RUN"
    return CAUGHT.get(failure[1], failure[1])
