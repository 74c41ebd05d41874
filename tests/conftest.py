import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=200
)
settings.register_profile("unshrunk", settings.get_profile("seeded"), phases=[Phase.generate])
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of independently computed values and public data, kept beside the checkout."""
    folder = Path(__file__).parents[2] / "shared" / "reference"
    if not folder.is_dir():
        pytest.skip("the reference folder ../shared/reference is absent")
    return folder


@pytest.fixture
def bothways_command(tmp_path, monkeypatch):
    """Run the command in this process, from an empty folder."""
    from typer.testing import CliRunner

    from bothways.cli import app

    monkeypatch.chdir(tmp_path)
    return lambda *arguments: CliRunner().invoke(
        app, [*map(str, arguments)], catch_exceptions=False
    )


@pytest.fixture(autouse=True)
def no_files_read_yet():
    """A process remembers the files that it has read, and no test should see another's."""
    if fingerprints := sys.modules.get("bothways.runner.fingerprints"):
        fingerprints._read.clear()
        fingerprints._written.clear()
        fingerprints._note_modules.cache_clear()
