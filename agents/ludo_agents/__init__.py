"""Everything that chooses a Ludo move or measures one."""

from ludo_agents.registry import load
from ludo_env.agent import Agent
from ludo_env.errors import AgentError

__all__ = ["Agent", "AgentError", "load"]
