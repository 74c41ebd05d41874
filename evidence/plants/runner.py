"""Errors in the sharing and storing of work."""

from evidence.plants import Plant

STORE = "tests/experiments/test_store.py -k"
RUNNING = "tests/experiments/test_running.py -k"
TRANSFER = "tests/runner/test_transfer.py -k"
RESUMING = "tests/studies/test_engine.py -k resuming"

PLANTS = [
    Plant(
        "stored work is reused after a file that it read has changed",
        "bothways/runner/stores.py",
        "self._file_digest(path) == digest for",
        "self._file_digest(path) for",
        "tests/runner/test_stores.py -k same_inputs",
        in_suite=True,
    ),
    Plant(
        "stored work is reused under another seed",
        "bothways/studies/engine.py",
        "self.run.seed,",
        "",
        RESUMING,
    ),
    Plant(
        "files that the work opens go unnoticed",
        "bothways/runner/fingerprints.py",
        'if event in ("open", ',
        'if event in ("opened", ',
        RESUMING,
    ),
    Plant(
        "a long task keeps its chunks to itself",
        "bothways/runner/pool.py",
        "self if task.then else None",
        "None",
        "tests/runner/test_pool.py -k long_task",
    ),
    Plant(
        "shared chunks come back in reverse",
        "bothways/runner/pool.py",
        "[_Task(parcel, batch) for batch in batches]",
        "[_Task(parcel, batch) for batch in reversed(batches)]",
        "tests/runner/test_pool.py -k long_task",
    ),
    Plant(
        "a worker imports the user's modules afresh",
        "bothways/runner/transfer.py",
        "    vars(module).update(values)\n",
        "    pass\n",
        f"{TRANSFER} TABLE",
    ),
    Plant(
        "a worker's first result is not compared",
        "bothways/runner/workers.py",
        "if not done and parcel.could_differ and",
        "if False and",
        f"{TRANSFER} librarys_setting",
    ),
    Plant(
        "a pool trusts a worker that differs",
        "bothways/runner/pool.py",
        "self.has_workers = task.agrees(results[0])",
        "pass",
        f"{TRANSFER} only_one_condition",
    ),
    Plant(
        "the processes that a worker starts outlive it",
        "bothways/runner/pool.py",
        "os.killpg(leader, signal.SIGTERM)",
        "pass",
        f"{TRANSFER} end_with_the_pool",
    ),
    Plant(
        "a module's file is no part of a fingerprint",
        "bothways/runner/fingerprints.py",
        '_hashed(file_digest(vars(module).get("__file__") or ""))',
        '""',
        f"{STORE} counts_entire",
    ),
    Plant(
        "the values in a dict are no part of a fingerprint",
        "bothways/runner/fingerprints.py",
        "return [*value, *value.values()]",
        "return [*value]",
        f"{STORE} an_edit_reruns",
    ),
    Plant(
        "a change to a database goes unnoticed",
        "bothways/runner/fingerprints.py",
        '"sqlite3.connect") and',
        '"sqlite3.connected") and',
        f"{STORE} a_database",
    ),
    Plant(
        "what a replication spawns depends on those before it",
        "bothways/runner/streams.py",
        "self._counter[3], self.n_children_spawned = number, 0",
        "self._counter[3] = number",
        "tests/experiments/test_running.py -k size_of_the_tasks",
    ),
    Plant(
        "a file that a helper read is forgotten",
        "bothways/runner/fingerprints.py",
        "work, _noting.get())",
        "work, False)",
        "tests/runner/test_pool.py -k only_its_helper",
    ),
]
