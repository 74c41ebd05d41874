"""Running studies: every claim on a stream of its own, named after it."""

import traceback
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from numpy.random import Generator

from bothways import runner
from bothways.results.document import CheckRecord
from bothways.results.sections import Section
from bothways.runner import Stream
from bothways.studies.study import Claim, Identity, Settings, Study

USERS_MODULE = "__study__"
"""The name under which a user's file runs."""


@dataclass(frozen=True)
class Run:
    """A study with its settings and seed."""

    study: Study
    settings: Settings
    seed: int

    def claims(self) -> list[Claim | Identity]:
        with self._failures("its claims"), runner.one_thread():
            claims = list(self.study.claims(self.settings, self._rng()))
            if not claims or not all(isinstance(claim, Claim | Identity) for claim in claims):
                raise TypeError("claims must yield at least one Claim or Identity, and only those.")
            name, count = Counter(n for claim in claims for n in claim.names).most_common(1)[0]
            if count > 1:
                raise ValueError(f"{count} claims are named {name}; each needs its own name.")
        return claims

    def judge(self, claim: Claim | Identity) -> list[CheckRecord]:
        """One record for each of the claim's numbers."""
        with self._failures(claim.names[0]):
            check = claim.judge(Stream(self.seed, (self.study.name, claim.names[0])))
        scale = claim.scale if isinstance(claim, Claim) else None
        return [
            CheckRecord.of(f"{self.study.name}/{name}", part, scale)
            for name, part in zip(claim.names, check.components or [check], strict=True)
        ]

    def section(self, records: Sequence[CheckRecord]) -> Section:
        """The article, told how the checks came out."""
        prefix, article = f"{self.study.name}/", self.study.article
        checks = {r.id.removeprefix(prefix): r for r in records if r.id.startswith(prefix)}
        with self._failures("its article"):
            blocks = list(article(self.settings, self._rng(), checks)) if article else []
            return Section(id=self.study.name, title=self.study.title, blocks=blocks)

    def _rng(self) -> Generator:
        return Stream(self.seed, (self.study.name,)).generator()

    @contextmanager
    def _failures(self, part: str) -> Iterator[None]:
        """A study may be a user's code, and its crash must not read as a refutation."""
        try:
            yield
        except Exception as error:
            kind = "" if isinstance(error, ValueError | TypeError) else f"{type(error).__name__}: "
            places = [
                f" (line {line} of {frame.f_code.co_filename})"
                for frame, line in traceback.walk_tb(error.__traceback__)
                if frame.f_globals.get("__name__") == USERS_MODULE
            ]
            where = f"{self.study.name}, {part}{places[-1] if places else ''}"
            raise ValueError(f"In {where}: {kind}{error}") from error


def run_studies(
    runs: Sequence[Run], jobs: int | None = None
) -> tuple[list[CheckRecord], list[Section]]:
    """All the checks and articles. Every claim is stated before any is simulated."""
    work = [(run, claim) for run in runs for claim in run.claims()]
    judged = runner.run(lambda item: item[0].judge(item[1]), work, jobs=jobs, label="Checking")
    records = [record for claim_records in judged for record in claim_records]
    written = runner.run(lambda run: run.section(records), runs, jobs=jobs, label="Writing")
    return records, list(written)
