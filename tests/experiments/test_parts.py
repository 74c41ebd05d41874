"""The parts of a run gather to the table of an unbroken one, and never to any other."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import bothways as bw
from bothways.experiments.store import FILE, PART_FILE
from tests.experiments.normal_means import batch, both_modes, jittered, sample


def experiment(batched=False, cap=9.0, n=(2, 3, 4)):
    def capped(x):
        return np.minimum(x[..., 0], cap) + getattr(np, "bw_shift", 0) * (x.shape[-1] == 3)

    methods = {"capped": capped, "jittered": jittered}
    generate = batch if batched else sample
    return bw.Experiment(generate, methods, {"n": n}, lambda data: data[..., 1], batched=batched)


def gathered(store, replications=50, **options):
    """The notes of a run that gathers, whose table must be that of an unbroken run."""
    run, unbroken = (experiment(**options).run(replications, rng=0, store=s) for s in (store, None))
    assert_frame_equal(run.estimates, unbroken.estimates)
    assert_frame_equal(run.performance(), unbroken.performance())
    return run.notes


@both_modes
def test_the_parts_are_equal_shares_in_files_of_their_own(batched, tmp_path):
    count, batch_size = (2500, 1000) if batched else (50, 1)
    parts = [
        experiment(batched).run(count, rng=0, store=tmp_path, part=(k, 4)) for k in (1, 2, 3, 4)
    ]
    assert {path.name for path in tmp_path.iterdir()} == {
        PART_FILE.format(k, 4) for k in (1, 2, 3, 4)
    }
    batches = [sum(-(-cell.count // batch_size) for cell in part.cells[::2]) for part in parts]
    assert np.ptp(batches) <= 1
    whole = experiment(batched).run(count, rng=0).estimates
    assert sorted(pd.concat([part.estimates.estimate for part in parts])) == sorted(whole.estimate)
    assert "This is part 3 of 4" in parts[2].notes[0]
    assert "jittered" in str(parts[2])
    everything = [f"{6 * count:,} of the {6 * count:,} fits were found in the store."]
    assert gathered(tmp_path, count, batched=batched) == everything
    for path in tmp_path.iterdir():
        if path.name != FILE:
            path.unlink()
    assert gathered(tmp_path, count, batched=batched) == everything


def test_a_batch_is_cut_if_there_are_fewer_batches_than_parts(tmp_path):
    run = experiment(True, n=2).run(100, rng=0, store=tmp_path, part=(3, 20))
    assert list(run.cells[0].replications) == [10, 11, 12, 13, 14]


def test_a_part_goes_on_from_its_own_file(tmp_path):
    first, again = (experiment().run(50, rng=0, store=tmp_path, part=(2, 5)) for _ in range(2))
    assert again.notes[0] == "60 of the 60 fits were found in the store."
    assert_frame_equal(again.estimates, first.estimates)


def test_what_a_missing_or_damaged_part_lacks_is_done(tmp_path):
    for number in (1, 2, 5):
        experiment().run(50, rng=0, store=tmp_path, part=(number, 5))
    damaged = tmp_path / PART_FILE.format(2, 5)
    damaged.write_bytes(damaged.read_bytes()[:5000])
    (tmp_path / PART_FILE.format(3, 5)).touch()
    assert gathered(tmp_path)[-1] == "120 of the 300 fits were found in the store."


@pytest.mark.parametrize(("change", "kept"), [("seed", 200), ("code", 250), ("setting", 250)])
def test_a_part_made_otherwise_is_never_mixed_in(change, kept, tmp_path, monkeypatch):
    for number in (1, 3):
        experiment().run(50, rng=0, store=tmp_path, part=(number, 3))
    with monkeypatch.context() as patch:
        # No sample of replications shows the edit, and no fingerprint sees the setting.
        patch.setattr(np, "bw_shift", 1e-6 * (change == "setting"), raising=False)
        other = experiment(cap=8.0 if change == "code" else 9.0)
        other.run(50, rng=int(change == "seed"), store=tmp_path, part=(2, 3))
    notes = gathered(tmp_path)
    assert notes[-1] == f"{kept} of the 300 fits were found in the store."
    assert "no other is used. The first is bothways-experiment-part-2-of-3" in notes[0]
