"""From what a user types to an agent."""

import functools
import inspect
import operator
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from types import ModuleType
from typing import Any, Protocol, cast

import numpy as np

from ludo_agents.builtin import BOTS, SHIPPED_NAMES, ScriptedBot, shipped_agent, value_agent
from ludo_agents.loading.names import (
    NAMES,
    AgentName,
    identity_of,
    module_file,
    modules_named,
    parse_name,
    versioned_name,
)
from ludo_agents.models.model_file import Model
from ludo_agents.search import LookaheadAgent, SearchAgent
from ludo_agents.workers.hosted import HostedAgent
from ludo_agents.workers.jobs import local_copy
from ludo_env import Position, PositionBatch
from ludo_env.agent import AdaptedAgent, Agent, BatchAgent, adapt, encodable, is_agent
from ludo_env.errors import AgentError, LudoError, brief, described, located, unknown
from ludo_env.files.reading import import_module, read_bytes
from ludo_env.files.storage import PathLike

OwnPart = str | Callable[..., Any]
"""A user's network class or observation function, or its `"module:attribute"`."""

AgentMaker = Callable[[int | None], BatchAgent]
"""From a seed to an agent."""


class LoadedAgent(Protocol):
    """What `load` returns.

    Every agent has `name`, `new_game`, `choose` and `choose_many`. Trained policies have
    `move_chances` too. The champion, `perfect` and other value networks have the rest.
    """

    name: str

    def new_game(self, position: Position, player: int) -> None:
        """Tell the agent that it is about to play this seat. Only one with memory needs this."""

    def choose(self, position: Position, die: int) -> int:
        """Return one of `position.legal_moves(die)`."""

    def choose_many(self, positions: PositionBatch, dice: np.ndarray) -> np.ndarray:
        """Return a legal piece for each position and its die."""

    def move_chances(self, position: Position, die: int) -> dict[int, float]:
        """Return the probability that the policy gives to each legal piece."""

    def win_chances(self, position: Position) -> tuple[float, ...]:
        """Return each player's chance to win, before the roll."""

    def win_chances_many(self, positions: PositionBatch) -> np.ndarray:
        """Return the same for a batch, as an array of (positions, players)."""

    def move_values(self, position: Position, die: int) -> dict[int, float]:
        """Return the mover's chance to win after each legal move."""


def load(
    spec: PathLike,
    seed: int | None = None,
    *,
    network: OwnPart | None = None,
    observation: OwnPart | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
) -> LoadedAgent:
    """Return the agent for a name, a run folder, a model, a Python file or `module:attribute`.

    The names are `random`, `easy`, `normal`, `hard`, `perfect`, `champion` and `exploiter`. The
    last two are the newest versions, and `champion-v1` and the like never change. Value networks
    take a search depth, as in `champion:1`, and `+exact` to play solved endgames perfectly.
    `ppo-duel`, `ppo-four` and so on are our PPO's models for the benchmark's tasks.

    `mine.py:Name` and `module:Name` name an agent, or a class or function that makes one. Plain
    `mine.py` takes the file's `Agent`, or else its only class with `choose` or `choose_many`.
    A file runs in a process of its own, which starts in the file's folder, so only the methods of
    `LoadedAgent` reach it. A module is imported here, and its agent keeps its attributes.

    That process has one thread, prints to standard error, and cannot read the keyboard. It can
    import the modules beside the file, after the standard library and those that ludo-env has
    imported. Its `PYTHONHASHSEED` is 0 unless you set it.

    A `.zip` may be from MaskablePPO, PPO, RecurrentPPO, A2C or DQN. It plays its best legal piece,
    with the observation and the rules that it was trained on. RecurrentPPO keeps a state for each
    seat. A model that saw changed observations, as through `VecNormalize`, is refused: give it to
    `from_policy` together with that change.

    Args:
        spec: What to load.
        seed: For a bot's random choices, for a user's class or function that takes a `seed`, and
            for the global generators in a file's process.
        network: Your own network's class, for a policy that was trained with one.
        observation: Your own observation function, for a policy that was trained with one.
        allow_pickle: Admit a Stable-Baselines3 `.zip`, which can run any code when it loads.
        trust_code: Let a model import the observation or network that it was trained with.

    Examples:
        >>> position = Position.start({"players": 2})
        >>> load("hard").choose(position, 6)
        0
        >>> load("champion-v1:1").name
        'champion-v1:1'
    """
    name = parse_name(spec)
    given = {"network": network, "observation": observation}
    parts = {key: part for key, part in given.items() if part is not None}
    if parts and (name.kind not in ("model", "unknown") or name.is_pickled):
        raise _takes_no_parts(name.source, parts)
    if name.kind == "file":
        return cast(LoadedAgent, hosted(spec, seed))
    if name.kind == "module":
        agent = _maker_in(name)(seed)
    elif name.kind == "model":
        agent = _load_model(name, allow_pickle, trust_code, parts)
    else:
        agent = _load_built_in(name, seed)
    return cast(LoadedAgent, _with_search(agent, name))


def _takes_no_parts(name: str, parts: dict[str, OwnPart]) -> LudoError:
    return LudoError(
        f"{next(iter(parts))}= is for a policy that ludo_training trained with a part of your "
        f"own, and {name} is no such model"
    )


def _load_built_in(name: AgentName, seed: int | None) -> BatchAgent:
    if name.source in BOTS:
        return ScriptedBot(name.source, seed)
    if name.source in SHIPPED_NAMES:
        return shipped_agent(name.source)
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
    """The agent with the depth and the exact endgame that its name asks for, if any."""
    if not name.search_suffix:
        return agent
    if isinstance(agent, AdaptedAgent):
        return AdaptedAgent(_with_search(agent.agent, name), str(name))
    with located(name):
        if not isinstance(agent, LookaheadAgent):
            raise LudoError("only the champion and other value networks can search")
        if name.exact:
            from ludo_agents.solver.perfect import with_exact_endgame

            if not isinstance(agent, SearchAgent):
                raise LudoError("a solved endgame assumes a perfect rival, and this agent does not")
            agent = agent.with_leaf(with_exact_endgame)
        searching = agent.with_depth(agent.depth if name.depth is None else name.depth)
    searching.name = versioned_name(str(name))
    return searching


# Models.


def _load_model(
    name: AgentName, allow_pickle: bool, trust_code: bool, parts: dict[str, OwnPart]
) -> BatchAgent:
    path = name.model_file
    if not path.exists():
        raise LudoError(f"{name.path} is not a run folder with a model: it has no {path.name}")
    if name.is_pickled:
        if not allow_pickle:
            raise LudoError(
                f"{path} is a pickled model, which can run any code when it loads. If you trust "
                "it, pass allow_pickle=True"
            )
        from ludo_agents.models.pickled import load_pickled

        return adapt(load_pickled(path, name.source))
    model = Model.load(path)
    with located(path):
        return from_model(model, name.source, trust_code, **parts)


def from_model(model: Model, name: str, trust_code: bool = False, **parts: OwnPart) -> BatchAgent:
    """`parts` are the `network` and the `observation` of `load`."""
    if model.kind == "policy":
        from ludo_agents.models.policy import policy_agent

        return policy_agent(model, name, trust_code, **parts)
    if model.kind != "value":
        raise LudoError(
            f"it holds a {brief(model.kind)}, but an agent needs a value or policy model"
        )
    if parts:
        raise _takes_no_parts("a value network", parts)
    return value_agent(model, name)


# Users' files and modules.


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        raise AgentError(f"cannot load the agent {name}: {described(error)}") from error


def _maker_in(name: AgentName, file: Path | None = None) -> AgentMaker:
    """Run the file or import the module, and find its agent, or what makes one."""
    with _loading(name.base):
        module = _run_file(file) if file else import_module(name.source)
        found = operator.attrgetter(name.attribute or _default_attribute(name, module))(module)

    def make(seed: int | None) -> BatchAgent:
        with _loading(name.base):
            if is_agent(found) or not callable(found):
                return adapt(found, name.base)
            takes_seed = "seed" in inspect.signature(found).parameters
            return adapt(found(seed=seed) if takes_seed else found(), name.base)

    return make


def _run_file(path: Path) -> ModuleType:
    """Run a file as a module. This is for the file's own process, as it changes `sys.path`."""
    # Its folder comes first, as for any program, but for the standard library: a classmate's
    # `queue.py` must not replace Python's.
    sys.path[:0] = [str(Path(os.__file__).parent), str(path.parent)]
    sys.argv = [str(path)]
    is_taken = path.stem in sys.modules or path.stem in sys.stdlib_module_names
    module = ModuleType(f"{path.stem}_agent" if is_taken else path.stem)
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    exec(compile(read_bytes(path), module.__file__, "exec", dont_inherit=True), vars(module))
    return module


def _default_attribute(name: AgentName, module: ModuleType) -> str:
    """The file's `Agent`, or else its only class that can choose."""
    if getattr(module, "Agent", Agent) is not Agent:  # Our protocol, imported, does not count.
        return "Agent"
    classes = {
        value: key
        for key, value in vars(module).items()
        if isinstance(value, type)
        and value.__module__ == module.__name__
        and (hasattr(value, "choose") or hasattr(value, "choose_many"))
        and not inspect.isabstract(value)
    }
    names = list(classes.values())
    if len(names) > 1:
        raise LudoError(
            f"it has several classes with choose ({', '.join(names)}): "
            f"call one Agent, or name it, as in {name.source}:{names[-1]}"
        )
    if not names:
        raise LudoError("it has no Agent, and no class with choose(position, die)")
    return names[0]


def hosted(
    spec: PathLike,
    seed: int | None = None,
    *,
    label: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
    patience: float | None = None,
) -> HostedAgent:
    """Start a file, a module or a model in a process of its own. `label` replaces its name."""
    name = parse_name(spec)
    path = None
    if name.kind == "file":
        with _loading(name.base):
            read_bytes(name.path)  # Says what is wrong with the path, if anything is.
        path = name.path.resolve()
    elif name.kind == "model":
        path = name.model_file.resolve()
    source = _Source(
        name=name,
        path=path,
        folder=path.parent if path and name.kind == "file" else Path.cwd().resolve(),
        key=identity_of(name).key,
        allow_pickle=allow_pickle,
        trust_code=trust_code,
    )
    label = encodable(label or str(name))
    return HostedAgent(source, label, seed, patience=patience)


@dataclass(frozen=True)
class _Source:
    """A named agent, as any process on any machine finds it."""

    name: AgentName
    path: Path | None  # Of the Python file or the model, in full.
    folder: Path
    key: str | None  # Its identity's, when the first process started.
    allow_pickle: bool
    trust_code: bool

    @functools.cached_property
    def needs(self) -> tuple[Path, ...]:
        if self.name.kind == "file":
            return (self.folder,)
        model = (self.path,) if self.path else ()
        # Any other module must be installed on the nodes.
        is_in_folder = any(self._holds(each.source) for each in modules_named(self.name))
        return (self.folder, *model) if is_in_folder else model

    def _holds(self, module: str) -> bool:
        file = module_file(module)
        place = self.folder.joinpath(*module.split("."))
        return file is not None and place in (file.resolve().with_suffix(""), file.resolve().parent)

    def open(self) -> AgentMaker:
        # Bytecode is cached by a file's size and second, and so could hide a quick edit.
        sys.dont_write_bytecode = True
        sys.path.append(str(Path.cwd()))
        name = self.name
        path = local_copy(self.path) if self.path else None
        located_name = replace(name, source=str(path)) if path else name
        if identity_of(located_name).key not in (self.key, None):
            raise AgentError(f"{name.base} has changed since it was loaded: start again")
        if name.kind == "model":
            model = _load_model(located_name, self.allow_pickle, self.trust_code, {})
            return lambda seed: _with_search(model, name)
        make = _maker_in(name, path)
        return lambda seed: _with_search(make(seed), name)
