"""Everything that chooses a Ludo move or measures one."""

from ludo_agents import benchmark
from ludo_agents.analysis.decisions import Decision
from ludo_agents.analysis.diagnosis import Diagnosis, MistakeKind, diagnose
from ludo_agents.analysis.games import GameAnalysis, PlayerTotals, analyse
from ludo_agents.analysis.losses import Score, Scores, score
from ludo_agents.analysis.positions import (
    MoveAnalysis,
    MoveRollout,
    PositionAnalysis,
    Rollouts,
    analyse_position,
    rollouts,
)
from ludo_agents.arena.evaluation import Comparison, Evaluation, compare, evaluate, win_rates
from ludo_agents.arena.league import league
from ludo_agents.arena.match import play
from ludo_agents.arena.standings import HeadToHead, Standings
from ludo_agents.arena.statistics import LuckAdjusted
from ludo_agents.loading.adapters import from_ludopy, from_policy, from_text, from_value
from ludo_agents.loading.registry import LoadedAgent, load
from ludo_agents.solver.perfect import Solved, solve
from ludo_env import __version__
from ludo_env.agent import Agent
from ludo_env.errors import AgentError

__all__ = [
    "Agent",
    "AgentError",
    "Comparison",
    "Decision",
    "Diagnosis",
    "Evaluation",
    "GameAnalysis",
    "HeadToHead",
    "LoadedAgent",
    "LuckAdjusted",
    "MistakeKind",
    "MoveAnalysis",
    "MoveRollout",
    "PlayerTotals",
    "PositionAnalysis",
    "Rollouts",
    "Score",
    "Scores",
    "Solved",
    "Standings",
    "__version__",
    "analyse",
    "analyse_position",
    "benchmark",
    "compare",
    "diagnose",
    "evaluate",
    "from_ludopy",
    "from_policy",
    "from_text",
    "from_value",
    "league",
    "load",
    "play",
    "rollouts",
    "score",
    "solve",
    "win_rates",
]
