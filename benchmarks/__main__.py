"""The one command that runs every benchmark."""

import argparse
import importlib

from benchmarks import machine
from benchmarks.harness import Options

SUITES = (
    "encode",
    "accuracy",
    "startup",
    "tasks",
    "word2vec",
    "training",
    "quality",
    "pretraining",
    "elmo",
    "encoders",
    "mlp",
    "wide",
    "limit",
    "threads",
    "scaling",
    "growth",
)


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    names = {"action": "append", "default": [], "metavar": "NAME"}
    add("suites", nargs="*", metavar="SUITE", help=f"{', '.join(SUITES)} (default: all)")
    add("--only", **names, help="run this case of the suite; may be repeated")
    add("--library", **names, help="run the contenders whose names start with this; may be repeated")
    add("--model", **names, help="a hub name or folder, in place of the suite's models; may be repeated")
    add("--threads", type=int, default=machine.usable_cores(), help="for every library (default: all cores)")
    add("--repeats", type=int, help="timed rounds, or seeds of a quality case (default: the suite's)")
    add("--scale", type=float, default=1.0, help="multiplies the size of the timed inputs")
    add("--isa", choices=["avx2"], help="cap fastnn and the peers at this instruction set")
    add("--fresh", action="store_true", help="measure again what is cached: peers' settings, quality scores")
    arguments = vars(parser.parse_args())
    suites = arguments.pop("suites") or SUITES
    if unknown := [suite for suite in suites if suite not in SUITES]:
        parser.error(f"there is no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    return suites, Options(**arguments)


def main():
    suites, options = parse_arguments()
    # Libraries read these settings as they load, so suites are imported afterwards.
    machine.configure(options.threads, options.isa)
    print(machine.describe(options.threads, options.isa), flush=True)
    for suite in suites:
        importlib.import_module(f"benchmarks.{suite}").run(options)


if __name__ == "__main__":
    main()
