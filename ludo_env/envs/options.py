"""What an environment and its `reset` can be asked for, checked and turned into arrays.

docs/environments.md explains each option.
"""

import difflib
import numbers
import os
import pkgutil
from collections.abc import Collection, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from ludo_env.agent import AnyAgent, BatchAgent, CompiledAgent, adapt, is_agent
from ludo_env.batch import PositionBatch, checked_column, states_of
from ludo_env.compiled.dice import KEY_LIMIT, key_from_seed, keys_from_seed
from ludo_env.compiled.threads import MAX_WORKERS
from ludo_env.core.rewards import REWARDS
from ludo_env.core.state import NOBODY
from ludo_env.envs.custom import ObservationFunction, RewardFunction
from ludo_env.envs.episodes import ILLEGAL, NO_KEY, NO_LIMIT, START, TOTAL_WEIGHT
from ludo_env.errors import LudoError, brief, located, unknown
from ludo_env.files.reading import import_named, is_import_path
from ludo_env.files.storage import PathLike
from ludo_env.files.validation import (
    as_array,
    choose_name,
    convert,
    plain,
    true_or_false,
    whole_number,
)
from ludo_env.position import Position
from ludo_env.rules import Rules, checked_rules

_Opponent = AnyAgent | PathLike
Opponents = _Opponent | Sequence[_Opponent] | Mapping[Any, float]
"""One agent for every other seat, a list with one for each seat, or a weighted mix."""

Seed = int | Sequence[int | None] | None
"""One number for all the games, or one for each."""

_MAX_MIX = 1024


@dataclass(frozen=True)
class Options:
    """The options of all the environments. Each environment takes some of them."""

    rules: Rules
    observation: str | ObservationFunction = "tactical"
    reward: str | RewardFunction = "win"
    gamma: float = 1.0
    auto_move: bool = True
    illegal: str = "lose"
    max_episode_steps: int | None = None
    record: bool = False
    render_mode: str | None = None
    opponents: Opponents | None = None
    partner: Opponents | None = None
    seat: int | None = None
    seats: tuple[int, ...] | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        rules = checked_rules(self.rules)
        if not isinstance(self.gamma, numbers.Real) or not 0 < self.gamma <= 1:
            raise LudoError(f"gamma must be above 0 and at most 1, not {brief(self.gamma)}")
        reward = import_named(str(self.reward)) if is_import_path(self.reward) else self.reward
        limit = self.max_episode_steps
        if isinstance(limit, numbers.Integral) and limit == -1:  # Gymnasium's word for no limit.
            limit = None
        vars(self).update(
            rules=rules,
            reward=reward if callable(reward) else choose_name("reward", reward, REWARDS),
            auto_move=true_or_false("auto_move", self.auto_move),
            illegal=choose_name("value of illegal", self.illegal, ILLEGAL),
            max_episode_steps=_number_or_none("max_episode_steps", limit, 1, NO_LIMIT),
            record=true_or_false("record", self.record),
            seat=_number_or_none("seat", self.seat, 0, rules.players - 1),
            seats=None if self.seats is None else _checked_seats(self.seats, rules.players),
            workers=_number_or_none("workers", self.workers, 1, MAX_WORKERS),
        )


OPTION_NAMES = tuple(field.name for field in fields(Options))
COMMON_OPTIONS = OPTION_NAMES[: OPTION_NAMES.index("opponents")]


def _number_or_none(what: str, value: object, lowest: int, highest: int) -> int | None:
    return None if value is None else whole_number(what, value, lowest, highest)


def _checked_seats(given: object, players: int) -> tuple[int, ...]:
    seats = plain(given)
    if not isinstance(seats, list | tuple | set) or not seats:
        raise LudoError(f"seats is a list of players, such as seats=[0], not {brief(given)}")
    checked = {whole_number("each of the seats", seat, 0, players - 1) for seat in seats}
    if len(checked) < len(seats):
        raise LudoError(f"seats has a player twice: {brief(given)}")
    return tuple(sorted(checked))


# What people try in place of a key of `rules`.
_RULE_GUESSES = {field.name: field.name for field in fields(Rules)} | {
    "preset": "preset",
    "variant": "preset",
    "num_players": "players",
    "n_players": "players",
    "num_agents": "players",
    "n_agents": "players",
    "num_pieces": "pieces",
    "n_pieces": "pieces",
}


def check_option_names(given: Mapping[str, Any], known: Collection[str], call: str) -> None:
    """Refuse an unknown option. `call` makes the environment, with `{}` for its options."""
    name = next((name for name in given if name not in known), None)
    if name is None:
        return
    value = given[name]
    if name in _RULE_GUESSES:
        advice = f"it is one of the rules, so call {call.format(_rules_meant(given))}"
    elif name == "seed":
        advice = f"call reset(seed={brief(value)}) on the environment"
    elif name == "seat" and "seats" in known:
        advice = "call " + call.format(f'opponents="hard", seats=[{brief(value)}]')
    elif name == "seats" and "seat" in known:
        advice = "this environment plays one seat, so call " + call.format("seat=0")
    elif name == "num_envs":
        advice = "for many games, call ludo_env.self_play_env or gymnasium.make_vec"
    else:
        raise unknown("option", name, known)
    raise LudoError(f"unknown option {name!r}: {advice}")


def _rules_meant(given: Mapping[str, Any]) -> str:
    """The `rules` argument that holds every rule that was given as an option, as source code."""
    rules = given.get("rules")
    if isinstance(rules, Rules):
        default = Rules().to_dict()
        meant = {name: value for name, value in rules.to_dict().items() if value != default[name]}
    elif isinstance(rules, Mapping):
        meant = dict(rules)
    else:
        meant = {} if rules is None else {"preset": str(rules)}
    meant |= {_RULE_GUESSES[name]: value for name, value in given.items() if name in _RULE_GUESSES}
    entries = ", ".join(f"{name!r}: {brief(value)}" for name, value in meant.items())
    return "rules={" + entries.replace("'", '"') + "}"


# Who plays the other seats.


class Seating(NamedTuple):
    """The agents that each new game draws from. A game's `lineup` holds indices into `agents`."""

    agents: list[BatchAgent | None]  # None is the caller, who is always the first.
    thresholds: np.ndarray  # For each other seat, clockwise: cumulative weights of `agents[1:]`.
    loaded: tuple[AnyAgent, ...] = ()  # Those that were given by name, which nobody else holds.

    def take_over(self, old: "Seating", lineups: np.ndarray) -> "Seating":
        """Renumber the lineups of the games in progress, which keep their agents to the end."""
        agents = list(self.agents)
        new_index = np.zeros(len(old.agents), lineups.dtype)
        for index in np.unique(lineups[lineups > 0]):
            if not any(agent is old.agents[index] for agent in agents):
                agents.append(old.agents[index])
            new_index[index] = [agent is old.agents[index] for agent in agents].index(True)
        lineups[:] = new_index[lineups]
        kept = [agent for agent in old.loaded if any(agent is each for each in agents)]
        return Seating(agents, self.thresholds, (*self.loaded, *kept))


CALLER_ALONE = Seating([None], np.zeros((1, 0), np.int64))


def seating_for(options: Options) -> Seating:
    """The seating that `opponents`, `partner` and `seats` ask for."""
    rules = options.rules
    own_seats = options.seats or (0,)
    # A row stands for a seat, clockwise from the caller's first.
    rows = range(rules.players - 1)
    own_rows = [seat - own_seats[0] - 1 for seat in own_seats[1:]]
    partner_rows = [1] if rules.teams and not own_rows else []
    opponent_rows = [row for row in rows if row not in own_rows + partner_rows]
    if options.partner is not None and not partner_rows:
        needed = "a caller who plays one seat" if rules.teams else "rules with teams = true"
        raise LudoError(f"a partner needs {needed}")
    if not opponent_rows:
        raise LudoError("seats leaves no seat for the opponents: leave out both to play them all")

    groups = [(opponent_rows, *_agents_and_weights(options.opponents, len(opponent_rows)))]
    if partner_rows:
        partner = "hard" if options.partner is None else options.partner
        with located("partner"):
            groups.append((partner_rows, *_agents_and_weights(partner, 1)))
    if own_rows:
        groups.append((own_rows, [None], np.ones((len(own_rows), 1))))

    agents: list[AnyAgent | None] = []
    loaded = []
    columns = []
    for group_rows, group_agents, weights in groups:
        for given in group_agents:
            agent = given
            if isinstance(given, str | os.PathLike):
                with located("partner") if group_rows == partner_rows else nullcontext():
                    agent = _load(given)
                loaded.append(agent)
            agents.append(agent)
        columns.append(np.zeros((len(rows), len(group_agents))))
        columns[-1][group_rows] = weights
    return weighted_seating(rules, agents, np.hstack(columns))._replace(loaded=tuple(loaded))


def weighted_seating(
    rules: Rules, agents: Sequence[AnyAgent | None], weights: ArrayLike
) -> Seating:
    """`weights` has a row for each other seat, clockwise, and a column for each agent."""
    if not 1 <= len(agents) <= _MAX_MIX:
        raise LudoError(f"a mix has from 1 to {_MAX_MIX} opponents, not {len(agents)}")
    table = as_array("a mix's weights", weights)
    shape = (rules.players - 1, len(agents))
    if table.shape != shape:
        raise LudoError(f"a mix's weights must have the shape {shape}, not {table.shape}")
    cumulative = np.cumsum(table, axis=1, dtype=float)
    totals = cumulative[:, -1]
    is_bad = (table < 0).any(axis=1) | ~np.isfinite(totals) | (totals == 0)
    if is_bad.any():
        raise LudoError(
            f"a mix's weights are finite numbers from 0 up, not all 0, but got {table[is_bad][0]}"
        )
    thresholds = np.rint(cumulative / totals[:, None] * TOTAL_WEIGHT).astype(np.int64, order="C")
    adapted = [None if agent is None else adapt(agent) for agent in agents]
    for agent in filter(None, adapted):
        if not (isinstance(agent, CompiledAgent) and agent.bot_for(rules)):
            agent.check_rules(rules)  # Now, and not in the middle of a step.
    return Seating([None, *adapted], thresholds)


def _agents_and_weights(opponents: Any, seats: int) -> tuple[list[Any], np.ndarray]:
    """The agents and names in an `Opponents` value, and each seat's weight for each of them."""
    if not is_agent(opponents):
        opponents = plain(opponents)
    if is_agent(opponents) or not isinstance(opponents, dict | list | tuple):
        return [_checked_opponent(opponents)], np.ones((seats, 1))
    if isinstance(opponents, dict):
        weights = [convert("a mix's weights", weight, float) for weight in opponents.values()]
        return list(map(_checked_opponent, opponents)), np.tile(weights, (seats, 1))
    if len(opponents) != seats:
        raise LudoError(
            f"opponents must be one agent, or one for each of the {seats} rival seats, "
            f"not {len(opponents)}"
        )
    return list(map(_checked_opponent, opponents)), np.eye(seats)


def _load(name: PathLike) -> AnyAgent:
    # The one reference to a higher package, which alone knows the agents' names.
    load = pkgutil.resolve_name("ludo_agents:load")
    return cast(AnyAgent, load(name, seed=0))  # Seeded, so that any process plays alike.


def _checked_opponent(opponent: object) -> object:
    if not (isinstance(opponent, str | os.PathLike) or is_agent(opponent)):
        raise LudoError(
            "an opponent is a name, or an object with choose(position, die) or "
            f"choose_many(positions, dice), not {brief(opponent)}"
        )
    return opponent


# The arguments of `reset`.

_RESET_OPTIONS = ("position", "die", "reset_mask")
_RESET_GUESSES = {
    **dict.fromkeys(("dice", "roll", "first_die", "first_roll"), "die"),
    **dict.fromkeys(("pos", "start", "state", "start_position", "initial_position"), "position"),
}
_NOT_FOR_RESET = {
    **dict.fromkeys(OPTION_NAMES, "make an environment with it"),
    **dict.fromkeys(("opponents", "partner"), "call set_opponents"),
    "seed": "call reset(seed=...)",
}


def keys_of(seed: Seed, count: int) -> np.ndarray:
    """Each game's random key, or NO_KEY where a list of seeds has None."""
    if not isinstance(seed, Sequence) or isinstance(seed, str | bytes):
        return keys_from_seed(cast(int | None, seed), count)  # It refuses text.
    if len(seed) != count:
        raise LudoError(f"a list of seeds needs one for each of {count} games, not {len(seed)}")
    return np.array([NO_KEY if each is None else key_from_seed(each) for each in seed], np.int64)


def seed_from(generator: np.random.Generator) -> int:
    """An unused `default_rng(s)` stands for the seed `s`, as it does in any other environment."""
    if not isinstance(generator, np.random.Generator):
        raise LudoError(f"np_random must be a numpy Generator, not {brief(generator)}")
    seed = getattr(generator.bit_generator.seed_seq, "entropy", None)
    is_unused = (
        isinstance(seed, int | np.integer)
        and isinstance(generator.bit_generator, np.random.PCG64)
        and generator.bit_generator.state == np.random.PCG64(int(seed)).state
    )
    drawn = generator.integers(KEY_LIMIT // 2)  # Always, so that a shared generator moves on.
    return int(seed if is_unused else drawn)  # type: ignore[arg-type]


def starts_of(options: Mapping[str, Any] | None, rules: Rules, count: int) -> np.ndarray:
    """The START array that a reset's options ask for."""
    starts = np.zeros(count, START)
    if options is None:
        return starts
    if not isinstance(options, Mapping):
        raise LudoError(f"a reset's options must be a dict, not {brief(options)}")
    for name, value in options.items():
        changes_nothing = name == "rules" and checked_rules(value) == rules
        if name not in _RESET_OPTIONS and not changes_nothing:
            _check_ignorable(str(name))
    if options.get("position") is not None:
        starts["state"] = _start_states(options["position"], rules, count)
        starts["has_state"] = True
    if options.get("die") is not None:
        starts["die"] = checked_column("a die", options["die"], count, 1, 6)
    if options.get("reset_mask") is not None:
        mask = as_array("reset_mask", options["reset_mask"])
        if mask.shape != (count,) or mask.dtype != bool:
            raise LudoError(
                f"reset_mask must be {count} booleans, not {brief(options['reset_mask'])}"
            )
        starts["plays_on"] = ~mask
    return starts


def _check_ignorable(name: str) -> None:
    """Wrappers pass on options of their own, so only those that seem meant for us are refused."""
    if name in _NOT_FOR_RESET:
        raise LudoError(f"a reset's options cannot change {name}: {_NOT_FOR_RESET[name]}")
    typed = name.strip().lower()
    meant = [_RESET_GUESSES[typed]] if typed in _RESET_GUESSES else []
    meant += difflib.get_close_matches(typed, _RESET_OPTIONS, n=1, cutoff=0.75)
    meant += [option for option in _RESET_OPTIONS if sorted(option) == sorted(typed)]
    if meant:
        raise LudoError(f"unknown reset option {name!r}. Did you mean {meant[0]!r}?")


def _start_states(position: Any, rules: Rules, count: int) -> np.ndarray:
    given = plain(position)
    if not isinstance(given, Position | PositionBatch | list | tuple):
        raise LudoError(
            f"the position option must be a Position or a PositionBatch, not {brief(given)}"
        )
    batch = PositionBatch.of([given] if isinstance(given, Position) else given)
    if batch.rules != rules:
        raise LudoError("the position has other rules than the environment")
    if not isinstance(given, Position) and len(batch) != count:
        raise LudoError(f"the position option needs {count} rows, one a game, not {len(batch)}")
    finished = np.flatnonzero(batch.winner != NOBODY)
    if len(finished):
        where = f"row {finished[0]}: " if len(batch) > 1 else ""
        raise LudoError(f"{where}the game is already over in '{batch[finished[0]]}'")
    return states_of(batch)
