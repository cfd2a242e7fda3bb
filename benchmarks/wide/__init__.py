"""About sixty everyday jobs, each beside its nearest rival."""

import statistics
import sys

from benchmarks.harness import print_table
from benchmarks.wide import bert, blocks, commands, elmo, word_tasks, words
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
    groups = {}
    for module in (bert, words, elmo, word_tasks, blocks, commands):
        for job in module.jobs(options):
            groups.setdefault(job.call, []).append(job)
    rows, only = [], [call for call in groups if call.startswith(tuple(options.only))]
    with Hosts() as hosts:
        for call in only or options.cases(groups):
            for row in (row for job in groups[call] for row in measure(job, hosts, options)):
                rows.append(row)
                print(*_cells(row).values(), sep=" | ", file=sys.stderr, flush=True)
    rows.sort(key=lambda row: row.ratio)
    print_table("The jobs, the closest first", list(map(_cells, rows)))
    print(
        f"The median ratio of these {len(rows)} jobs is {statistics.median(row.ratio for row in rows):.1f}."
    )
