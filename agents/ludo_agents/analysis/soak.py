"""Many games under every house rule, with what must always hold checked after each roll."""

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from ludo_agents.builtin.scripted import BOTS, ScriptedBot
from ludo_env.compiled.dice import KEY_LIMIT
from ludo_env.compiled.jit import kernel
from ludo_env.compiled.lanes import LANE_COUNT, new_lanes
from ludo_env.compiled.loop import LIVE_GAME, deal_all, enter, leave, roll_lanes
from ludo_env.compiled.records import state_in, write
from ludo_env.core.arithmetic import inline
from ludo_env.core.board import (
    HOME,
    LEFT,
    PIECES,
    RIGHT,
    SAFE,
    START,
    TRACK_END,
    YARD,
    holds,
    square_of,
)
from ludo_env.core.flags import NO_STACKING, SEND_BACK, SHELTER, team_of_colour
from ludo_env.core.state import ALL_HOME, NO_PIECE, NOBODY, State, count_at, pieces_of, progress_of
from ludo_env.errors import LudoError
from ludo_env.playing.driver import policies_of
from ludo_env.position import Position, from_element, to_states
from ludo_env.rules import CHOICES, Rules, pack

FAULTS = (
    "none",
    "a piece is off the board",
    "a piece moved by something other than its roll",
    "a piece went back to its yard without cause",
    "two pieces share a square that they may not",
    "the turn, the run of sixes or the winner is wrong",
    "the game does not end",
)
_FINE, _OFF_BOARD, _WRONG_STEP, _WRONG_RETURN, _WRONG_SHARING, _WRONG_TURN, _ENDLESS = range(7)

_MAX_ROLLS = 100_000
_GAMES_PER_CALL = 1024


@dataclass(frozen=True)
class SoakResult:
    rule_sets: int
    games: int
    rolls: int
    longest_game: int
    faults: list[str]


@inline
def _check_piece(
    flags: int, before: State, after: State, die: int, moved: int, colour: int, piece: int
) -> int:
    was = progress_of(pieces_of(before, colour), piece)
    now = progress_of(pieces_of(after, colour), piece)
    if not YARD <= now <= HOME:
        return _OFF_BOARD
    if colour == before.colour and piece == moved:
        expected = START if was == YARD else min(was + die, HOME)
        return _FINE if now == expected and now != was else _WRONG_STEP
    if now == was:
        return _FINE
    if now != YARD or was > TRACK_END:
        return _WRONG_STEP
    if colour == before.colour:
        third_six = die == 6 and before.sixes == 2 and flags & SEND_BACK != 0
        return _FINE if third_six and piece == before.last_moved else _WRONG_RETURN
    if moved == NO_PIECE or team_of_colour(flags, colour) == team_of_colour(flags, before.colour):
        return _WRONG_RETURN
    landed = progress_of(pieces_of(after, before.colour), moved)
    hit = landed <= TRACK_END and square_of(before.colour, landed) == square_of(colour, was)
    return _FINE if hit and not holds(SAFE, was) else _WRONG_RETURN


@inline
def _shares_wrongly(flags: int, state: State, colour: int, progress: int) -> bool:
    if flags & NO_STACKING and progress < HOME and count_at(pieces_of(state, colour), progress) > 1:
        return True
    for turns in range(LEFT, RIGHT + 1):
        other, theirs = (colour + turns) % 4, square_of(-turns, progress)
        if max(progress, theirs) <= TRACK_END and count_at(pieces_of(state, other), theirs):
            friends = team_of_colour(flags, other) == team_of_colour(flags, colour)
            if flags & NO_STACKING if friends else not (holds(SAFE, progress) or flags & SHELTER):
                return True
    return False


@inline
def _check_roll(flags: int, before: State, after: State, die: int, moved: int) -> int:
    unfinished = False
    for colour in range(4):
        if pieces_of(before, colour) != pieces_of(after, colour):
            for piece in range(PIECES):
                fault = _check_piece(flags, before, after, die, moved, colour, piece)
                if fault:
                    return fault
        if team_of_colour(flags, colour) == team_of_colour(flags, before.colour):
            unfinished |= pieces_of(after, colour) != ALL_HOME
    if moved != NO_PIECE:
        landed = progress_of(pieces_of(after, before.colour), moved)
        if _shares_wrongly(flags, after, before.colour, landed):
            return _WRONG_SHARING
    if after.winner != (NOBODY if unfinished else team_of_colour(flags, before.colour)):
        return _WRONG_TURN
    if unfinished and pieces_of(after, after.colour) == ALL_HOME:
        return _WRONG_TURN
    run_goes_on = die == 6 and after.colour == before.colour and after.sixes == before.sixes + 1
    return _FINE if after.sixes == 0 or (run_goes_on and after.sixes <= 2) else _WRONG_TURN


@kernel
def _play_checked(flags: int, games: np.ndarray, policies: np.ndarray) -> tuple[int, int]:
    """The first fault and its game, which stops just after it."""
    lanes, before = new_lanes(), new_lanes()
    count = waiting = min(len(games), LANE_COUNT)
    for lane in range(count):
        enter(lanes, lane, games, lane, policies)
    while count:
        for lane in range(count):
            write(before, lane, state_in(lanes, lane))
            before.die[lane] = lanes.die[lane]
        roll_lanes(flags, lanes, count, policies)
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
                enter(lanes, lane, games, waiting, policies)
                waiting += 1
            elif lane != (count := count - 1):
                leave(lanes, count, games)
                games[lanes.row[count]].legal = 0
                enter(lanes, lane, games, lanes.row[count], policies)
    return _FINE, 0


def every_rule_set() -> list[Rules]:
    combinations = (
        dict(zip(CHOICES, v, strict=True)) for v in itertools.product(*CHOICES.values())
    )
    return [
        Rules(**f)
        for f in combinations
        if (f["players"] == 2 or not f["two_colours"]) and (f["players"] == 4 or not f["teams"])
    ]


def _soak_batch(rules: Rules, games: int, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    live = np.zeros(games, dtype=LIVE_GAME)
    starts = to_states(Position.start(rules, first) for first in rules.colours)
    deal_all(
        live, starts[rng.integers(len(starts), size=games)], rng.integers(KEY_LIMIT, size=games)
    )
    live["lineup"] = rng.integers(len(BOTS), size=live["lineup"].shape)
    policies = policies_of(rules, [ScriptedBot(name) for name in BOTS])
    fault, index = _play_checked(pack(rules), live, policies)
    position = from_element(rules, live["state"][index])
    try:
        Position.parse(str(position), rules)  # The Python checks must accept what play reaches.
    except LudoError as error:
        return live["rolls"], f"{error}, at '{position}' under {rules}"
    return live["rolls"], f"{FAULTS[fault]}, at '{position}' under {rules}" if fault else ""


def soak(games: int, seed: int, workers: int, report: Callable[[float], None]) -> SoakResult:
    """Spread `games` between random line-ups of the bots evenly over the rule sets."""
    rule_sets = every_rule_set()
    order = np.random.default_rng(seed).permutation(len(rule_sets))
    size = min(_GAMES_PER_CALL, -(-games // len(rule_sets)))
    batches = range(-(-games // size))

    def play(batch: int) -> tuple[np.ndarray, str]:
        rules = rule_sets[order[batch % len(rule_sets)]]
        rng = np.random.default_rng([seed, batch])
        return _soak_batch(rules, min(size, games - batch * size), rng)

    played = rolls = longest = 0
    faults: list[str] = []
    with ThreadPoolExecutor(workers) as pool:
        for first in range(0, len(batches), 16 * workers):
            for lengths, fault in pool.map(play, batches[first : first + 16 * workers]):
                played, rolls = played + len(lengths), rolls + int(lengths.sum())
                longest = max(longest, int(lengths.max()))
                faults += [fault] if fault else []
            report(played / games)
            if faults:
                break
    return SoakResult(min(len(batches), len(rule_sets)), played, rolls, longest, faults)
