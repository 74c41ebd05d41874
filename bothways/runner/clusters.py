"""Workers on other machines, through a Dask scheduler."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from bothways.runner import workers

PATIENCE_SECONDS = 5


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Within the block, work with ``jobs=None`` runs on a Dask scheduler's workers.

    Args:
        address: The scheduler's, as ``dask scheduler`` prints it. Its workers need bothways too.

    Returns:
        A context manager. The results are those of a run on this machine.

    Example:
        >>> import bothways as bw
        >>> def check_on(address):
        ...     with bw.cluster(address):
        ...         return bw.check(0.5, lambda rng, n: rng.random(n), rtol=0.001, rng=0)
    """
    import joblib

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


def perform(client: Any, parcel: Any, items: Sequence[Any]) -> Any:
    """A crew's task on a worker of the cluster, with the other workers as its helpers."""
    from distributed import KilledWorker

    parcel.seal()
    try:
        (results,) = workers.on_cluster(client, parcel, [items], _Neighbours())
    except KilledWorker:
        raise workers.WorkerDied("Each worker of the cluster that tried this work died.") from None
    return results


class _Neighbours:
    def idle(self) -> bool:
        from distributed import get_client

        client = get_client()
        return sum(map(len, client.processing().values())) < sum(client.nthreads().values())

    def share(self, work: Callable[[Any], Any], batches: list[Sequence[Any]]) -> Iterator[Any]:
        from distributed import worker_client

        from bothways.runner.transfer import Parcel

        parcel = Parcel(work, workers.thread_settings(), local=False)
        try:
            parcel.seal()
        except workers.Untransferable:
            return iter([None] * len(batches))
        # This gives up the task's thread, which can then take batches too.
        with worker_client() as client:
            return iter(list(workers.on_cluster(client, parcel, batches)))
