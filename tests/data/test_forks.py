import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tradebrief.data.forks import Lock, forks_wait

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning"),
]


@pytest.mark.parametrize("job", ["count", "build"])
def test_a_child_forked_during_first_use_never_hangs(job):
    argv = [sys.executable, "-Wignore", Path(__file__).parents[1] / "forking.py", job, "cold", "6"]
    done = subprocess.run(argv, capture_output=True, text=True, timeout=120, check=True)
    assert done.stdout == "0\n"
    assert "Traceback" not in done.stderr


def test_a_child_finds_a_held_lock_free_and_may_be_forked_from_a_guarded_block():
    lock = Lock()
    with lock, forks_wait():
        if not (child := os.fork()):
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(10)
            with lock, forks_wait():
                os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
