"""Prints what refusals cost, and how costs grow. With a word, only the growth of the subjects that hold it."""

import asyncio
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from fuzz.limits import growth, refusals
from tests.support.rig import Rig


async def _with_rig(measure, *arguments):
    with TemporaryDirectory(prefix="nodgate-limits-") as folder:
        async with Rig(Path(folder), "sqlite:///nodgate.db") as rig:
            return await measure(rig, *arguments)


if not sys.argv[1:]:
    asyncio.run(_with_rig(refusals.measure))
    print()
print("| Input | n | CPU at n, ms | At 10n, ms | Ratio |\n|---|---|---|---|---|")
# A gateway for each, so that what one leaves in the heap does not count against the next one's memory cap.
subjects = [name for name in growth.SUBJECTS if "".join(sys.argv[1:2]) in name]
if steep := [name for name in subjects if asyncio.run(_with_rig(growth.is_steep, name))]:
    sys.exit(f"Ten times the input costs over {growth.WORST_RATIO} times as much: {'; '.join(steep)}")
