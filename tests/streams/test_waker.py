"""Tasks that wait for futures which other threads settle."""

import asyncio
from concurrent.futures import Future
from threading import Thread

import pytest

from evenmatch.streams.client.waker import Waker


def run(test):
    async def with_waker():
        async with asyncio.timeout(60):
            await test(Waker(asyncio.get_running_loop()))

    asyncio.run(with_waker())


def test_no_answer_is_missed_while_two_threads_give_them():
    async def test(waker):
        futures = [Future() for _ in range(4000)]
        tasks = [asyncio.create_task(waker.result(each)) for each in futures]
        await asyncio.sleep(0)

        def answer(first):
            for number in range(first, len(futures), 2):
                futures[number].set_result(number)

        for first in (0, 1):
            Thread(target=answer, args=(first,)).start()
        assert await asyncio.gather(*tasks) == list(range(len(futures)))

    run(test)


def test_an_error_reaches_the_task():
    async def test(waker):
        failed = Future()
        failed.set_exception(KeyError("lost"))
        with pytest.raises(KeyError, match="lost"):
            await waker.result(failed, 30)

    run(test)


def test_a_question_is_withdrawn_when_its_task_times_out_or_is_cancelled():
    async def test(waker):
        slow, unwanted = Future(), Future()
        task = asyncio.create_task(waker.result(unwanted))
        with pytest.raises(TimeoutError):
            await waker.result(slow, 0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert slow.cancelled() and unwanted.cancelled()

    run(test)
