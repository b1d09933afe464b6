import itertools
import signal
import threading
import time

import pytest

from ludo_agents import evaluate, load
from ludo_agents.parallel.jobs import running
from ludo_agents.search.expectimax import MAX_DEPTH, Search, SearchAgent
from ludo_env import Rules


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


def test_ctrl_c_ends_a_deep_search_at_its_next_evaluation():
    network, calls = load("champion").search.leaf, itertools.count()

    class Interrupting:
        def chances(self, rules, states):
            call = next(calls)
            if call == 20:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            if call > 20:
                time.sleep(0.05)  # Gives the main thread its turn on a busy machine.
            return network.chances(rules, states)

    threads = threading.active_count()
    agent = SearchAgent("deep", Search(Interrupting(), MAX_DEPTH))
    with pytest.raises(KeyboardInterrupt):
        evaluate(agent, load("hard"), Rules(), 10**9, seed=0, workers=1)
    assert threading.active_count() == threads
    assert next(calls) < 60
