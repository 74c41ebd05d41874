"""The options that checks share, validated once."""

from dataclasses import dataclass, replace
from typing import Any

from bothways.checks import horizons
from bothways.checks.draws import Draw, as_array, require_draw
from bothways.checks.quantity import Quantity
from bothways.checks.schedules import MAX_DRAWS, MIN_DRAWS, Schedule, first_look
from bothways.checks.sequential import judge
from bothways.checks.targets import Target
from bothways.results import Check
from bothways.runner import Seed, Stream
from bothways.runner.workers import check_jobs


@dataclass(frozen=True)
class Setup:
    """What a check is given besides its quantity."""

    target: Target
    schedule: Schedule
    stream: Stream
    jobs: int | None
    label: str | None

    @classmethod
    def of(
        cls,
        expected: Any,
        draw: Draw,
        rng: Seed,
        *,
        rtol: Any = 0,
        atol: Any = 0,
        min_draws: int | None = None,
        max_draws: int = MAX_DRAWS,
        jobs: int | None = None,
        label: str | None = None,
    ) -> "Setup":
        require_draw(draw)
        check_jobs(jobs)
        target = Target.of(expected, rtol, atol)
        schedule = Schedule.of(min_draws, max_draws, first_look(draw))
        if getattr(draw, "independent", False):
            # The functions of ``sims`` draw everything afresh, and each of their calls is costly.
            schedule = replace(schedule, calls=1)
        return cls(target, schedule, Stream.of(rng), jobs, label)

    def require_affordable(self, draw: Draw, batch: int = 1, booleans_exact: bool = False) -> None:
        """Refuse draws too slow for the search for rare events, which exact Booleans never need."""
        rng = self.stream.child("timing").generator()

        def call(n: int) -> bool:
            return as_array(draw(rng, n), n).dtype != bool or not booleans_exact

        length = self.schedule.search_length(batch, self.target.size)
        if length > self.schedule.looks[0]:
            horizons.require_affordable(call, length, batch, self.jobs)

    def pilot(self, draw: Draw) -> Any:
        """Draws on a stream of their own, by which to fix things before the check starts."""
        return draw(self.stream.child("pilot").generator(), min(self.schedule.looks[0], MIN_DRAWS))

    def judge(self, kind: type[Quantity[Any]], draw: Draw, **fields: Any) -> Check:
        """The verdict on a quantity of this ``kind``, which has these further ``fields``."""
        quantity = kind(target=self.target, schedule=self.schedule, draw=draw, **fields)
        return judge(quantity, self.stream, jobs=self.jobs, label=self.label)
