"""The call that ``decompose`` makes. Real data give no claim a second side."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sklearn.dummy import DummyClassifier, DummyRegressor

from bothways.analysis.decompositions import compared, decompose_data
from bothways.analysis.learning_curves import learning_curve
from bothways.analysis.resampling import rounds_for
from bothways.analysis.sweeps import TRAIN_SIZE, sweep_data, varied
from bothways.files.decompose import estimators
from bothways.files.decompose.article import article
from bothways.files.decompose.estimators import Prepared
from bothways.files.decompose.found import Found
from bothways.files.decompose.recipes import recipe
from bothways.files.request import Request
from bothways.results.document import Results
from bothways.spec.problems import Loss
from bothways.studies.study import Measurement, Study


def run(
    request: Request,
    names: Sequence[str],
    *,
    loss: Loss | None = None,
    settings: Mapping[str, Any] = {},
    sweep: tuple[str, Sequence[Any]] | None = None,
    curve: bool = False,
    train_size: int | float | None = None,
    rounds: int | None = None,
    raw: bool = False,
) -> Results:
    """Decompose, compare or vary the named models. Labels as the response take zero-one loss."""
    data = request.data
    models, loss = estimators.chosen(names, loss, settings, data, raw=raw)
    first, y = models[names[0]], data.y.values
    options: dict[str, Any] = {
        "loss": loss,
        "groups": request.units,
        "train_size": train_size,
        "rounds": rounds_for(rounds, *(each.estimator for each in models.values())),
        "rng": request.seed,
    }

    def swept(found: Found) -> dict[str, Any]:
        """The parameter that a sweep varies, at its best value."""
        return {sweep[0]: sweep[1][found.place]} if sweep and sweep[0] != TRAIN_SIZE else {}

    def measure() -> Found:
        try:
            result = _result(models, y, sweep, curve, options)
        except ValueError as error:
            raise ValueError(
                f"With --model {'' if names[1:] else f'{names[0]}: '}{error}"
            ) from error
        found = Found(
            result,
            baseline=None,
            models={name: (each.name, each.preprocessing) for name, each in models.items()},
            y=data.y.name,
            rows=data.rows,
            group=data.group.name if data.group else None,
            grouping=request.grouping,
        )
        if changes := swept(found):
            model = varied(first.model, *next(iter(changes.items())))
            named = replace(first, model=model).name, first.preprocessing
            found = replace(found, models={names[0]: named})
        if curve:
            return found
        size = sweep[1][found.place] if sweep and sweep[0] == TRAIN_SIZE else train_size
        naive = DummyRegressor() if loss == "squared" else DummyClassifier()
        sized: dict[str, Any] = options | {"train_size": size}
        return replace(found, baseline=decompose_data(naive, first.x, y, **sized))

    title = "The learning curve of" if curve else "The error of"
    title = f"Comparing {', '.join(names)}" if names[1:] else f"{title} {first.name}"
    title += f" against {sweep[0]}" if sweep else ""
    study = Study("decompose", title, lambda *_: [Measurement("found", measure)], article=article)
    outcome = request.run(study)
    found: Found = outcome.findings[study.name].measured["found"]
    which = "the model with the lowest error" if swept(found) or names[1:] else "the model"
    lines = recipe(
        models[found.name], data, swept(found), f"These lines fit {which} to all the rows."
    )
    return request.results(outcome, lines)


def _result(
    models: dict[str, Prepared],
    y: Any,
    sweep: tuple[str, Sequence[Any]] | None,
    curve: bool,
    options: dict[str, Any],
) -> Any:
    first, *others = models.values()
    if others:
        named = {name: each.estimator for name, each in models.items()}
        return compared(named, {name: each.x for name, each in models.items()}, y, **options)
    if sweep is None:
        return (learning_curve if curve else decompose_data)(first.estimator, first.x, y, **options)
    parameter, values = sweep
    inner = first.parameter(parameter, values[0])
    swept = sweep_data(first.estimator, first.x, y, inner, values, **options)
    # A value may be any object, and the article needs only its name.
    shown = (value if type(value) in (int, float) else str(value) for value in values)
    return replace(swept, parameter=parameter, values=tuple(shown))
