"""Time one approval cycle on nodgate and its peers, and print the medians as a Markdown table."""

import argparse
import asyncio
import signal
import sys
from pathlib import Path

from benchmarks import contenders, report
from benchmarks.race import Plan, race
from benchmarks.server import BenchmarkFailed


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("write a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add, products = parser.add_argument, contenders.products()
    add("--rounds", type=_count, default=Plan.rounds, help="for each contender (%(default)s)")
    add("--cycles", type=_count, default=Plan.cycles, help="under load, in each round (%(default)s)")
    add("--in-flight", type=_count, default=Plan.in_flight, help="cycles at once (%(default)s)")
    add("--idle-cycles", type=_count, default=Plan.idle_cycles, help="one at a time, in each round (%(default)s)")
    add("--only", nargs="+", choices=products, default=products, help="the products to run")
    add("--postgres", metavar="URL", help="also run on this database, which must be empty and is left filled")
    add(
        "--folder", type=Path, help="for the SQLite files; give one on a real disk if the temporary folder is in memory"
    )
    return parser


def main() -> None:
    options = _parser().parse_args()
    plan = Plan(options.rounds, options.cycles, options.in_flight, options.idle_cycles, options.folder)
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # so that the servers end too
    try:
        print(report.markdown(asyncio.run(race(contenders.load(options.only, options.postgres), plan)), plan))
    except ModuleNotFoundError as error:
        sys.exit(f"{error.name} is missing: install nodgate with the `bench` extra, or pass `--only nodgate`")
    except BenchmarkFailed as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        sys.exit("stopped before the end")


if __name__ == "__main__":
    main()
