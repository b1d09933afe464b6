"""Our PPO's model for each task of the benchmark. A released version never changes."""

from ludo_agents.builtin.shipped import shipped_path
from ludo_agents.models.model_file import Model
from ludo_env.agent import BatchAgent

_TASKS = ("duel", "duel-raw", "four", "teams", "danish", "two-pieces")

NEWEST = {f"ppo-{task}": f"ppo-{task}-v1" for task in _TASKS}
NAMES = (*NEWEST, *NEWEST.values())


def policy(name: str) -> BatchAgent:
    """The policy of one of `NAMES`. Its own `name` always tells the version."""
    from ludo_agents.models.policy import PolicyAgent

    version = NEWEST.get(name, name)
    return PolicyAgent(Model.load(shipped_path(version)), version)
