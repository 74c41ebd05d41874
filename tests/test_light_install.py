"""The assertions need only NumPy, SciPy and pytest.

``make light`` runs this file in an environment that has nothing else. In a full one, the other
packages are hidden from the process that is tested.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

pytestmark = pytest.mark.slow

HIDING = """
import sys
from importlib.metadata import requires

class Hidden:
    modules = {"sklearn", "sklego", "PIL", "distributed", "dask"} | {
        line.partition(">")[0].replace("-", "_") for line in requires("bothways")
    } - {"numpy", "scipy", "pluggy", "pytest"}

    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] in self.modules:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)

sys.meta_path.insert(0, Hidden())
"""

EVERY_ASSERTION = """
import sys
import numpy as np
from scipy import stats
import bothways as bw
from bothways import testing

def z(rng, n):
    return rng.normal(size=n)

def walk(rng, n):
    return 1 + rng.normal(size=(n, 2)).cumsum(axis=1)

CLAIMS = {
    "agrees": (0, testing.one_at_a_time(lambda rng: rng.normal())),
    "variance": (1, z),
    "covariance": ([[1, 1], [1, 2]], walk),
    "squared_bias": (0, z),
    "probability": (0.5, lambda rng, n: z(rng, n) > 0),
    "same_mean": (z, z),
    "quantile": (0, z),
    "ratio": (1, walk),
    "correlation": (0.5**0.5, walk),
    "distribution": (stats.norm(), z),
    "same_distribution": (walk, walk),
    "over": (lambda mu: mu, lambda rng, size, mu: mu + z(rng, size), {"mu": [0, 1]}),
    "p_values": (lambda rng, n: rng.random(n),),
    "invariant": (lambda rng, x: 0.6 * x + 0.8 * z(rng, len(x)), z),
    "calibrated": (
        lambda rng: rng.normal(),
        lambda rng, theta: rng.normal(theta),
        lambda rng, y: rng.normal(y / 2, 0.5**0.5, 15),
        lambda theta, y: -((y - theta) ** 2),
    ),
}
MORE = {"agrees": {"min_draws": 2048}, "squared_bias": {"truth": 0}, "quantile": {"q": 0.5}}

def test_every_assertion_runs_and_prints():
    checks = {"identity": testing.assert_identity([1, 2], [1, 2])}
    for name, arguments in CLAIMS.items():
        assertion = getattr(testing, f"assert_{name}")
        checks[name] = assertion(*arguments, atol=0.1, **MORE.get(name, {}))
    assert {f"assert_{name}" for name in checks} == {n for n in dir(testing) if "assert_" in n}
    for check in checks.values():
        assert "verified" in repr(check)
        assert "verified" in check._repr_html_()
    assert "refuted" in repr(bw.check(1, bw.chains(z, length=4), atol=0.1, rng=0))
    assert not [name for name in sys.modules if name.startswith("bothways.spec")]
"""


@pytest.fixture
def light_pytest(tmp_path):
    """Run some tests with no plugin but ours, and no package but NumPy and SciPy."""

    def run(code, *options):
        (tmp_path / "test_light.py").write_text(code, encoding="utf-8")
        arguments = ["-p", "bothways.testing.plugin", "test_light.py", *options]
        script = (
            f"{HIDING}\nimport os, pytest\nos.environ['PYTEST_DISABLE_PLUGIN_AUTOLOAD'] = '1'\n"
            f"sys.exit(pytest.main({arguments!r}))"
        )
        done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
        return done.returncode, (done.stdout + done.stderr).decode()

    return run


def test_every_assertion_runs_and_every_check_prints(light_pytest):
    status, printed = light_pytest(EVERY_ASSERTION)
    assert status == 0, printed


def test_the_getting_started_page_runs(light_pytest):
    page = (ROOT / "docs" / "getting-started.md").read_text(encoding="utf-8")
    status, printed = light_pytest("\n".join(re.findall(r"(?ms)^```python\n(.*?)^```", page)))
    assert (status, "2 verified" in printed) == (0, True), printed


CHECK = "bw.testing.assert_agrees(0, lambda rng, n: rng.normal(size=n), atol=1"


@pytest.mark.parametrize(
    ("code", "options", "package"),
    [
        (f"{CHECK}, jobs=2)", [], "joblib"),
        (f"{CHECK}).to_frame()", [], "pandas"),
        (f"bw.plot({CHECK}))", [], "pydantic"),
        (f"{CHECK})", ["--bothways-report=out"], "pydantic"),
    ],
)
def test_a_feature_that_needs_more_names_the_package(light_pytest, code, options, package):
    status, printed = light_pytest(f"import bothways as bw\ndef test_it():\n    {code}", *options)
    assert status != 0
    assert f"No module named '{package}'" in printed or f"needs {package}" in printed, printed
