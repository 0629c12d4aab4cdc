"""Times jobs side by side, and prints the result as a Markdown table."""

import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Any

from threadpoolctl import threadpool_info

import saratr
from saratr import _core

Job = Callable[[], Any]
_SETTLE = 0.15  # seconds for the last job's idle threads to stop spinning


@dataclass
class Timing:
    seconds: float
    result: Any


@dataclass
class Cost:
    seconds: float
    cpu_seconds: float
    peak: float  # GB

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.cpu_seconds:.1f} CPU s, {self.peak:.2f} GB"


def run_command(*arguments: object, folder: Path | None = None, python: str = sys.executable) -> Cost:
    return run_python("from saratr.cli import main; main()", *arguments, folder=folder, python=python)


def run_python(
    code: str, *arguments: object, folder: Path | None = None, python: str = sys.executable
) -> Cost:
    """Run code in a new process, and measure it. Its peak memory is at least this process's."""
    start = time.perf_counter()
    program = [python, "-c", code, *map(str, arguments)]
    with tempfile.TemporaryFile() as output:
        with subprocess.Popen(program, stdout=output, stderr=output, cwd=folder) as process:
            _, status, usage = os.wait4(process.pid, 0)
        if status:
            output.seek(0)
            sys.exit(output.read().decode())
    return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9)


def race(*jobs: Job, budget: float = 3.0) -> list[Timing]:
    """Each job's median time. The jobs take turns, up to five, until each has had about `budget` seconds."""
    times: list[list[float]] = [[] for _ in jobs]
    results: list[Any] = [None] * len(jobs)
    for _ in range(5):
        for index, job in enumerate(jobs):
            if sum(times[index]) > budget:
                continue
            time.sleep(_SETTLE)
            turn: list[float] = []
            while sum(turn) < 0.05:  # short jobs are repeated, so that waking the threads does not count
                start = time.perf_counter()
                results[index] = job()
                turn.append(time.perf_counter() - start)
            times[index].append(median(turn))
    return [Timing(median(seconds), result) for seconds, result in zip(times, results, strict=True)]


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{1000 * seconds:.3g} ms"


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_machine() -> None:
    blas = {pool["architecture"] for pool in threadpool_info() if pool["internal_api"] == "openblas"}
    print(
        f"{platform.machine()}, {_core.thread_count()} threads; saratr's {saratr.instruction_set()} build, "
        f"OpenBLAS's {' and '.join(sorted(blas)) or 'absent'} kernel"
    )
