"""Time and peak memory of our work beside a peer's. `Testing/benchmarks/__main__.py` runs every benchmark."""

import ctypes
import gc
import sys
import threading
import time
from dataclasses import dataclass, replace
from typing import Any

import psutil

_SAMPLE_EVERY_S = 0.005
_SAMPLES_PER_SEARCH_FOR_CHILDREN = 40


@dataclass(frozen=True)
class Measurement:
    """The best of the repeats' times, the most memory that one took beyond what was held, and its result."""

    name: str
    wall_s: float
    cpu_s: float
    peak_mib: float
    result: Any

    @property
    def cell(self):
        return f"{self.wall_s:.{2 if self.wall_s < 1 else 1}f} s, {self.peak_mib:.0f} MiB"


def measure(name, work, *, repeats=3):
    """Call `work()` that often and print one line. Child processes count, so it can run a command."""
    runs = []
    for _ in range(repeats):
        result = None
        result, *figures = _run_once(work)
        runs.append(figures)
    walls, cpus, peaks = zip(*runs, strict=True)
    print(f"{name:<58} {min(walls):8.3f} s  {min(cpus):8.3f} s of CPU  {max(peaks):6.0f} MiB", flush=True)
    return Measurement(name, min(walls), min(cpus), max(peaks), result)


def measure_once(name, work):
    """One run without its result. Freed memory goes back first, or its reuse would hide what is taken."""
    gc.collect()
    if sys.platform == "linux":
        ctypes.CDLL(None).malloc_trim(0)
    return replace(measure(name, work, repeats=1), result=None)


def print_ratio(ours, *peers, target):
    """Print how many times as fast we are as the fastest peer."""
    peer = min(peers, key=lambda measurement: measurement.wall_s)
    ratio = peer.wall_s / ours.wall_s
    verdict = "met" if ratio >= target else "MISSED"
    print(
        f"  {ratio:.1f}x {peer.name} ({peer.cpu_s / ours.cpu_s:.1f}x in CPU time); target {target}x {verdict}"
    )


def print_table(heading, cells):
    """Print Markdown from each row's cells by column."""
    columns = list(dict.fromkeys(column for row in cells.values() for column in row))
    lines = [[heading, *columns], ["---"] * (len(columns) + 1)]
    lines += [[name, *(row.get(column, "") for column in columns)] for name, row in cells.items()]
    print("", *(f"| {' | '.join(line)} |" for line in lines), sep="\n", flush=True)


def _run_once(work):
    process, done = psutil.Process(), threading.Event()
    before = set(process.children(recursive=True))
    samples = [process.memory_info().rss]

    def sample():
        children = set()
        while not done.wait(_SAMPLE_EVERY_S):
            if len(samples) % _SAMPLES_PER_SEARCH_FOR_CHILDREN == 0:
                children = set(process.children(recursive=True)) - before
            samples.append(sum(_resident_bytes(one) for one in (process, *children)))
        sampler_cpu.append(time.thread_time())

    sampler_cpu, sampler = [], threading.Thread(target=sample)
    cpu, wall = _cpu_seconds(process), time.perf_counter()
    sampler.start()
    try:
        result = work()
        wall = time.perf_counter() - wall
    finally:
        done.set()
        sampler.join()
    cpu = _cpu_seconds(process) - cpu - sampler_cpu[0]
    return result, wall, cpu, (max(*samples, _resident_bytes(process)) - samples[0]) / 2**20


def _cpu_seconds(process):
    times = process.cpu_times()
    return time.process_time() + times.children_user + times.children_system


def _resident_bytes(process):
    try:
        return process.memory_info().rss
    except psutil.NoSuchProcess:
        return 0
