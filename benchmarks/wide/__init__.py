"""Every public call and command beside its best peer, on inputs and models that nothing was tuned to."""

import os
import sys

from benchmarks.harness import print_table, print_target
from benchmarks.wide import bert, blocks, commands, elmo, layers, plots, word_tasks, words
from benchmarks.wide.job import Hosts, measure


def _milliseconds(seconds):
    return f"{1000 * seconds:,.{3 if seconds < 1e-3 else 1 if seconds < 1 else 0}f}"


def _cells(row):
    return {
        "call": row.job.call,
        "with": row.job.subject,
        "input": row.input,
        "fastnn, ms": _milliseconds(row.ours),
        "best peer": row.peer,
        "peer, ms": _milliseconds(row.theirs),
        "ratio": f"{row.ratio:.2f}",
    }


def run(options):
    os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # huge pages for PyTorch, which else faults on each large tensor
    groups = {}
    for module in (bert, words, elmo, word_tasks, blocks, layers, plots, commands):
        for job in module.jobs(options):
            groups.setdefault(job.call, []).append(job)
    rows, only = [], [call for call in groups if call.startswith(tuple(options.only))]
    with Hosts() as hosts:
        for call in only or options.cases(groups):
            for row in (row for job in groups[call] for row in measure(job, hosts, options)):
                rows.append(row)
                print(*_cells(row).values(), sep=" | ", file=sys.stderr, flush=True)
    rows.sort(key=lambda row: row.ratio)
    print_table("Every call, the worst ratio first", list(map(_cells, rows)))
    ahead = sum(row.ratio > 1 for row in rows)
    print_target(f"fastnn is ahead in {ahead} of {len(rows)} rows", "all", ahead == len(rows))
