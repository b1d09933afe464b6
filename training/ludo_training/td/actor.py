"""TD's actor: it plays itself or a scripted bot, and gives positions with their targets."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ludo_agents.models.features import is_bot, responder_flags
from ludo_agents.models.value_network import Workspace, evaluate
from ludo_agents.search import FACES
from ludo_env.compiled.bots import BOTS, ask_bot
from ludo_env.compiled.dice import KEY_LIMIT, derive
from ludo_env.compiled.jit import address_of, kernel
from ludo_env.compiled.loop import LANES, new_lanes
from ludo_env.compiled.records import STATE, load, store, write
from ludo_env.core.arithmetic import as_int, below, inline
from ludo_env.core.board import PIECES, bit
from ludo_env.core.engine import has_choice, movable, play, survey, take_move
from ludo_env.core.flags import BOUNCE, EXACT_FINISH, NO_STACKING, SHELTER, player_of
from ludo_env.core.state import NO_PIECE, NOBODY, State, progress_of
from ludo_env.errors import LudoError
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack, teams_of
from ludo_training.config import TdSettings

_PIECE_COUNTS = np.array([2, 3, 4])
# Each roll has a random key. Below it, 0 draws the die, 1 decides whether to explore, the next four
# pick the exploring move, and those from here on are for a scripted bot.
_BOT_NOISE = 2 + PIECES


class Games(NamedTuple):
    """Games in progress."""

    flags: np.ndarray  # Each game's packed rules, and which seats the learner has against a bot.
    states: np.ndarray


class Samples(NamedTuple):
    """Positions to learn from."""

    flags: np.ndarray  # The packed rules of each position's game.
    states: np.ndarray
    targets: np.ndarray  # Each player's probability of winning.


class _Trajectories(NamedTuple):
    """What happened in a round, as (rolls, games, ...)."""

    flags: np.ndarray
    states: np.ndarray
    expected: np.ndarray  # The values after the best move, as a mean over the six dice.
    reached: np.ndarray  # The values after the move that was played.
    ended: np.ndarray


def _every_combination(plain: Rules, options: Mapping[str, Sequence[object]]) -> np.ndarray:
    """The packed rules for each allowed combination of the options' values."""
    packed = np.array([pack(plain)])
    for name, values in options.items():
        changes = [pack(Rules.from_dict({name: value})) ^ pack(Rules()) for value in values]
        packed = np.bitwise_xor.outer(packed, list(dict.fromkeys(changes))).ravel()
    return packed[packed & (BOUNCE | EXACT_FINISH) != BOUNCE]


def _with_blockades(packed: np.ndarray) -> np.ndarray:
    """The rules where a block hinders rivals, and can last: a bouncing piece uses up the rolls."""
    return packed[packed & (BOUNCE | SHELTER | NO_STACKING) == BOUNCE]


class GameStarter:
    """Starts games under a run's rules or, as often as the settings ask, with random `options`.

    A network has one output for each side, so the options that change the sides are never mixed.
    """

    def __init__(
        self, rules: Rules, settings: TdSettings, options: Mapping[str, Sequence[object]]
    ) -> None:
        self.players = rules.players
        self._rules = rules
        self._settings = settings
        plain = Rules(players=rules.players, two_colours=rules.two_colours, teams=rules.teams)
        self._mixed_rules = _every_combination(plain, options if settings.mixed_rules else {})
        self._blockade_rules = _with_blockades(self._mixed_rules)
        if settings.mixed_blockades and not len(self._blockade_rules):
            raise LudoError("mixed_blockades needs mixed_rules above 0, and feature_version = 3")
        self._pieces_out = options.get("pieces_out", ())
        self._learner_seats = [responder_flags(pack(rules), team) for team in set(teams_of(rules))]
        # By the number of pieces, by how many begin on the track, and by who begins.
        self._starts = to_states(
            Position.start(replace(plain, pieces=pieces, pieces_out=min(out, pieces)), first)
            for pieces in _PIECE_COUNTS.tolist()
            for out in range(_PIECE_COUNTS[-1] + 1)
            for first in rules.colours
        ).reshape(len(_PIECE_COUNTS), -1, len(rules.colours))

    def start(self, count: int, rng: np.random.Generator) -> Games:
        rules, settings = self._rules, self._settings
        mixes_rules = rng.random(count) < settings.mixed_rules
        drawn = rng.choice(self._mixed_rules, count)
        if settings.mixed_blockades:
            has_blockades = rng.random(count) < settings.mixed_blockades
            drawn = np.where(has_blockades, rng.choice(self._blockade_rules, count), drawn)
        flags = np.where(mixes_rules, drawn, pack(rules))

        mixes_pieces = rng.random(count) < settings.mixed_pieces
        pieces = np.where(mixes_pieces, rng.choice(_PIECE_COUNTS, count), rules.pieces)
        first = rng.integers(len(rules.colours), size=count)
        out = np.full(count, rules.pieces_out)
        if self._pieces_out:
            out = np.where(mixes_rules, rng.choice(np.array(self._pieces_out), count), out)
            out = np.where(flags & NO_STACKING, np.minimum(out, 1), out)
        if settings.opponent != "self":
            flags |= rng.choice(self._learner_seats, count)
        return Games(flags, self._starts[pieces - _PIECE_COUNTS[0], out, first])


@inline
def _bots_pieces(bot: int, flags: int, state: State, key: int) -> int:
    """The piece that a bot would move with each die, a byte each."""
    lanes, pieces = new_lanes(), 0
    for lane in range(FACES):
        write(lanes, lane, state)
        lanes.die[lane] = lane + 1
        lanes.noise_key[lane], lanes.rolls[lane] = key, _BOT_NOISE + lane
    ask_bot(bot, as_int(0), flags, lanes, as_int(FACES))
    for lane in range(FACES):
        pieces |= (lanes.piece[lane] & 3) << 8 * lane
    return pieces


@inline
def _play_roll(
    flags: int,
    state: State,
    bot: int,
    key: int,
    exploration: float,
    space: Workspace,
    values: np.ndarray,
    expected: np.ndarray,
    reached: np.ndarray,
) -> State:
    """Evaluate every move of every die, then roll one die and return the state after its move.

    Fills `expected` and `reached`. `values` is a buffer with a row for each move and for a pass.
    """
    view, mover = survey(flags, state, state.colour), player_of(flags, state.colour)
    rolled, played = 1 + below(derive(key, 0), FACES), state
    exploring = derive(key, 1) < exploration * 2.0**63
    passed, pass_row = state, PIECES  # Most dice with no move lead to one and the same position.
    replies = -1
    for die in range(1, FACES + 1):
        starts = movable(flags, state, view, die)
        if is_bot(flags, state.colour) and has_choice(starts):
            replies = _bots_pieces(bot, flags, state, key) if replies < 0 else replies
            starts = bit(progress_of(view.pieces, replies >> 8 * (die - 1) & 3))
        best, moves = 0, 0
        while starts or not moves:
            piece, starts = take_move(view, starts)
            after = play(flags, state, view, die, piece)
            row = pass_row if piece == NO_PIECE else moves
            if piece != NO_PIECE or after != passed or after == state:
                evaluate(flags, after, space, values, row)
            passed = after if piece == NO_PIECE else passed
            if not moves or values[row, mover] >= values[best, mover]:
                best = row
            moves += 1
            # Keeping the nth move with probability 1/n leaves each of them equally likely.
            if die == rolled and (
                below(derive(key, 1 + moves), moves) == 0 if exploring else best == row
            ):
                played = after
                for player in range(len(reached)):
                    reached[player] = values[row, player]
        for player in range(len(expected)):
            expected[player] += values[best, player] * (1 / FACES)
    return played


@kernel
def _play(
    games: Games,
    fresh: Games,
    bot: int,
    key: int,
    exploration: float,
    space: Workspace,
    values: np.ndarray,
    played: _Trajectories,
) -> None:
    for game in range(len(games.states)):
        flags, state = games.flags[game], load(games.states[game])
        for roll in range(len(played.states)):
            played.flags[roll, game] = flags
            store(played.states[roll, game], state)
            roll_key = derive(derive(key, game), roll)
            expected, reached = played.expected[roll, game], played.reached[roll, game]
            state = _play_roll(
                flags, state, bot, roll_key, exploration, space, values, expected, reached
            )
            played.ended[roll, game] = state.winner != NOBODY
            if state.winner != NOBODY:
                flags, state = fresh.flags[game], load(fresh.states[game])
        games.flags[game] = flags
        store(games.states[game], state)


def play_round(
    space: Workspace,
    starter: GameStarter,
    settings: TdSettings,
    games: Games,
    rng: np.random.Generator,
) -> Samples:
    """Play `rolls_per_round` rolls of every game, in place. A game that ends is reset."""
    shape = settings.rolls_per_round, len(games.states)
    players = starter.players
    played = _Trajectories(
        flags=np.empty(shape, dtype=np.int64),
        states=np.empty(shape, dtype=STATE),
        expected=np.zeros((*shape, players), dtype=np.float32),
        reached=np.empty((*shape, players), dtype=np.float32),
        ended=np.empty(shape, dtype=np.bool_),
    )
    values = np.empty((PIECES + 1, players), dtype=np.float32)
    fresh = starter.start(len(games.states), rng)
    key = int(rng.integers(KEY_LIMIT))
    bot = 0 if settings.opponent == "self" else address_of(BOTS[settings.opponent], LANES)
    _play(games, fresh, bot, key, float(settings.exploration), space, values, played)
    targets = lambda_returns(played.expected, played.reached, played.ended, settings.trace_decay)
    return Samples(played.flags.ravel(), played.states.ravel(), targets.reshape(-1, players))


def lambda_returns(
    expected: np.ndarray, reached: np.ndarray, ended: np.ndarray, trace_decay: float
) -> np.ndarray:
    """TD(lambda) targets with the luck of the dice taken out.

    The usual target starts from the value `reached` after the roll that fell. Starting from the
    value `expected` over all six has the same mean and far less noise, and it leaves an
    exploring move no way to bias the positions before it.
    """
    targets = expected.copy()
    for step in reversed(range(len(targets) - 1)):
        correction = targets[step + 1] - reached[step]
        targets[step] += trace_decay * np.where(ended[step, :, None], 0, correction)
    return targets
