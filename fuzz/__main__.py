"""Runs every campaign, or those named, and exits with 1 if any found a fault."""

import argparse
import asyncio
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz import api
from fuzz.targets import TARGETS


def _passes(name, folder, options):
    if name == "api":
        return asyncio.run(api.campaign(Path(folder), options.examples, options.seed, options.paths))
    flags = [f"-max_total_time={options.seconds}", f"-seed={options.seed}", f"-artifact_prefix=fuzz-{name}-"]
    flags += ["-timeout=25", "-max_len=8192", "-verbosity=0", "-print_final_stats=1"]
    return subprocess.call([sys.executable, "-m", "fuzz.guided", name, folder, *flags, *options.replay]) == 0


def main():
    names = ["api", *TARGETS]
    parser = argparse.ArgumentParser(prog="python -m fuzz", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=names, default=names)
    parser.add_argument("--seconds", type=int, default=60, help="for each parser")
    parser.add_argument("--examples", type=int, default=100, help="for each route")
    parser.add_argument("--paths", default="^/", metavar="REGEX", help="the routes that `api` calls")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--replay", nargs="+", default=[], metavar="FILE", help="inputs that a campaign saved")
    options, failed = parser.parse_args(), []
    for name in options.only:
        print(f"== {name}", flush=True)
        with TemporaryDirectory(prefix="nodgate-fuzz-") as folder:
            failed += [] if _passes(name, folder, options) else [name]
    sys.exit(f"Faults found in: {', '.join(failed)}" if failed else 0)


main()
