"""From what a user types to an agent."""

from pathlib import Path
from typing import Protocol, cast

import numpy as np

from ludo_agents.builtin import champion, exploiter, policies
from ludo_agents.builtin.scripted import BOTS, ScriptedBot
from ludo_agents.loading.names import NAMES, AgentName, parse_name, versioned_name
from ludo_agents.loading.own_agents import load_own
from ludo_agents.models.model_file import Model
from ludo_agents.search.expectimax import LookaheadAgent, SearchAgent
from ludo_env import Position, PositionBatch
from ludo_env.agent import AdaptedAgent, BatchAgent
from ludo_env.errors import LudoError, brief, located, unknown
from ludo_env.files.imports import STAND_INS
from ludo_env.files.storage import PathLike

BEST_MODEL = "best.safetensors"


class LoadedAgent(Protocol):
    """What `load` returns.

    Every agent has `name`, `choose` and `choose_many`. Trained policies have `move_chances` too,
    and the champion, `perfect` and other value networks have the rest. A user's own agent keeps
    its attributes.
    """

    name: str

    def choose(self, position: Position, die: int) -> int:
        """One of `position.legal_moves(die)`."""

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        """A legal piece for each position and its die."""

    def move_chances(self, position: Position, die: int) -> dict[int, float]:
        """The probability that the policy gives to each legal piece."""

    def win_chances(self, position: Position) -> tuple[float, ...]:
        """Each player's chance to win, before the roll."""

    def win_chances_many(self, positions: PositionBatch) -> np.ndarray:
        """The same for a batch, as an array of (positions, players)."""

    def move_values(self, position: Position, die: int) -> dict[int, float]:
        """The mover's chance to win after each legal move."""


def load(
    spec: PathLike, seed: int | None = None, *, allow_pickle: bool = False, trust_code: bool = False
) -> LoadedAgent:
    """The agent for a name, a run folder, a model file, a Python file or `module:attribute`.

    The names are `random`, `easy`, `normal`, `hard`, `perfect`, `champion` and `exploiter`. The
    last two are the newest versions, and `champion-v1` and the like never change. Value networks
    take a search depth, as in `champion:1`, and `+exact` to play solved endgames perfectly.
    `ppo-duel`, `ppo-four` and so on are our PPO's models for the benchmark's tasks.

    `mine.py:Name` and `module:Name` name an agent, or a class or function that makes one. Plain
    `mine.py` takes the file's `Agent`, or else its only class with `choose` or `choose_many`. The
    file's code runs in its own folder, and imports the modules beside it.

    Args:
        spec: What to load.
        seed: For a bot's random choices, and for a user's class or function that takes a `seed`.
        allow_pickle: Admit a Stable-Baselines3 `.zip`, which can run any code when it loads.
        trust_code: Let a model import the observation or network that it was trained with.

    Example:
        >>> position = Position.start({"players": 2})
        >>> load("hard").choose(position, 6)
        0
        >>> load("champion-v1:1").name
        'champion-v1:1'
    """
    name = parse_name(spec)
    if str(name) in STAND_INS:
        return cast(LoadedAgent, STAND_INS[str(name)])
    agent = _load_base(name, seed, allow_pickle, trust_code)
    if name.search_suffix:
        with located(name):
            agent = _with_search(agent, name)
    return cast(LoadedAgent, agent)


def _load_base(
    name: AgentName, seed: int | None, allow_pickle: bool, trust_code: bool
) -> BatchAgent:
    if name.is_code:
        return load_own(name, seed)
    if name.kind == "model":
        return _load_file(name.path, name.source, allow_pickle, trust_code)
    if name.source in BOTS:
        return ScriptedBot(name.source, seed)
    if name.source in champion.NAMES:
        return champion.champion(name.source)
    if name.source in exploiter.NAMES:
        return exploiter.exploiter(name.source)
    if name.source in policies.NAMES:
        return policies.policy(name.source)
    if name.source == "perfect":
        from ludo_agents.solver.perfect import perfect

        return perfect()
    if name.path.suffix or len(name.path.parts) > 1:
        raise LudoError(f"no run folder or model file at {name.source}")
    raise LudoError(
        f"{unknown('agent', name.source, NAMES)}, a run folder, a model, a Python file "
        "or module:attribute"
    )


def _with_search(agent: BatchAgent, name: AgentName) -> BatchAgent:
    if isinstance(agent, AdaptedAgent):
        return AdaptedAgent(_with_search(agent.agent, name), str(name), agent.surroundings)
    if not isinstance(agent, LookaheadAgent):
        raise LudoError("only the champion and other value networks can search")
    if name.exact:
        from ludo_agents.solver.endgame import with_exact_endgame

        if not isinstance(agent, SearchAgent):
            raise LudoError("a solved endgame assumes a perfect rival, and this agent does not")
        agent = agent.with_leaf(with_exact_endgame)
    searching = agent.with_depth(agent.depth if name.depth is None else name.depth)
    searching.name = versioned_name(str(name))
    return searching


def _load_file(path: Path, name: str, allow_pickle: bool, trust_code: bool) -> BatchAgent:
    if path.is_dir():
        if not (path / BEST_MODEL).exists():
            raise LudoError(f"{path} is not a run folder with a model: it has no {BEST_MODEL}")
        path /= BEST_MODEL
    if path.suffix.lower() == ".zip":
        if not allow_pickle:
            raise LudoError(
                f"{path} is a pickled model, which can run any code when it loads. If you trust "
                "it, pass allow_pickle=True"
            )
        from ludo_agents.models.pickled import load_pickled

        return load_pickled(path, name)
    model = Model.load(path)
    with located(path):
        return from_model(model, name, trust_code=trust_code)


def from_model(model: Model, name: str, trust_code: bool = False) -> BatchAgent:
    if model.kind == "value":
        return exploiter.value_agent(model, name)
    if model.kind == "policy":
        from ludo_agents.models.policy import policy_agent

        return policy_agent(model, name, trust_code)
    raise LudoError(f"it holds a {brief(model.kind)}, but an agent needs a value or policy model")
