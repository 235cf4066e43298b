"""Timing whole processes side by side."""

import os
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
WORK = Path(os.environ.get("TAILRACE_BENCH_DIR", HERE.parent / "build" / "bench"))  # inputs stay here between runs

# A child's peak memory starts from its parent's, so a small process starts the one that is measured.
LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=sys.stderr)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
sys.exit(status)
"""


@dataclass(frozen=True)
class Timing:
    seconds: float
    peak_mb: float  # of the largest process that was waited for; Spark's JVM is not one

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


def chosen_options(usage):
    """The size, the number of runs, and the only cases to time, if any are named."""
    import argparse

    parser = argparse.ArgumentParser(description=usage)
    parser.add_argument("--rows", type=int, default=10_000_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("only", nargs="*")
    return parser.parse_args()


def python(*arguments):
    return [sys.executable, *map(str, arguments)]


def tailrace(*arguments):
    return python("-m", "tailrace", *arguments)


def time_once(command):
    # Users' installs have their bytecode cached.
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONDONTWRITEBYTECODE"}
    done = subprocess.run(python("-S", "-c", LAUNCHER, *command), capture_output=True, env=environment)
    if done.returncode:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr.decode(errors='replace')[-3000:]}")
    seconds, peak = map(float, done.stdout.split())
    return Timing(seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10))


def compare(commands, runs=3, outputs=None):
    """Run named commands in turn, `runs` times over, and give each one's median time and memory.

    What a command has in `outputs` is removed before each of its runs, so that none pays for its last one's files.
    """

    def afresh(name):
        if output := (outputs or {}).get(name):
            shutil.rmtree(output) if os.path.isdir(output) else Path(output).unlink(missing_ok=True)
        return time_once(commands[name])

    rounds = [{name: afresh(name) for name in commands} for _ in range(runs)]
    return {
        name: Timing(
            statistics.median(each[name].seconds for each in rounds),
            statistics.median(each[name].peak_mb for each in rounds),
        )
        for name in commands
    }


def report(work, timings, ours="tailrace"):
    """Print one line: our time, the fastest peer's, and how many times faster we are."""
    peers = {name: timing for name, timing in timings.items() if name != ours}
    fastest, *others = sorted(peers, key=lambda name: peers[name].seconds)
    speed = peers[fastest].seconds / timings[ours].seconds
    rest = "".join(f"; {name} {peers[name].seconds:.2f} s" for name in others)
    print(f"{work:34} {speed:5.2f}x   {ours} {timings[ours]}; {fastest} {peers[fastest]}{rest}", flush=True)
    return speed
