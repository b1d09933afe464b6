"""Plays games, against itself or a scripted bot, and turns them into positions with targets."""

from typing import NamedTuple

import numpy as np

from ludo_agents.models.features import is_bot
from ludo_agents.models.layers import Workspace, evaluate
from ludo_agents.search.evaluator import FACES
from ludo_env.compiled.bots import BOTS, ask_bot
from ludo_env.compiled.dice import KEY_LIMIT, derive
from ludo_env.compiled.jit import address_of, as_int, kernel
from ludo_env.compiled.lanes import LANES, new_lanes
from ludo_env.compiled.records import STATE, load, store, write
from ludo_env.core.arithmetic import below, inline
from ludo_env.core.board import PIECES, bit
from ludo_env.core.engine import has_choice, movable, play, take_move
from ludo_env.core.flags import player_of
from ludo_env.core.state import NO_PIECE, NOBODY, State, progress_of
from ludo_env.core.view import survey
from ludo_training.td.deals import Dealer, Games
from ludo_training.td.settings import TdSettings

_BOT_NOISE = 2 + PIECES  # The keys under a roll that come before are for the die and exploring.


class Samples(NamedTuple):
    flags: np.ndarray  # The rules of each position's game.
    states: np.ndarray
    targets: np.ndarray  # Each player's chance.


class _Trace(NamedTuple):
    """What happened in a round, as (rolls, games, ...)."""

    flags: np.ndarray
    states: np.ndarray
    expected: np.ndarray  # The chances after the best move, as a mean over the six dice.
    reached: np.ndarray  # The chances after the move that was played.
    ended: np.ndarray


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
    chances: np.ndarray,
    expected: np.ndarray,
    reached: np.ndarray,
) -> State:
    """Judge every move of every die, then roll one. `chances` has a row a move, and one more."""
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
                evaluate(flags, after, space, chances, row)
            passed = after if piece == NO_PIECE else passed
            if not moves or chances[row, mover] >= chances[best, mover]:
                best = row
            moves += 1
            # Keeping the nth move with chance 1/n leaves each of them equally likely.
            if die == rolled and (
                below(derive(key, 1 + moves), moves) == 0 if exploring else best == row
            ):
                played = after
                for player in range(len(reached)):
                    reached[player] = chances[row, player]
        for player in range(len(expected)):
            expected[player] += chances[best, player] * (1 / FACES)
    return played


@kernel
def _play(
    games: Games,
    fresh: Games,
    bot: int,
    key: int,
    exploration: float,
    space: Workspace,
    chances: np.ndarray,
    trace: _Trace,
) -> None:
    for game in range(len(games.states)):
        flags, state = games.flags[game], load(games.states[game])
        for roll in range(len(trace.states)):
            trace.flags[roll, game] = flags
            store(trace.states[roll, game], state)
            roll_key = derive(derive(key, game), roll)
            expected, reached = trace.expected[roll, game], trace.reached[roll, game]
            state = _play_roll(
                flags, state, bot, roll_key, exploration, space, chances, expected, reached
            )
            trace.ended[roll, game] = state.winner != NOBODY
            if state.winner != NOBODY:
                flags, state = fresh.flags[game], load(fresh.states[game])
        games.flags[game] = flags
        store(games.states[game], state)


def play_round(
    space: Workspace, dealer: Dealer, settings: TdSettings, games: Games, rng: np.random.Generator
) -> Samples:
    """Play every game onward, in place, dealing anew those that end."""
    shape, players = (settings.rolls_per_round, len(games.states)), dealer.players
    trace = _Trace(
        np.empty(shape, dtype=np.int64),
        np.empty(shape, dtype=STATE),
        np.zeros((*shape, players), dtype=np.float32),
        np.empty((*shape, players), dtype=np.float32),
        np.empty(shape, dtype=np.bool_),
    )
    chances = np.empty((PIECES + 1, players), dtype=np.float32)
    fresh, key = dealer.deal(len(games.states), rng), int(rng.integers(KEY_LIMIT))
    bot = 0 if settings.opponent == "self" else address_of(BOTS[settings.opponent], LANES)
    _play(games, fresh, bot, key, float(settings.exploration), space, chances, trace)
    targets = lambda_returns(trace.expected, trace.reached, trace.ended, settings.trace_decay)
    return Samples(trace.flags.ravel(), trace.states.ravel(), targets.reshape(-1, players))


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
        surprise = targets[step + 1] - reached[step]
        targets[step] += trace_decay * np.where(ended[step, :, None], 0, surprise)
    return targets
