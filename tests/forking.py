"""Fork beside four busy threads, and print how many children hung or failed.

python tests/forking.py count|build cold|warm FORKS
"""

import os
import signal
import sys
import threading
import time

from tradebrief import count_tokens, judge, monitor, strategist
from tradebrief.testing import synthetic_judge_state, synthetic_state

STATE, REVIEW = synthetic_state(), synthetic_judge_state()
JOBS = {
    "count": [lambda: count_tokens("Counted anew: " + "é" * 9_000)],
    "build": [
        lambda: strategist.build(STATE),
        lambda: judge.build(REVIEW),
        lambda: monitor.build(STATE),
    ],
}


def main(jobs, warm, forks):
    def work():
        for job in jobs:
            job()

    def keep_working():
        while not done.is_set():
            work()

    if warm:
        work()
    done = threading.Event()
    threads = [threading.Thread(target=keep_working) for _ in range(4)]
    for thread in threads:
        thread.start()
    children = []
    for _ in range(forks):
        time.sleep(0.02)
        if not (child := os.fork()):
            signal.alarm(20)
            try:
                work()
                os._exit(0)
            finally:
                os._exit(1)
        children.append(child)
    done.set()
    for thread in threads:
        thread.join()
    print(sum(os.waitpid(child, 0)[1] != 0 for child in children))


if __name__ == "__main__":
    main(JOBS[sys.argv[1]], sys.argv[2] == "warm", int(sys.argv[3]))
