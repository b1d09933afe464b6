"""Many games under every house rule, with what must always hold checked after each roll.

The checks count squares for themselves, since they could not catch the engine by asking it.
"""

import math
import random
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ludo_agents.builtin import BOTS, ScriptedBot
from ludo_env.compiled.dice import KEY_LIMIT
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.loop import (
    LANE_COUNT,
    LIVE_GAME,
    deal_all,
    enter,
    leave,
    new_lanes,
    roll_lanes,
)
from ludo_env.compiled.records import state_in, write
from ludo_env.compiled.threads import available_cores
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import (
    HOME,
    JUMP_SQUARES,
    LEFT,
    PIECES,
    RIGHT,
    START,
    TRACK_END,
    YARD,
    holds,
    square_of,
)
from ludo_env.core.engine import protected_squares
from ludo_env.core.flags import BOUNCE, GLOBES, REPEL, SEND_BACK, STAR_JUMPS, team_of_colour
from ludo_env.core.state import ALL_HOME, NO_PIECE, NOBODY, State, count_at, pieces_of, progress_of
from ludo_env.core.validity import SOUND, flaw_of
from ludo_env.envs.driver import deciders_of
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import Rules, draw_rules, pack

FAULTS = (
    "none",
    "a piece is off the board",
    "a piece moved by something other than its roll",
    "a piece went back to its yard without cause",
    "the position is impossible",
    "the turn, the run of sixes, the tries or the winner is wrong",
    "the game does not end",
)
_FINE, _OFF_BOARD, _WRONG_STEP, _WRONG_RETURN, _IMPOSSIBLE, _WRONG_TURN, _ENDLESS = range(7)

_MAX_ROLLS = 100_000
_GAMES_PER_RULE_SET = 256
_LEAST_RULE_SETS = 1000
_AFTER_STAR = (*JUMP_SQUARES[1:], HOME)


@dataclass(frozen=True)
class SoakResult:
    rule_sets: int
    games: int
    rolls: int
    longest_game: int
    faults: list[str]


@inline
def _landings(flags: int, start: int, die: int) -> tuple[int, int]:
    first = START if start == YARD else start + die
    if first > HOME:
        first = HOME - (first - HOME) if flags & BOUNCE else HOME
    for star in range(len(JUMP_SQUARES) if flags & STAR_JUMPS else 0):
        if first == JUMP_SQUARES[star]:
            return first, _AFTER_STAR[star]
    return first, first


@inline
def _are_rivals(flags: int, colour: int, other: int) -> bool:
    return team_of_colour(flags, colour) != team_of_colour(flags, other)


@inline
def _may_repel(flags: int, state: State, progress: int) -> bool:
    """Whether rivals stand there together, or one stands there protected."""
    rivals = guards = 0
    for turns in range(LEFT, RIGHT + 1):
        other, theirs = (state.colour + turns) % 4, square_of(-turns, progress)
        if max(progress, theirs) <= TRACK_END and _are_rivals(flags, state.colour, other):
            count = count_at(pieces_of(state, other), theirs)
            rivals += count
            guards += count * holds(protected_squares(flags), theirs)
    return (flags & REPEL != 0 and rivals > 1) or (flags & GLOBES != 0 and guards > 0)


@inline
def _check_piece(
    flags: int, before: State, after: State, die: int, moved: int, colour: int, piece: int
) -> int:
    mover = before.colour
    was = progress_of(pieces_of(before, colour), piece)
    now = progress_of(pieces_of(after, colour), piece)
    if not YARD <= now <= HOME:
        return _OFF_BOARD
    is_moved = colour == mover and piece == moved
    if now == was and not is_moved:
        return _FINE
    first, last = _landings(flags, progress_of(pieces_of(before, mover), moved & 3), die)
    if is_moved and now == YARD:
        is_repelled = _may_repel(flags, before, first) or _may_repel(flags, before, last)
        return _FINE if is_repelled else _WRONG_RETURN
    if is_moved:
        return _FINE if now == last and was != HOME else _WRONG_STEP
    if now != YARD or was > TRACK_END:
        return _WRONG_STEP
    if colour == mover:
        third_six = die == 6 and before.sixes == 2 and flags & SEND_BACK != 0
        return _FINE if third_six and piece == before.last_moved else _WRONG_RETURN
    is_prey = _are_rivals(flags, mover, colour) and not holds(protected_squares(flags), was)
    there = square_of(colour - mover, was)  # As the mover counts it.
    is_hit = moved != NO_PIECE and there <= TRACK_END and (there == first or there == last)  # noqa: SIM109
    return _FINE if is_prey and is_hit else _WRONG_RETURN


@inline
def _check_roll(flags: int, before: State, after: State, die: int, moved: int) -> int:
    unfinished = False
    for colour in range(4):
        if colour == before.colour or pieces_of(before, colour) != pieces_of(after, colour):
            for piece in range(PIECES):
                fault = _check_piece(flags, before, after, die, moved, colour, piece)
                if fault:
                    return fault
        if not _are_rivals(flags, colour, before.colour):
            unfinished |= pieces_of(after, colour) != ALL_HOME
    if flaw_of(flags, after).kind != SOUND:
        return _IMPOSSIBLE
    if after.winner != (NOBODY if unfinished else team_of_colour(flags, before.colour)):
        return _WRONG_TURN
    stays = after.colour == before.colour
    tries_go_on = stays and moved == NO_PIECE and 0 <= after.tried - before.tried <= 1
    if after.tried and not (tries_go_on and after.tried <= 2):
        return _WRONG_TURN
    run_goes_on = die == 6 and stays and after.sixes == before.sixes + 1
    return _FINE if after.sixes == 0 or (run_goes_on and after.sixes <= 2) else _WRONG_TURN


@kernel
def _play_checked(flags: int, games: np.ndarray, deciders: np.ndarray) -> tuple[int, int]:
    """The first fault and its game, which stops just after it."""
    lanes, before = new_lanes(), new_lanes()
    count = waiting = min(len(games), LANE_COUNT)
    for lane in range(count):
        enter(lanes, lane, games, lane, deciders)
    while count:
        for lane in range(count):
            write(before, lane, state_in(lanes, lane))
            before.die[lane] = lanes.die[lane]
        roll_lanes(flags, lanes, count, deciders)
        for lane in range(count - 1, -1, -1):
            was, now = state_in(before, lane), state_in(lanes, lane)
            fault = _check_roll(flags, was, now, before.die[lane], lanes.piece[lane])
            fault = _ENDLESS if lanes.rolls[lane] > _MAX_ROLLS else fault
            if not fault and now.winner == NOBODY:
                continue
            leave(lanes, lane, games)
            if fault:
                return fault, lanes.row[lane]
            if waiting < len(games):
                enter(lanes, lane, games, waiting, deciders)
                waiting += 1
            elif lane != (count := count - 1):
                leave(lanes, count, games)
                games[lanes.row[count]].legal = 0
                enter(lanes, lane, games, lanes.row[count], deciders)
    return _FINE, 0


def _soak_batch(rules: Rules, games: int, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    live = np.zeros(games, dtype=LIVE_GAME)
    starts = to_states(Position.start(rules, first) for first in rules.colours)
    deal_all(
        live, starts[rng.integers(len(starts), size=games)], rng.integers(KEY_LIMIT, size=games)
    )
    live["lineup"] = rng.integers(len(BOTS), size=live["lineup"].shape)
    deciders = deciders_of(rules, [ScriptedBot(name) for name in BOTS])
    fault, index = _play_checked(pack(rules), live, deciders)
    position = from_element(rules, live["state"][index])
    return live["rolls"], f"{FAULTS[fault]}, at '{position}' under {rules}" if fault else ""


def soak(games: int, seed: int = 0) -> SoakResult:
    """Spread `games` between random line-ups of the bots over rules that are drawn at random."""
    size = min(_GAMES_PER_RULE_SET, math.ceil(games / _LEAST_RULE_SETS))
    rule_sets = set()

    def play(first: int) -> tuple[int, int, int, str]:
        rules = draw_rules(random.Random(f"{seed} {first}"))
        rule_sets.add(rules)
        rng = np.random.default_rng([seed, first])
        lengths, fault = _soak_batch(rules, min(size, games - first), rng)
        return len(lengths), int(lengths.sum()), int(lengths.max()), fault

    with ThreadPoolExecutor(available_cores()) as pool:
        played, rolls, longest, faults = zip(*pool.map(play, range(0, games, size)), strict=True)
    found = [fault for fault in faults if fault]
    return SoakResult(len(rule_sets), sum(played), sum(rolls), max(longest), found)
