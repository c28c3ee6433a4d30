"""A process that kills a child and its descendants when its own input ends.

The system closes that input however the parent dies. The child cannot do this for itself: hung
in compiled code, it runs no Python, not even in another thread.
"""

import contextlib
import os
import signal
import subprocess
import sys


def kill_family(leader: int) -> None:
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(leader)], capture_output=True)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


if __name__ == "__main__":
    sys.stdin.buffer.read()
    kill_family(int(sys.argv[1]))
