"""Workers on other machines, through a Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

PATIENCE_SECONDS = 5


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within the block, work with ``jobs=None`` runs on the scheduler's workers."""
    try:
        from distributed import Client
    except ImportError:
        raise ValueError(
            "A scheduler needs Dask. Install bothways with its extra, as in pip install '.[dask]'."
        ) from None
    try:
        client = Client(address, timeout=PATIENCE_SECONDS)
    except (OSError, ValueError) as error:
        raise ConnectionError(
            f"No Dask scheduler answered at {address} ({error}). "
            "Start one with `dask scheduler`, and give the address that it prints."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
        except TimeoutError as error:
            raise ConnectionError(
                f"The scheduler at {address} has no workers. "
                f"Start some with `dask worker {address}`."
            ) from error
        with joblib.parallel_config(backend="dask", n_jobs=-1):
            yield
