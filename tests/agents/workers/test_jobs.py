import itertools
import operator
import os
import signal
import threading
from concurrent.futures import CancelledError

import pytest

from ludo_agents import evaluate, load
from ludo_agents.search import MAX_DEPTH, Search, SearchAgent
from ludo_agents.workers.jobs import check_stop, running
from ludo_env import Rules
from support import wait_until


def test_results_keep_their_order_and_jobs_are_drawn_as_needed():
    jobs = itertools.count()
    with running(lambda job: job * job, jobs, workers=3) as results:
        assert list(itertools.islice(results, 50)) == [(job, job * job) for job in range(50)]
    assert next(jobs) < 70


def test_out_of_order_a_slow_job_holds_back_no_other():
    released = threading.Event()
    with running(lambda job: job or released.wait(60), range(2), 2, in_order=False) as results:
        assert next(results) == (1, 1)
        released.set()
        assert list(results) == [(0, True)]


def test_each_job_in_a_process_gets_a_new_one_in_the_folder_that_is_sent(tmp_path):
    jobs = [os.getpid, os.getpid, os.getcwd]
    with running(operator.call, jobs, 1, place="processes", send=[tmp_path]) as results:
        first, second, folder = (result for _, result in results)
    assert len({first, second, os.getpid()}) == 3 and folder == str(tmp_path.resolve())


def is_stopped():
    try:
        check_stop()
    except CancelledError:
        return True
    return False


def test_ctrl_c_ends_a_deep_search_at_its_next_evaluation():
    network, calls = load("champion").search.leaf, itertools.count()

    class Interrupting:
        def chances(self, rules, states):
            if next(calls) == 20:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
                wait_until(is_stopped)
            return network.chances(rules, states)

    threads = set(threading.enumerate())
    agent = SearchAgent("deep", Search(Interrupting(), MAX_DEPTH))
    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, load("hard"), Rules(), 12, seed=0, workers=1)
    assert set(threading.enumerate()) <= threads
    assert next(calls) == 21
