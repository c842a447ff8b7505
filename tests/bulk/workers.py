"""Dask workers with no nanny, so that a lost one stays lost and none has to be waited for."""

import asyncio
import multiprocessing
from contextlib import contextmanager

from distributed import Worker


@contextmanager
def worker_process(scheduler):
    """A daemon, as it is under a nanny."""
    spawn = multiprocessing.get_context("spawn")
    process = spawn.Process(target=_work, args=[scheduler], daemon=True)
    process.start()
    try:
        yield
    finally:
        process.kill()
        process.join()


def _work(scheduler):
    async def life():
        async with Worker(scheduler, nthreads=1, host="127.0.0.1", dashboard=False) as worker:
            await worker.finished()

    asyncio.run(life())
