"""A user's own observation and reward functions: what they are given, and how they are checked."""

import copy
import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Space
from numpy.typing import ArrayLike

from ludo_env.batch import PositionBatch, from_states
from ludo_env.compiled.loop import of_player
from ludo_env.core.board import COLOURS
from ludo_env.core.flags import player_of
from ludo_env.core.state import NOBODY
from ludo_env.errors import LudoError, brief
from ludo_env.files.reading import import_named, is_import_path
from ludo_env.files.validation import as_array
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import Rules, pack

ObservationFunction = Callable[[PositionBatch, np.ndarray, np.ndarray], ArrayLike]
"""From positions, their waiting dice (0 after the end) and the observing players, to (N, ...)."""

_SAMPLE_SIZE = 128


class OwnEncoder:
    """A user's observation function, with the methods of a built-in `Encoder`."""

    version = 1

    def __init__(self, function: ObservationFunction, rules: Rules) -> None:
        self._function = function
        self.rules = rules
        self._space: Any = getattr(function, "space", None)
        if self._space is None:
            positions, dice = _sample_positions(rules)
            self._space = _space_like(self._call(positions, dice.copy(), positions.player))
        if not isinstance(self._space, Space) or self._space.shape is None:
            raise LudoError(
                f"an observation's space must hold one array, as a Box does: {brief(self._space)}"
            )
        self.shape = self._space.shape

    def space(self) -> Space[Any]:
        return copy.deepcopy(self._space)

    def many(self, viewpoints: np.ndarray) -> np.ndarray:
        flags = pack(self.rules)
        player_of_colour = np.array([player_of(flags, colour) for colour in range(len(COLOURS))])
        players = player_of_colour[viewpoints["colour"]]
        return self._observe(viewpoints["state"], viewpoints["die"], players)

    def one(self, viewpoints: np.ndarray) -> np.ndarray:
        return self.many(viewpoints)[0, ...]

    def for_movers(self, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        return self._observe(states, dice, from_states(self.rules, states).player)

    def _observe(self, states: np.ndarray, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        positions = from_states(self.rules, states.copy())
        observations = self._call(positions, dice.astype(np.int64), players)
        if observations.shape[1:] != self.shape:
            raise LudoError(
                f"the observation function returned the shape {observations.shape[1:]} for each "
                f"game, but its space has {self.shape}"
            )
        return _cast_exactly(observations, self._space.dtype)

    def _call(self, positions: PositionBatch, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        result = self._function(positions, dice, players)
        observations = as_array("an observation function's result", result)
        if observations.shape[:1] != (len(positions),):
            raise LudoError(
                f"an observation function must return numbers with a row for each of the "
                f"{len(positions)} games, not the shape {observations.shape}"
            )
        return observations


def encoder_of(observation: str | ObservationFunction, rules: Rules) -> Encoder | OwnEncoder:
    """The encoder for an `observation` option: a name, a function or "module:attribute"."""
    given: Any = import_named(str(observation)) if is_import_path(observation) else observation
    return OwnEncoder(given, rules) if callable(given) else Encoder(given, rules)


def _cast_exactly(observations: np.ndarray, dtype: np.dtype[Any]) -> np.ndarray:
    """A copy in this type, since the function may reuse its array. Only floats may be rounded."""
    with np.errstate(all="ignore"):
        cast = observations.astype(dtype)
    if observations.dtype == dtype:
        return cast
    if observations.dtype.kind == dtype.kind == "f":
        changed = np.isinf(cast) & ~np.isinf(observations)
    else:
        changed = cast != observations
    if changed.any():
        raise LudoError(
            f"the observation function returned {observations[changed][0]}, which its space's "
            f"{dtype} cannot hold: always return one type, such as np.float32, or give the "
            "function a `space` of that type"
        )
    return cast


@functools.lru_cache
def _sample_positions(rules: Rules) -> tuple[PositionBatch, np.ndarray]:
    """Positions and dice from all stages of some random games, and from their ends.

    The start alone would mislead about a function's type, since most features are whole there.
    """
    rng = np.random.default_rng(0)
    games = PositionBatch.start(rules, 4, seed=0)
    positions = []
    rolls = []
    while (games.winner == NOBODY).any():
        dice = rng.integers(1, 7, len(games))
        legal = games.legal_mask(dice)
        can_move = np.asarray(legal.any(axis=1))
        positions.append(games[can_move])
        rolls.append(dice[can_move])
        pieces = (rng.random(legal.shape) * legal).argmax(axis=1)
        games = games.play(dice, np.where(can_move, pieces, -1))
    decisions = PositionBatch.of(positions)
    kept = slice(None, None, 1 + len(decisions) // _SAMPLE_SIZE)
    dice = np.concatenate([np.concatenate(rolls)[kept], np.zeros(len(games), np.int64)])
    return PositionBatch.of([decisions[kept], games]), dice


def _space_like(observations: np.ndarray) -> Box:
    """A sample cannot tell the bounds, so they are those of its type."""
    dtype, shape = observations.dtype, observations.shape[1:]
    if dtype.kind in "iu":
        return Box(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype.type)
    if dtype.kind == "b":
        return Box(0, 1, shape, dtype.type)
    return Box(-np.inf, np.inf, shape, dtype.type)


class Transition:
    """One step of every game, including the opponents' moves and the automatic ones.

    A reward function takes a transition and returns an array of shape (N, players).

    Examples:
        >>> def capture_bonus(transition):
        ...     return transition.win + 0.05 * transition.captures_made
    """

    def __init__(self, rules: Rules, changes: np.ndarray) -> None:
        self._rules = rules
        # NumPy copies bytes much faster than records.
        self._changes = changes.view(np.uint8).copy().view(changes.dtype)

    def __len__(self) -> int:
        return len(self._changes)

    @functools.cached_property
    def before(self) -> PositionBatch:
        """The positions in which the actions were chosen."""
        return from_states(self._rules, self._changes["before"])

    @functools.cached_property
    def after(self) -> PositionBatch:
        """The positions at the next decision or at the end of the game, never in the next game."""
        return from_states(self._rules, self._changes["after"])

    @functools.cached_property
    def win(self) -> np.ndarray:
        """(N, players): the `win` reward, which is 0 until a game is won or forfeited."""
        wins = self._changes["win"][:, : self._rules.players]
        return np.where(self._changes["played"][:, None], wins, 0.0)

    @functools.cached_property
    def captures_made(self) -> np.ndarray:
        """(N, players): how many rival pieces each player captured in this step."""
        return self._by_player("captures_made")

    @functools.cached_property
    def captures_suffered(self) -> np.ndarray:
        """(N, players): how many of each player's pieces were captured in this step."""
        return self._by_player("captures_suffered")

    @functools.cached_property
    def repelled(self) -> np.ndarray:
        """(N, players): how many of each player's own moves ended in its yard, uncaptured."""
        return self._by_player("repelled")

    def _by_player(self, field: str) -> np.ndarray:
        counts: Any = np.where(self._changes["played"], self._changes[field], 0)
        columns: list[Any] = [of_player(counts, player) for player in range(self._rules.players)]
        return np.stack(columns, axis=1)


RewardFunction = Callable[[Transition], ArrayLike]


def own_rewards(function: RewardFunction, rules: Rules, changes: np.ndarray) -> np.ndarray:
    """Call a user's reward function. Returns (N, players), with 0 where a step only reset."""
    result = function(Transition(rules, changes))
    rewards = as_array("a reward function's result", result)
    shape = (len(changes), rules.players)
    if rewards.shape != shape:
        raise LudoError(
            f"a reward function must return numbers in the shape {shape}, one for each game and "
            f"player, not the shape {rewards.shape}: {brief(result)}"
        )
    if not np.isfinite(rewards).all():
        row = np.argmin(np.isfinite(rewards).all(axis=1))
        raise LudoError(f"row {row}: a reward must be finite, not {rewards[row].tolist()}")
    return np.where(changes["played"][:, None], rewards, 0.0)
