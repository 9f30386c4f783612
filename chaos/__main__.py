"""Crash real gateways under load, check the promises, and print the counts. Exits 1 if one was broken."""

import argparse
import asyncio
import gc
import logging
import shutil
import signal
import sys
from pathlib import Path
from tempfile import mkdtemp
from typing import get_args

from chaos import plans, report
from chaos.guards import GUARDS
from chaos.replica import CampaignFailed
from chaos.stage import Result, run_stage

_MOST_SHOWN = 20


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("write a whole number above 0")
    return int(text)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="python -m chaos", description=__doc__)
    add = parser.add_argument
    add("--runs", type=_count, default=5000, help="on each database (%(default)s)")
    add("--kills", type=_count, default=500, help="on each database (%(default)s)")
    add("--seed", type=int, default=1, help="for the load and the faults (%(default)s)")
    add("--only", choices=get_args(plans.Database), help="one database, rather than both")
    add("--without", choices=[*GUARDS, "each"], help="instead, remove a guard; exits 0 only if the checker objects")
    return parser


async def _stage(plan: plans.Plan, seed: int, folder: Path) -> Result:
    own = folder / (plan.without or plan.database)
    own.mkdir()
    return await run_stage(plan, seed, own)


async def _campaign(options: argparse.Namespace, folder: Path) -> bool:
    databases = [options.only] if options.only else get_args(plans.Database)
    stages = [plans.mixed(database, options.runs, options.kills) for database in databases]
    print(f"Running {options.runs:,} runs and {options.kills:,} kills on {' and '.join(databases)}", file=sys.stderr)
    async with asyncio.TaskGroup() as group:  # side by side, as one gateway on SQLite would leave a core idle
        running = [group.create_task(_stage(plan, options.seed, folder)) for plan in stages]
    results = [task.result() for task in running]
    print(report.boundaries(results), report.summary(results), sep="\n\n")
    for result in results:
        for breach, detail in result.objections[:_MOST_SHOWN]:
            print(f"{result.plan.database}, {breach}: {detail}", file=sys.stderr)
    return not any(result.objections for result in results)


async def _trials(options: argparse.Namespace, folder: Path) -> bool:
    trials = [plans.trial(name) for name in GUARDS if options.without in (name, "each")]
    if not (trials := [plan for plan in trials if options.only in (None, plan.database)]):
        raise CampaignFailed(f"`{options.without}` is not tried on {options.only}; leave `--only` out")
    rows = []
    for plan in trials:
        result, due = await _stage(plan, options.seed, folder), GUARDS[str(plan.without)].breach
        rows.append((f"`{plan.without}`", due, sum(each.breach == due for each in result.objections)))
    print(report.table(["Without", "The checker must find", "Found"], rows))
    return all(found for _, _, found in rows)


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def _is_news(record: logging.LogRecord) -> bool:
    """It is none that a gateway died while a simulator was reading its call."""
    return not (record.exc_info and isinstance(record.exc_info[1], ConnectionResetError))


def main() -> None:
    options = _parser().parse_args()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # so that the servers end too
    gc.set_threshold(50_000, 50, 1000)  # the ledgers only grow, and a full scan of them would hold up the simulators
    logging.getLogger("aiohttp.server").addFilter(_is_news)
    folder = Path(mkdtemp(prefix="nodgate-chaos-"))
    try:
        if asyncio.run((_trials if options.without else _campaign)(options, folder)):
            shutil.rmtree(folder)
            return
    except* CampaignFailed as failures:
        print(_first(failures), file=sys.stderr)
    except* KeyboardInterrupt:
        print("Stopped before the end.", file=sys.stderr)
    sys.exit(f"The gateways' logs are kept in {folder}")


if __name__ == "__main__":
    main()
