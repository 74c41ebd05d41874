"""The four commands on a user's file. Each imports its work only when it runs.

Options are checked and converted here, so that ``bothways.files`` gets only plain values.
"""

import ast
import inspect
from collections.abc import Callable
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

import typer

from bothways.cli import options
from bothways.cli.delivery import deliver, print_answer, print_reading
from bothways.cli.options import option

if TYPE_CHECKING:
    from bothways.files.request import Request
    from bothways.results.document import Results

Reader: TypeAlias = Callable[..., "Request"]
"""Reads the file, given the other arguments of ``datasets.load``."""

Loss = StrEnum("Loss", ["squared", "zero-one"])
Response = Annotated[str, option("--y", "COL", "The column to predict.")]
Predictors = Annotated[
    list[str] | None,
    option("--x", "COL,...", "The columns to predict from.", show_default="every suitable one"),
]
Dropped = Annotated[list[str] | None, option("--drop", "COL,...", "Columns not to predict from.")]


def _seeding(seed: options.Seed = 0) -> None:
    """The option --seed. Only its signature is used."""


def file_command(study: Callable[..., "Results"]) -> Callable[..., None]:
    """Make a command of ``study(read, **own_options)``, adding the options that all four take."""
    own = list(inspect.signature(study).parameters)[1:]

    def command(context: typer.Context, **given: Any) -> None:
        def compute(engine: Any) -> "Results":
            from bothways.files.datasets import load
            from bothways.files.request import Request

            def read(*roles: Any, **demands: Any) -> Request:
                data = load(options.source_of(given), *roles, **demands)
                print_reading(data)
                return Request(data, *options.as_typed(context, given), given["seed"], engine)

            return study(read, **{name: given[name] for name in own})

        running = {name: given[name] for name in (*options.INCIDENTAL, "no_checks")}
        deliver(compute, source=given["file"], conclude=print_answer, **running)

    command.__name__, command.__doc__ = study.__name__, study.__doc__
    options.add_options(command, study, options.reading, _seeding, deliver)
    return command


@file_command
def select(
    read: Reader,
    x: Annotated[str, option("--x", "COL", "The column to predict from: numbers or dates.")],
    y: Response,
    folds: Annotated[
        str | None,
        option("--folds", "K|loo", "The number of folds, or leave-one-out.", show_default="10"),
    ] = None,
    max_degree: Annotated[
        int, option("--max-degree", "N", "The highest polynomial.", min=1, max=50)
    ] = 10,
    max_knots: Annotated[
        int, option("--max-knots", "N", "The most knots; steps get twice that.", min=1, max=100)
    ] = 10,
    knots: Annotated[
        str | None, option("--knots", "A,B,...", "These knots, in place of quantiles.")
    ] = None,
) -> "Results":
    """Choose a curve in one variable by cross-validation.

    It tries polynomials, step functions, and cubic, natural and smoothing splines.

    The answer is that of bw.select, and needs 5 rows. The report gives the chosen curve's knots and
    coefficients. Where x lies far from 0, as years do, the formula is in x less a round number. The
    coefficients have no standard errors if rows are copied or form a time series. With 20 rows or
    more, paired 95% intervals give the gain over predicting the mean, and that of the best curve
    over the chosen one.

    Refits that share no arithmetic with the answer check it to six or seven digits: the chosen
    curve's predictions, df, knots, and coefficients or penalty; and the errors of that curve, of
    the best of each family and of the mean. Of many numbers of one kind, the one that agrees least
    is shown. Once the refits times the rows pass 4,000,000, or 250,000 for a curve that is neither
    chosen nor best, only ten folds are refitted. The checks are then named some-folds, and the mean
    error is not itself checked.

    \b
    Examples:
      bothways select examples/bikes.csv --x temperature --y rentals
      bothways select wages.xlsx --x age --y wage --folds loo --knots 25,40,60
    """
    from bothways.files.select import run

    count = int(folds) if folds and folds.isdecimal() else None
    if folds is not None and folds.lower() != "loo" and (count or 0) < 2:
        raise ValueError(f"--folds must be a whole number from 2 up, or loo, not {folds!r}.")
    sizes = {"max_degree": max_degree, "max_knots": max_knots, "knots": _numbers("--knots", knots)}
    return run(read(y, [x]), folds=count or ("loo" if folds else None), **sizes)


@file_command
def decompose(
    read: Reader,
    y: Response,
    model: Annotated[
        list[str],
        option(
            "--model",
            "NAME",
            "linear, ridge, tree, forest, knn, boosting or module:attribute. Repeat it to compare.",
        ),
    ],
    x: Predictors = None,
    drop: Dropped = None,
    group: Annotated[
        str | None, option("--group", "COL", "Keep rows with the same value together.")
    ] = None,
    changes: Annotated[
        list[str] | None,
        option("--set", "NAME=VALUE", "Set a parameter; of one of several models, as MODEL.NAME."),
    ] = None,
    sweep: Annotated[
        str | None, option("--sweep", "NAME=A,B,...", "Vary a parameter, or train_size.")
    ] = None,
    learning_curve: Annotated[
        bool, option("--learning-curve", None, "See what more rows would gain.")
    ] = False,
    loss: Annotated[
        Loss | None, option("--loss", None, "The loss.", show_default="zero-one for labels")
    ] = None,
    train_size: Annotated[
        str | None,
        option(
            "--train-size",
            "N",
            "A count or share of the rows or groups.",
            show_default="0.4; for a learning curve, 0.9",
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        option("--rounds", "N", "Rounds of about 100 fits; more narrow the intervals.", min=1),
    ] = None,
    raw: Annotated[
        bool, option("--raw", None, "Give your own model text columns as text.")
    ] = False,
) -> "Results":
    """Split a model's error into variance and bias² + noise, or compare models.

    module:attribute names an estimator, or a class or function that makes one. The module may be
    in the current folder.

    Such a model receives a data frame. If there are text columns, they are one-hot encoded in each
    training set and it receives an array, unless it has a ColumnTransformer or an encoder of its
    own, or you give --raw.

    The named models are scikit-learn's regressors, or its classifiers under zero-one loss. linear
    is least squares of smallest norm, or logistic regression. boosting is histogram gradient
    boosting of depth 3. ridge, knn and logistic regression standardise their predictors. For labels
    that are coded as numbers, give --loss zero-one.

    It needs 20 rows. One report has several models, a sweep or a learning curve. No formula gives
    these terms for real data, so nothing is checked, and every number has an interval.

    \b
    Examples:
      bothways decompose examples/bikes.csv --y rentals --model linear --model tree
      bothways decompose examples/bikes.csv --y rentals --model linear --learning-curve
      bothways decompose examples/bikes.csv --y rentals --model tree --sweep max_depth=1,2,4,8
      bothways decompose visits.csv --y outcome --model my_models:pipeline --group patient
    """
    from bothways.analysis.resampling import MIN_UNITS
    from bothways.files.decompose import run

    asked = {"a second --model": model[1:], "--sweep": sweep, "--learning-curve": learning_curve}
    if len(both := [name for name, given in asked.items() if given]) > 1:
        raise ValueError(f"Give {both[0]} or {both[1]}, not both: each is a report of its own.")
    settings = {name: _value(value) for name, value in (_pair("--set", c) for c in changes or [])}
    swept = None if sweep is None else _sweep(sweep)
    request = read(y, x or (), drop or (), group, least_rows=MIN_UNITS, labels=True)
    size = None if train_size is None else _value(train_size)
    resampling = {"loss": loss and loss.value, "train_size": size, "rounds": rounds}
    return run(request, model, settings, swept, learning_curve, raw, **resampling)


@file_command
def ridge(
    read: Reader,
    y: Response,
    x: Predictors = None,
    drop: Dropped = None,
    lam: Annotated[
        str | None,
        option("--lam", "A,B,...", "The penalties to try.", show_default="50, over the whole path"),
    ] = None,
    unscaled: Annotated[
        bool, option("--no-standardise", None, "Penalise the predictors in their own units.")
    ] = False,
) -> "Results":
    """Trace the ridge path, with leave-one-out error and GCV.

    Numeric predictors are standardised, inside each training set, unless you say otherwise.

    The answer is that of bw.tune_ridge, and needs 5 rows. The report has the coefficients in the
    file's units, and also those of the largest penalty that predicts about as well. Paired 95%
    intervals give the gain over predicting the mean, and over almost no penalty. They are left out
    below 20 rows, and once the rows times the square of the features pass 2·10⁸.

    Refits check the coefficients, df, GCV and leave-one-out error at those two penalties, and the
    error of the mean. Once the rows times the cube of the features pass 2·10¹⁰, or sooner if the
    features are nearly collinear or outnumber the rows, only five rows are refitted, and the checks
    are named some-rows. Features so collinear that rounding spoils the sixth digit make a check
    inconclusive.

    \b
    Examples:
      bothways ridge examples/bikes.csv --y rentals
      bothways ridge examples/bikes.csv --y rentals --drop station --lam 0.1,1,10,100
    """
    from bothways.files.ridge import run

    lams = _numbers("--lam", lam)
    return run(read(y, x or (), drop or ()), lams, standardise=not unscaled)


@file_command
def ensemble(
    read: Reader,
    y: Response,
    x: Predictors = None,
    drop: Dropped = None,
    members: Annotated[
        int, option("--members", "N", "The size of the largest ensemble.", min=2, max=500)
    ] = 100,
) -> "Results":
    """Average least-squares fits to subsets, and see what that gains.

    This is the built-in study, with your file in place of Abalone, and needs 20 rows. It holds out
    15% of them, fits each member to about 85% of the rest, and compares the members' average with
    one fit to all the training rows. It repeats that on 12 splits, and names a winner only if most
    agree.

    It checks the laws of averaging, and the test errors of the largest ensemble, of its members and
    of the single fit. That takes tens of thousands of fits, so give --no-checks if a large file
    takes too long.

    \b
    Examples:
      bothways ensemble examples/bikes.csv --y rentals
      bothways ensemble shells.tsv --y rings --members 30 --seed 7
    """
    from bothways.files.ensemble import LEAST_ROWS, run

    return run(read(y, x or (), drop or (), least_rows=LEAST_ROWS), members)


COMMANDS = select, decompose, ridge, ensemble


def _sweep(typed: str) -> tuple[str, list[Any]]:
    """The parameter and the values of --sweep. A value such as (10, 5) may hold commas itself."""
    parameter, values = _pair("--sweep", typed)
    if isinstance(listed := _value(f"[{values}]"), list) and listed:
        return parameter, listed
    return parameter, [_value(value) for value in values.split(",")]


def _numbers(name: str, listed: str | None) -> list[float]:
    try:
        return [] if listed is None else [float(number) for number in listed.split(",")]
    except ValueError:
        raise ValueError(f"{name} takes numbers, like 0.5,2,10, not {listed!r}.") from None


def _pair(name: str, setting: str) -> tuple[str, str]:
    parameter, _, value = (part.strip() for part in setting.partition("="))
    if not (parameter and value):
        raise ValueError(f"{name} takes NAME=VALUE, like max_depth=3, not {setting!r}.")
    return parameter, value


def _value(typed: str) -> Any:
    """A Python literal, or else the text itself."""
    typed = typed.strip()
    try:
        return ast.literal_eval(typed.title() if typed in ("none", "true", "false") else typed)
    except (ValueError, SyntaxError):
        return typed
