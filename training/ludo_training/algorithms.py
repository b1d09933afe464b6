"""From a config to its algorithm's learner. They are imported late, as PPO's loads torch."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from ludo_env.compiled.threads import available_cores
from ludo_env.errors import require
from ludo_training.config import Config
from ludo_training.learner import Learner


@contextmanager
def learner_for(config: Config) -> Iterator[Learner]:
    workers = config.workers or available_cores()
    if config.algo == "td":
        from ludo_training.td.learner import TdLearner

        with closing(TdLearner(config, workers)) as td:
            yield td
    else:
        require("torch", "train")
        from ludo_training.ppo.learner import PpoLearner
        from ludo_training.torch_state import set_for_training

        threads = config.ppo.torch_threads
        with set_for_training(threads), closing(PpoLearner(config, workers)) as ppo:
            yield ppo
