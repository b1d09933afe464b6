"""From what a user types to an agent."""

import importlib
import inspect
import os
import re
from pathlib import Path
from typing import Any

from ludo_agents.models.model_file import Model
from ludo_agents.scripted import BOTS, ScriptedBot
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_env.agent import Agent
from ludo_env.errors import AgentError, LudoError, brief, located, unknown
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import canonical

NAMES = (*BOTS, "champion", "perfect")
BEST_MODEL = "best.safetensors"

_SEARCH_OPTIONS = re.compile(
    r"(?P<base>.+?)(?::(?P<depth>-?\d{1,9}))?(?P<exact>\+exact)?", re.I | re.S
)
_IMPORT_PATH = re.compile(r"(?P<module>\w+(\.\w+)*):(?P<attribute>[^\W\d]\w*(\.\w+)*)")


def load(spec: PathLike, seed: int | None = None, *, allow_pickle: bool = False) -> Agent:
    """The agent for a name, a run folder, a model file or `module:attribute`.

    The champion and other value networks take a search depth, as in `champion:1`, and `+exact`
    to play solved endgames perfectly. `allow_pickle` admits a Stable-Baselines3 `.zip`, which
    can run any code when it loads.
    """
    if not isinstance(spec, str | os.PathLike):
        raise LudoError(f"an agent is a name or a path, not {brief(spec)}")
    name = os.fspath(spec).strip()
    parts = _SEARCH_OPTIONS.fullmatch(name)
    if parts is None:
        raise unknown("agent", name, NAMES)
    if canonical(parts["base"]) not in NAMES and _existing(name):
        return _load_plain(name, seed, allow_pickle)
    agent = _load_plain(parts["base"], seed, allow_pickle)
    if parts["base"] == name:
        return agent
    with located(name):
        return _with_search(agent, name, parts["depth"], bool(parts["exact"]))


def _existing(name: str) -> Path | None:
    path = os.path.expanduser(name)  # noqa: PTH111 - these two never raise, whatever is typed.
    return Path(path) if os.path.exists(path) else None  # noqa: PTH110


def _load_plain(name: str, seed: int | None, allow_pickle: bool) -> Agent:
    if canonical(name) in BOTS:
        return ScriptedBot(canonical(name), seed)
    if canonical(name) == "champion":
        from ludo_agents.champion import champion

        return champion()
    if canonical(name) == "perfect":
        from ludo_agents.solver.perfect import perfect

        return perfect()
    if path := _existing(name):
        return _load_file(path, name, allow_pickle)
    if target := _IMPORT_PATH.fullmatch(name):
        return _load_users_own(target["module"], target["attribute"], seed)
    if Path(name).suffix or len(Path(name).parts) > 1:
        raise LudoError(f"no run folder or model file at {name}")
    raise LudoError(f"{unknown('agent', name, NAMES)}, a run folder, a model or module:attribute")


def _with_search(agent: Agent, name: str, depth: str | None, exact: bool) -> Agent:
    if not isinstance(agent, SearchAgent):
        raise LudoError("only the champion and other value networks can search")
    leaf = agent.search.leaf
    if exact:
        from ludo_agents.solver.endgame import with_exact_endgame

        leaf = with_exact_endgame(leaf)
    return SearchAgent(name, Search(leaf, int(depth or agent.search.depth)), agent.rules)


def _load_file(path: Path, name: str, allow_pickle: bool) -> Agent:
    if path.is_dir():
        if not (path / BEST_MODEL).exists():
            raise LudoError(f"{path} is not a run folder with a model: it has no {BEST_MODEL}")
        path /= BEST_MODEL
    if path.suffix.lower() == ".zip":
        if not allow_pickle:
            raise LudoError(
                f"{path} is a pickled model, which can run any code when it loads. If you trust "
                "it, pass --allow-pickle (allow_pickle=True in Python)"
            )
        from ludo_agents.models.pickled import load_pickled

        return load_pickled(path, name)
    model = Model.load(path)
    with located(path):
        return from_model(model, name)


def from_model(model: Model, name: str) -> Agent:
    if model.kind == "value":
        from ludo_agents.models.network import Network

        return SearchAgent(name, Search(Network(model), 0), model.rules)
    if model.kind == "policy":
        from ludo_agents.models.policy import PolicyAgent

        return PolicyAgent(model, name)
    raise LudoError(f"it holds a {brief(model.kind)}, but an agent needs a value or policy model")


def _load_users_own(module: str, attribute: str, seed: int | None) -> Agent:
    """An agent object, or a class or function that makes one, given `seed` if it takes one."""
    try:
        found: Any = importlib.import_module(module)
        for part in attribute.split("."):
            found = getattr(found, part)
        if isinstance(found, type) or (callable(found) and not isinstance(found, Agent)):
            takes_seed = "seed" in inspect.signature(found).parameters
            found = found(seed=seed) if takes_seed else found()
    except (Exception, SystemExit) as error:
        raise AgentError(
            f"cannot load the agent {module}:{attribute}: {type(error).__name__}: {error}"
        ) from error
    if not isinstance(found, Agent):
        raise AgentError(f"{module}:{attribute} is no agent: it has no choose(position, die)")
    return found
