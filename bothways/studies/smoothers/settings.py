"""What may be varied in smoothers, and the models that it compares."""

from functools import partial

import numpy as np
from pydantic import Field

from bothways import spec
from bothways.inputs import Vector
from bothways.studies.truths import BuiltInTruth, Number, OneInput, formula
from bothways.studies.wording import combination, number


class Smoothers(OneInput):
    replaced = ("bump", "bump_width")
    truth: str = formula(meaning="in place of the sine wave and its bump")
    n: int = Field(60, ge=40, le=500, description="equally spaced inputs on [0, 1]")
    noise_sd: float = Field(0.5, ge=1e-3, le=1e3, description="the noise's standard deviation")
    bump: Number = Field(1.5, description="the height of the narrow bump on the sine wave")
    bump_width: float = Field(
        0.03, ge=1e-9, le=1e9, description="its half-width at 1/e of that height"
    )
    length_scale: float = Field(0.05, ge=0.01, le=1, description="of the Gaussian kernel")

    def inputs(self) -> Vector:
        return np.linspace(0, 1, self.n)

    def usual(self) -> BuiltInTruth:
        height, width = self.bump, self.bump_width
        bump = rf"\exp(-(x - 0.7)^2/{number(width**2)})"
        return BuiltInTruth(
            lambda x: np.sin(2 * np.pi * x) + height * np.exp(-(((x - 0.7) / width) ** 2)),
            combination([1, height], [r"\sin 2\pi x", bump]),
        )

    @property
    def families(self) -> dict[str, dict[str, spec.Model]]:
        """Each family's models, from stiff to flexible, under their names in the checks."""
        sizes = (4, 7, 11, 15, 20)
        kernel = partial(spec.KernelRidge, length_scale=self.length_scale)
        on_steps = partial(spec.Ridge, basis=spec.Step(19))
        families: dict[str, dict[str, spec.Model]] = {
            "Polynomial": {f"degree={df - 1}": spec.Polynomial(df - 1) for df in sizes},
            "Step": {f"knots={df - 1}": spec.Step(df - 1) for df in sizes},
            "Cubic spline": {f"knots={df - 4}": spec.CubicSpline(df - 4) for df in sizes},
            "Natural spline": {f"knots={df - 2}": spec.NaturalSpline(df - 2) for df in sizes},
            "Smoothing spline": {f"df={df}": spec.SmoothingSpline(df=df) for df in sizes},
            "Nearest neighbours": {f"k={k}": spec.NearestNeighbors(k) for k in (15, 9, 7, 5, 3)},
            "Kernel ridge": {f"lam={lam}": kernel(lam) for lam in (5, 3, 1, 0.3, 0.1)},
            "Ridge on steps": {f"lam={lam}": on_steps(lam) for lam in (4, 2, 1, 0.5, 0.1)},
        }
        return {
            family: {f"{family.lower().replace(' ', '-')}/{size}": m for size, m in models.items()}
            for family, models in families.items()
        }

    @property
    def models(self) -> dict[str, spec.Model]:
        return {name: model for family in self.families.values() for name, model in family.items()}
