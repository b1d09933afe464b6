"""What `gymnasium.make` and `make_vec` build: the environments, able to load opponents by name."""

from ludo_agents.loading.registry import load
from ludo_env.agent import Agent
from ludo_env.envs import single, vector
from ludo_env.files.storage import PathLike


def _load(name: PathLike) -> Agent:
    return load(name, seed=0)  # Seeded, so that a seed gives the same game in any process.


class LudoEnv(single.LudoEnv):
    load_agent = staticmethod(_load)


class LudoVectorEnv(vector.LudoVectorEnv):
    load_agent = staticmethod(_load)
