"""What `gymnasium.make` and `make_vec` build: the environments, able to load opponents by name."""

from ludo_agents.loading.registry import load
from ludo_env.agent import AnyAgent
from ludo_env.envs import single, vector
from ludo_env.files.storage import PathLike


def load_opponent(name: PathLike) -> AnyAgent:
    return load(name, seed=0)  # Seeded, so that a seed gives the same game in any process.


class LudoEnv(single.LudoEnv):
    load_agent = staticmethod(load_opponent)


class LudoVectorEnv(vector.LudoVectorEnv):
    load_agent = staticmethod(load_opponent)
