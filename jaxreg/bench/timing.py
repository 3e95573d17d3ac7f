"""Clocks that wait for the device, and a gauge of memory."""

import _thread
import signal
import threading
import time
from collections.abc import Callable
from typing import Any

import jax
import psutil

LONG = 10.0  # seconds; a call this long is steady enough to time once
POLL = 0.002  # seconds between readings of memory


def timed[T](call: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    result = jax.block_until_ready(call())
    return result, time.perf_counter() - start


def warm_seconds(call: Callable[[], Any], budget: float = 1.0) -> float:
    """The least of three or more calls, since other work on the machine only ever adds time."""
    times = [timed(call)[1]]
    while times[0] < LONG and (len(times) < 3 or sum(times) < budget):
        times.append(timed(call)[1])
    return min(times)


def within[T](seconds: float, call: Callable[[], T]) -> T:
    """The result, or a TimeoutError. Few solvers take a deadline, but all of them give way to Ctrl-C."""
    if seconds <= 0:
        raise TimeoutError
    if seconds > threading.TIMEOUT_MAX or threading.current_thread() is not threading.main_thread():
        return call()
    expired = threading.Event()
    alarm = threading.Timer(seconds, lambda: (expired.set(), _thread.interrupt_main()))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts out ignoring it
    try:
        try:
            alarm.start()
            return call()
        finally:
            alarm.cancel()
            alarm.join()
    except KeyboardInterrupt:
        if expired.is_set():
            raise TimeoutError from None
        raise
    finally:
        signal.signal(signal.SIGINT, before)


def with_peak_bytes[T](call: Callable[[], T]) -> tuple[T, int]:
    """The result, and how far the process's resident memory rose meanwhile."""
    process, done = psutil.Process(), threading.Event()
    readings = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(POLL):
            readings.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        return call(), max(readings) - readings[0]
    finally:
        done.set()
        watcher.join()
