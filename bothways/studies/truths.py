"""The true curve of a study with one input: as a typed formula, and as a setting."""

import ast
import difflib
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, NoReturn, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from bothways.inputs import Array, Vector
from bothways.spec import FixedDesign, Normal, Problem
from bothways.studies import Settings
from bothways.studies.wording import listed, number, polynomial

MAX_LENGTH = 200
"""Characters in a formula. This bounds the work too: every number is a float, so a huge power is
just infinite."""

MAX_SIGNAL = 1e10
"""The largest truth, in noise standard deviations. It leaves the noise 6 of a float's 16 digits."""


# NumPy and TeX have the same names for these.
_TRIGONOMETRIC = ("sin", "cos", "tan", "arcsin", "arccos", "arctan", "sinh", "cosh", "tanh")
_ONE, _TWO = r"\left(#\right)", r"\left(#, #\right)"
FUNCTIONS: dict[str, tuple[Callable[..., Array], str]] = {
    **{name: (getattr(np, name), f"\\{name}{_ONE}") for name in (*_TRIGONOMETRIC, "exp", "log")},
    "log10": (np.log10, r"\log_{10}" + _ONE),
    "log2": (np.log2, r"\log_2" + _ONE),
    "sqrt": (np.sqrt, r"\sqrt{#}"),
    "abs": (np.abs, r"\left|#\right|"),
    "sign": (np.sign, r"\text{sign}" + _ONE),
    "floor": (np.floor, r"\lfloor #\rfloor"),
    "ceil": (np.ceil, r"\lceil #\rceil"),
    "min": (np.minimum, r"\min" + _TWO),
    "max": (np.maximum, r"\max" + _TWO),
}
"""What a formula may call, with its TeX, in which each # stands for an argument."""

CONSTANTS = {"pi": (np.pi, r"\pi "), "e": (np.e, "e")}
OPERATORS: dict[type, tuple[Callable[..., Array], str]] = {
    ast.Add: (np.add, "+"),
    ast.Sub: (np.subtract, "-"),
    ast.Mult: (np.multiply, ""),
    ast.Div: (np.divide, ""),
    ast.Pow: (np.power, ""),
    ast.UAdd: (np.positive, "+"),
    ast.USub: (np.negative, "-"),
    ast.Lt: (np.less, "<"),
    ast.LtE: (np.less_equal, r"\le"),
    ast.Gt: (np.greater, ">"),
    ast.GtE: (np.greater_equal, r"\ge"),
}
ALIASES = {"ln": "log", "asin": "arcsin", "acos": "arccos", "atan": "arctan"}
SPELLINGS = {
    **{"^": "**", "²": "**2", "³": "**3", "π": " pi ", "≤": "<=", "≥": ">=", "÷": "/"},
    **dict.fromkeys("×·⋅", "*"),
    **dict.fromkeys("−–", "-"),
}

_LABEL = re.compile(r"\s*(y|f|f\(x\))\s*=", re.IGNORECASE)
_OPERAND = re.compile(r"(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|(?P<name>[a-z][a-z0-9]*)|\)")
_NO_SIGN = "A product needs its sign: write 2*x, not 2x."
_ALLOWED = "A formula has numbers, x, pi, e, + - * / ^, comparisons such as (x > 1), and"


class Term(NamedTuple):
    """A part of a formula. ``apply`` gives its value from those of its ``parts``; x has none."""

    node: ast.expr
    parts: Sequence[Any]
    apply: Callable[..., Any] | None
    tex: str

    def at(self, x: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.apply(*[part.at(x) for part in self.parts]) if self.apply else x

    @property
    def is_sum(self) -> bool:
        return isinstance(self.node, ast.BinOp) and isinstance(self.node.op, ast.Add | ast.Sub)

    @property
    def factor(self) -> str:
        """TeX that can follow a sign: a sum, or a term with a sign of its own, is bracketed."""
        return _bracketed(self.tex) if self.is_sum or self.tex[0] in "+-" else self.tex


class Expression:
    """A function of x from the formula that a user typed.

    Python's parser reads the formula, but nothing runs it as Python: only the nodes of arithmetic
    are accepted, and they are evaluated here. An error shows the formula, with a mark under the
    place at fault.

    Example:
        >>> from bothways.studies.truths import Expression
        >>> curve = Expression("1 + 0.5*x^2")
        >>> curve([0, 2]).tolist(), curve.tex
        ([1.0, 3.0], '1 + 0.5 x^{2}')
    """

    def __init__(self, typed: str) -> None:
        if len(typed) > MAX_LENGTH:
            raise ValueError(f"a formula has at most {MAX_LENGTH} characters, not {len(typed):,}")
        self.typed = re.sub(r"\s", " ", typed)
        label = _LABEL.match(self.typed)
        start = len(self.typed) - len(self.typed[label.end() if label else 0 :].lstrip())
        # ``_source`` is the formula in Python's spelling. For each of its characters, ``_places``
        # has the position of the typed character that it came from.
        spelt = [SPELLINGS.get(each, each.lower()) for each in self.typed[start:]]
        self._source = "".join(spelt)
        self._places = [start + index for index, each in enumerate(spelt) for _ in each]
        self._require_known_tokens()
        try:
            tree = ast.parse(self._source, mode="eval").body
        except SyntaxError as error:
            at = (error.offset or 0) - 1
            if "zeros" in error.msg:
                self._refuse(at, at + 1, "Write a whole number without a leading zero.")
            if not 0 <= at < len(self._source.rstrip()):
                self._refuse(len(self._source), 0, "The formula ends too soon.")
            unpaired = self._source[at] in "()" and re.search("unmatched|never closed", error.msg)
            why = "This bracket has no partner." if unpaired else "This cannot stand here."
            self._refuse(at, at + 1, why)
        self._term = self._read(tree)
        self.tex = " ".join(self._term.tex.split())

    def __call__(self, x: Any) -> Array:
        """The values at ``x``, which must all be finite."""
        values = self.drawn(x)
        if (undefined := np.isnan(values)).any():
            at = np.asarray(x, float)[undefined][0]
            # Descend to the innermost part that is not finite, although its own parts are.
            term = self._term
            while inner := [part for part in term.parts if not np.isfinite(part.at(at))]:
                term = inner[0]
            what = f"{'undefined' if np.isnan(term.at(at)) else 'infinite'} at x = {at:g}"
            self._refuse_node(term.node, f"This is {what}, where the study needs the truth.")
        return values

    def drawn(self, x: Any) -> Array:
        """The values at ``x``, with NaN where there is no finite one."""
        values = np.broadcast_to(self._term.at(np.asarray(x, float)), np.shape(x))
        return np.where(np.isfinite(values), values, np.nan)

    def _require_known_tokens(self) -> None:
        """Catch what the parser would take for Python, or explain badly."""
        if odd := re.search(r"[^a-z0-9 .,()<>=*/+-]", self._source):
            hints = {"|": " Write abs(x).", **dict.fromkeys("[]{}", " Use round brackets.")}
            self._refuse(
                *odd.span(), f"A formula cannot hold this character.{hints.get(odd[0], '')}"
            )
        if module := re.search(r"\b(np|numpy|math)\.", self._source):
            self._refuse(*module.span(), "Leave this out, as in sin(x).")
        for operand in _OPERAND.finditer(self._source):
            name = ALIASES.get(operand["name"], operand["name"])
            rest = self._source[operand.end() :].lstrip()
            if name in FUNCTIONS:
                if not rest.startswith("("):
                    self._refuse(*operand.span(), f"A function needs brackets, as in {name}(x).")
            elif name not in (None, "x", *CONSTANTS):
                self._refuse(*operand.span(), _unknown(name))
            elif rest.startswith("(") or rest[:1].isalnum():
                self._refuse(operand.end() - 1, len(self._source) - len(rest) + 1, _NO_SIGN)

    def _read(self, node: ast.expr) -> Term:
        """What a node means, and how it is typeset. Only the nodes of arithmetic are accepted."""
        inner = node.args if isinstance(node, ast.Call) else ast.iter_child_nodes(node)
        parts = [self._read(each) for each in inner if isinstance(each, ast.expr)]
        term = partial(Term, node, parts)
        match node:
            case ast.Constant(value=int() | float() as value):
                tex = number(value, digits=15) if np.isfinite(float(value)) else r"\infty"
                return term(partial(np.float64, value), tex)
            case ast.Name(id="x"):
                return term(None, "x")
            case ast.Name(id=name):
                return term(partial(np.float64, CONSTANTS[name][0]), CONSTANTS[name][1])
            case ast.Call(func=ast.Name(id=name), keywords=[]):
                apply, template = FUNCTIONS[ALIASES.get(name, name)]
                if len(parts) != (count := template.count("#")):
                    takes = "two arguments" if count > 1 else "one argument"
                    self._refuse_node(node, f"The function {name} takes {takes}.")
                return term(apply, _sized(template, [part.tex for part in parts]))
            case ast.BinOp(op=op) | ast.UnaryOp(op=op) if type(op) in OPERATORS:
                return term(OPERATORS[type(op)][0], _operation(op, *parts))
            case ast.Compare(ops=ops) if all(type(op) in OPERATORS for op in ops):
                tests, signs = zip(*(OPERATORS[type(op)] for op in ops), strict=True)
                rest = " ".join(f"{sign} {parts[i].tex}" for i, sign in enumerate(signs, 1))
                return term(partial(_holds, tests), rf"1\{{{parts[0].tex} {rest}\}}")
            case ast.Tuple(elts=[_, *_]):
                self._refuse_node(node, "A comma cannot stand here. Write a decimal as 0.5.")
        self._refuse_node(node, "This is not arithmetic in x.")

    def _refuse_node(self, node: ast.expr, why: str) -> NoReturn:
        self._refuse(node.col_offset, node.end_col_offset or 0, why)

    def _refuse(self, start: int, end: int, why: str) -> NoReturn:
        """Raise the error, with a mark under what was typed for ``_source[start:end]``."""
        places = [*self._places, len(self.typed)]
        first, last = places[start], places[max(end - 1, start)]
        mark = " " * first + "^" * (last - first + 1)
        raise ValueError(f"the formula cannot be used.\n    {self.typed}\n    {mark}\n{why}")


def _unknown(name: str) -> str:
    """The message for a name that a formula may not hold, with a guess at what was meant."""
    if re.fullmatch(r"x\d+", name):
        return f"There is one input, x. For a power, write x^{name[1:]}."
    if re.fullmatch("(x|pi)+", name) or (name[0] == "x" and name[1:] in FUNCTIONS):
        return _NO_SIGN
    near = "".join(f" Did you mean {n}?" for n in difflib.get_close_matches(name, FUNCTIONS, n=1))
    return f"This name is unknown.{near} {_ALLOWED} the functions {', '.join(FUNCTIONS)}."


def _holds(tests: Sequence[Callable[..., Array]], *sides: Any) -> Any:
    """A chain of comparisons as 1 or 0. It is undefined wherever one of its sides is."""
    holds: Any = np.float64(1)
    for test, left, right in zip(tests, sides, sides[1:], strict=False):
        holds = np.where(np.isnan(left) | np.isnan(right), np.nan, holds * test(left, right))
    return holds


def _operation(op: ast.AST, first: Term, *second: Term) -> str:
    """TeX for a sign before one term, or an operator between two."""
    left, right = first.tex, (first, *second)[-1]
    match op:
        case ast.Div():
            return rf"\frac{{{left}}}{{{right.tex}}}"
        case ast.Pow():
            bare = re.fullmatch(r"[\d.]+|x|e|\\pi ", left)
            return f"{left if bare else _bracketed(left)}^{{{right.tex}}}"
        case ast.Mult():
            # Side by side, 2 and 3 would read as 23, and 2 and ½ as 2½.
            dot = r" \cdot " if re.match(r"\d|\\frac", right.factor) else " "
            return (_bracketed(left) if first.is_sum else left) + dot + right.factor
    sign = OPERATORS[type(op)][1]
    return f"{left} {sign} {right.factor}" if second else sign + right.factor


def _bracketed(tex: str) -> str:
    return _sized(_ONE, [tex])


def _sized(template: str, arguments: list[str]) -> str:
    """The template with its arguments filled in. Its brackets stretch only round a fraction."""
    if not any(r"\frac" in each for each in arguments):
        template = template.replace(r"\left(", "(").replace(r"\right)", ")")
    for each in arguments:
        template = template.replace("#", each, 1)
    return template


# The settings of a study with one input

Number = Annotated[float, Field(ge=-1e9, le=1e9)]
"""An input or a coefficient."""

NoiseSd = Annotated[float, Field(ge=1e-6, le=1e6, description="the noise's standard deviation")]


def formula(default: str = "", meaning: str = "the true curve") -> Any:
    """The field ``truth``."""
    return Field(default, max_length=MAX_LENGTH, description=f"{meaning}, as a formula in x")


@dataclass(frozen=True)
class BuiltInTruth:
    """A truth that a study makes from its other settings, with the methods of an ``Expression``."""

    drawn: Callable[[Any], Array]
    tex: str

    @classmethod
    def of_powers(cls, coef: Sequence[float]) -> Self:
        """A polynomial, with its constant first."""
        return cls(lambda x: np.polyval(coef[::-1], x), polynomial(coef))

    def __call__(self, x: Any) -> Array:
        return self.drawn(x)


class OneInput(Settings):
    """The settings of a study of y = f(x) + normal noise.

    A subclass either gives ``truth`` a default formula, or makes ``usual()`` from the settings that
    it names in ``replaced``. A typed ``truth`` then takes the place of those.
    """

    replaced: ClassVar[tuple[str, ...]] = ()
    truth: str = formula()
    noise_sd: NoiseSd = 1

    @property
    def f(self) -> BuiltInTruth | Expression:
        """The regression function."""
        return Expression(self.truth) if self.truth or not self.replaced else self.usual()

    def usual(self) -> BuiltInTruth:
        """The regression function where no formula is given."""
        raise NotImplementedError

    def inputs(self) -> Vector:
        """Where the study needs the truth. Raise ValueError if the settings give no such inputs."""
        raise NotImplementedError

    def problem(self, x: Any) -> Problem:
        """The truth and the noise, at the fixed inputs ``x``."""
        return Problem(self.f, FixedDesign(x), Normal(sd=self.noise_sd))

    def seen_at(self, x: Vector) -> str:
        """The sentence with which an article states the problem, for equally spaced ``x``."""
        return f"""The truth $f(x) = {self.f.tex}$ is seen at $n = {len(x)}$ equally spaced inputs
            from {x[0]:g} to {x[-1]:g}, through normal noise of standard deviation
            $\\sigma = {number(self.noise_sd)}$."""

    @field_validator("truth")
    @classmethod
    def _readable(cls, typed: str) -> str:
        if typed:
            Expression(typed)
        return typed

    @model_validator(mode="after")
    def _one_finite_truth(self) -> Self:
        if self.truth and (both := [n for n in self.replaced if n in self.model_fields_set]):
            raise ValueError(f"truth takes the place of {listed(both)}, so give one or the other")
        self.require_moderate(self.f, self.inputs())
        return self

    def require_moderate(self, truth: BuiltInTruth | Expression, x: Vector) -> None:
        """Refuse a truth so large at ``x`` that adding the noise to it would round the noise."""
        if (sizes := np.abs(truth(x))).max() > MAX_SIGNAL * self.noise_sd:
            raise ValueError(
                f"the truth's size at x = {x[sizes.argmax()]:g} is {sizes.max():.3g}, "
                f"over {MAX_SIGNAL:.0e} times noise_sd, so rounding would swallow the noise"
            )


def require_spread(low: float, high: float, ends: str = "low and high", degree: int = 0) -> None:
    """Refuse a range of x that is empty, or is mostly rounding.

    A study that shows the coefficients of a polynomial gives its ``degree``. Over a range r at the
    distance d from 0, the lower powers match the highest to about 2·(r/4d)^degree of its size
    (Chebyshev), and a fit is refused once that is near 10⁻¹⁰.
    """
    if low >= high:
        raise ValueError("low must be below high")
    if high - low < 1e-6 * max(abs(low), abs(high), 1e-3):
        raise ValueError(f"{ends} must differ by a millionth of their size, and by 1e-9")
    if 2 * ((high - low) / (2 * abs(low + high) + high - low)) ** degree < 5e-10:
        raise ValueError(
            f"{ends} lie so far from 0, for their range, that the coefficients of degree {degree} "
            "would keep no digits; subtract a constant from x"
        )
