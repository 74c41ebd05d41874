"""Settings in which the loss is known to have tails too heavy for a simulation to measure."""

from typing import Any

from bothways.spec import (
    FixedDesign,
    GaussianDesign,
    LeastSquares,
    Polynomial,
    Problem,
    Ridge,
    StudentT,
)


def require_measurable(problem: Problem, model: Any, rows: int) -> None:
    """Refuse least squares on a random design so small that near-singular fits rule the risk."""
    if (index := _tail_index(problem, model, rows)) is None:
        return
    if index <= 2 or (index <= 4 and _degree(model) == 1):
        fault = "infinite risk" if index <= 2 else "a loss of infinite variance"
        raise ValueError(
            f"{model!r} on {rows} random rows has {fault}, so no simulation can measure it. "
            "Use more rows, a smaller model or a ridge penalty, or condition on the inputs with "
            "FixedDesign."
        )


def has_error_bars(problem: Problem, model: Any, rows: int) -> bool:
    """False where the loss is known to have a mean but no variance."""
    index = _tail_index(problem, model, rows)
    heavy_noise = isinstance(problem.noise, StudentT) and problem.noise.df <= 4
    return not heavy_noise and (index is None or index > 4)


def _tail_index(problem: Problem, model: Any, rows: int) -> float | None:
    """The order from which a prediction's moments are infinite, where that is known."""
    design = problem.design
    if isinstance(design, FixedDesign):
        return None
    if isinstance(model, Polynomial) and 0 < model.degree < rows:
        # All rows fall within ε of each other with chance ε^(n−1), and the fit then grows as ε^−d.
        return (rows - 1) / model.degree
    unpenalised = isinstance(model, LeastSquares) or (
        isinstance(model, Ridge) and model.lam == 0 and model.basis is None
    )
    if unpenalised and (isinstance(design, GaussianDesign) or model.intercept) and rows > 1:
        return abs(rows - model.intercept - design.p) + 1
    return None


def _degree(model: Any) -> int:
    return model.degree if isinstance(model, Polynomial) else 1
