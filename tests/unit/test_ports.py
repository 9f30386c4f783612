import subprocess
import sys

from tests.support.paths import ROOT
from tests.support.ports import free_port


def test_two_runs_at_once_are_never_given_the_same_port():
    ours = {free_port() for _ in range(200)}
    program = "from tests.support.ports import free_port; print(*(free_port() for _ in range(200)))"

    printed = subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=True)

    theirs = set(map(int, printed.stdout.split()))
    assert theirs
    assert ours.isdisjoint(theirs)
