import subprocess
import sys

import pytest


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces ulimit -v")
def test_running_out_of_memory_is_one_line(tmp_path):
    state = tmp_path / "state.json"
    state.write_text(f"[{'[],' * 15_000_000}[]]")  # 45 MB of text, and a gigabyte of lists.
    script = 'ulimit -v 600000 && exec "$0" -c "$1" expand "$2" /0'
    program = "from tradebrief.cli.main import main; raise SystemExit(main())"
    command = ["sh", "-c", script, sys.executable, program, state]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert done.stderr == "tradebrief: out of memory; trim the input, or allow more memory\n"
