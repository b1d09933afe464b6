"""Episodes on top of games: the learner's action, its reward, endings and new deals, compiled.

`run` takes every game from one of the learner's decisions to the next. When it cannot play by
itself, because a rival is not compiled or each roll is being drawn, it stops before each stretch
of play, and Python calls `driver.play_on` and then `run` again.
"""

from typing import Any

import numpy as np

from ludo_env.compiled.dice import DICE, LINEUP, NOISE, SEAT, below, derive
from ludo_env.compiled.intrinsics import count_bits, lowest_bit
from ludo_env.compiled.jit import as_int, inline, kernel, of_fixed_types, subroutine
from ludo_env.compiled.loop import advance, deal, with_random_first
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.engine import place_of
from ludo_env.core.rewards import SHAPED, WIN, final_reward, potential
from ludo_env.core.state import (
    NO_PIECE,
    NOBODY,
    STATE,
    load,
    player_count,
    player_of,
    store,
    team_count,
)
from ludo_env.observations.sight import SIGHT, viewpoint

ILLEGAL = ("lose", "raise", "random")
LOSE, RAISE, RANDOM = range(len(ILLEGAL))

ANY_SEAT, EVERY_SEAT = -1, -2
ODDS_TOTAL = 2**14
MAX_DEALS = 1000

# Keys that derive from a game's, clear of the indices in `dice`.
_NEXT_GAME, _REST_OF_GAME = 64, 65

SETUP = np.dtype(
    [
        ("start", STATE),
        ("flags", np.int64),
        ("max_steps", np.int64),
        ("gamma", np.float64),
        ("reward", np.int8),
        ("illegal", np.int8),
        ("seat", np.int8),  # The learner's: a player, ANY_SEAT or EVERY_SEAT.
        ("plays_inside", np.bool_),
        ("resets_at_once", np.bool_),
    ],
    align=True,
)

ASKING, MOVED, TO_DEAL, DEALT, ENDED, NEVER_ASKED = range(6)
EPISODE = np.dtype(
    [
        ("next_key", np.int64),
        ("steps", np.int64),
        ("phase", np.int8),
        ("seat", np.int8),
        ("from_given_start", np.bool_),
        ("given_die", np.int8),  # The next deal's first roll, or 0.
        ("forfeited", np.bool_),  # Its game still waits, so that `play_on` leaves it alone.
        ("deals", np.int16),  # In a row that ended before the learner was asked.
        ("potentials", np.float64, (len(COLOURS),)),
        ("given_start", STATE),
        ("final", SIGHT),  # The end of the episode before, when `resets_at_once`.
    ],
    align=True,
)

OUTCOME = np.dtype(
    [
        ("player", np.int8),  # Whose sight and legal pieces these are.
        ("legal", np.int8),
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("illegal", np.bool_),
        ("place", np.int8),  # The learner's when the step ended a game, else 0.
        ("final_player", np.int8),
        ("final_legal", np.int8),
    ]
)


CHANGE = np.dtype(
    [
        ("before", STATE),
        ("after", STATE),
        ("captures_made", np.int64),  # By player: see `lanes.of_player`.
        ("captures_suffered", np.int64),
        ("win", np.float64, (len(COLOURS),)),
        ("seat", np.int8),
        ("played", np.bool_),  # False for a step that only deals.
    ],
    align=True,
)
"""What one step did to a game. It must start as zeros."""


@kernel
def reseed(games: np.ndarray, episodes: np.ndarray, keys: np.ndarray) -> None:
    """New dice for the rest of each game, and for the games after it."""
    for index in range(len(keys)):
        rest = derive(keys[index], _REST_OF_GAME)
        games[index].dice_key, games[index].noise_key = derive(rest, DICE), derive(rest, NOISE)
        episodes[index].next_key = keys[index]


@of_fixed_types
@kernel
def call_for_deals(episodes: np.ndarray, rows: np.ndarray) -> None:
    for row in rows:
        episode = episodes[row]
        episode.phase, episode.deals = TO_DEAL, 0
        episode.from_given_start, episode.given_die = False, 0


@kernel
def first_refused(
    games: np.ndarray, episodes: np.ndarray, actions: np.ndarray, only_legal: bool
) -> int:
    """The first game that cannot take its action, or -1. One that has ended ignores it."""
    for index in range(len(actions)):
        action = actions[index]
        if episodes[index].phase == ASKING and not (
            0 <= action < PIECES and (not only_legal or games[index].legal >> action & 1)
        ):
            return index
    return -1


@inline
def _legal(game: Any, episode: Any) -> int:
    return 0 if episode.forfeited else game.legal


@inline
def _random_legal(game: Any) -> int:
    legal: Any = np.int64(game.legal)
    for _ in range(below(derive(game.noise_key, game.rolls), count_bits(legal))):
        legal &= legal - 1
    return lowest_bit(legal)


@inline
def _seat_rivals(flags: int, game: Any, odds: np.ndarray, seat: int, game_key: int) -> None:
    """`odds[rival]` holds the running totals of the weights of agents 1 and up."""
    players = player_count(flags)
    game.lineup[seat] = 0
    for rival in range(players - 1):
        draw, agent = below(derive(derive(game_key, LINEUP), rival), ODDS_TOTAL), 0
        while odds[rival, agent] <= draw:
            agent += 1
        game.lineup[(seat + 1 + rival) % players] = 1 + agent


@subroutine
def _deal_next(setup: Any, game: Any, episode: Any, odds: np.ndarray) -> None:
    flags, key, seat = setup.flags, episode.next_key, as_int(setup.seat)
    episode.next_key = derive(key, _NEXT_GAME)
    if episode.from_given_start:
        start = load(episode.given_start)
        drawn_seat = player_of(flags, start.colour)
    else:
        start = with_random_first(flags, load(setup.start), key)
        drawn_seat = below(derive(key, SEAT), player_count(flags))
    deal(game, start, key)
    if episode.given_die:
        game.die = episode.given_die
    episode.seat = drawn_seat if seat == ANY_SEAT else seat
    if odds.shape[1]:
        _seat_rivals(flags, game, odds, drawn_seat if seat < 0 else seat, key)
    episode.steps, episode.forfeited = 0, False
    for player in range(len(episode.potentials)):
        episode.potentials[player] = 0


@inline
def _offender(flags: int, game: Any, episode: Any) -> int:
    return player_of(flags, as_int(game.state.colour)) if episode.forfeited else NOBODY


@inline
def _settle(setup: Any, game: Any, episode: Any, outcome: Any, rewards: np.ndarray) -> None:
    """Judge the step. `rewards` has the learner's alone, or with EVERY_SEAT each player's."""
    flags, state, seat = setup.flags, load(game.state), as_int(episode.seat)
    episode.forfeited = outcome.illegal and setup.illegal == LOSE
    offender = _offender(flags, game, episode)
    episode.steps += 1
    outcome.terminated = over = _legal(game, episode) == 0
    outcome.truncated = episode.steps >= setup.max_steps  # Even if over, as in `TimeLimit`.
    if not over and setup.reward != SHAPED:
        return
    for column in range(len(rewards)):
        player = column if seat == EVERY_SEAT else seat
        if over:
            rewards[column] = final_reward(flags, as_int(setup.reward), state, offender, player)
        if setup.reward == SHAPED:
            reached = 0.0 if over else potential(flags, state, player)
            rewards[column] += setup.gamma * reached - episode.potentials[player]
            episode.potentials[player] = reached
    if over and seat != EVERY_SEAT:
        outcome.place = team_count(flags) if seat == offender else place_of(flags, state, seat)


@inline
def _show(flags: int, game: Any, episode: Any, sight: Any) -> int:
    """Fill in the learner's sight, and return its seat."""
    state = load(game.state)
    player = player_of(flags, state.colour) if episode.seat == EVERY_SEAT else episode.seat
    store(sight.state, state)
    sight.die = game.die if _legal(game, episode) else 0
    sight.colour = viewpoint(flags, state, player)
    return player


@inline
def _begin_step(setup: Any, game: Any, episode: Any, outcome: Any, action: int) -> int:
    """Take the learner's action. Return the piece to move, or NO_PIECE if none is to."""
    outcome.terminated = outcome.truncated = outcome.illegal = False
    outcome.place = 0
    if episode.phase == ENDED:
        episode.phase = TO_DEAL
        return NO_PIECE
    episode.phase = MOVED
    if game.legal >> action & 1:
        return action
    outcome.illegal = True
    return _random_legal(game) if setup.illegal == RANDOM else NO_PIECE


@inline
def _after_deal(game: Any, episode: Any) -> None:
    if game.legal:
        episode.phase, episode.deals = ASKING, 0
        episode.from_given_start, episode.given_die = False, 0
    else:
        episode.deals += 1
        episode.phase = TO_DEAL if episode.deals < MAX_DEALS else NEVER_ASKED


@inline
def _note_before(game: Any, change: Any) -> None:
    store(change.before, load(game.state))
    store(change.after, load(game.state))
    change.captures_made, change.captures_suffered = game.captures_made, game.captures_suffered


@inline
def _note_after(flags: int, game: Any, episode: Any, change: Any) -> None:
    state, offender = load(game.state), _offender(flags, game, episode)
    store(change.after, state)
    change.captures_made = game.captures_made - change.captures_made
    change.captures_suffered = game.captures_suffered - change.captures_suffered
    change.seat, change.played = episode.seat, True
    for player in range(0 if _legal(game, episode) else player_count(flags)):
        change.win[player] = final_reward(flags, as_int(WIN), state, offender, player)


@of_fixed_types
@kernel
def run(
    setups: np.ndarray,
    policies: np.ndarray,
    odds: np.ndarray,
    new_step: bool,
    games: np.ndarray,
    episodes: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    rewards: np.ndarray,
    sights: np.ndarray,
    changes: np.ndarray,
) -> bool:
    """Begin a step with `actions`, or carry on. Return whether games wait for `play_on`.

    `changes` may be empty, if nobody wants them.
    """
    setup, must_play = setups[0], new_step
    for index in range(len(games) if new_step else 0):
        game = games[index]
        game.answer = _begin_step(setup, game, episodes[index], outcomes[index], actions[index])
        for column in range(rewards.shape[1]):
            rewards[index, column] = 0
        if len(changes):
            _note_before(game, changes[index])
        if episodes[index].phase == TO_DEAL:  # Now, so that it shares the others' batches.
            _deal_next(setup, game, episodes[index], odds)
            episodes[index].phase = DEALT
    while True:
        if must_play and not setup.plays_inside:
            return True
        if must_play:
            advance(setup.flags, games, policies, np.bool_(False))  # type: ignore[arg-type]
        must_play = False
        for index in range(len(games)):
            game, episode, outcome = games[index], episodes[index], outcomes[index]
            if episode.phase == DEALT:
                _after_deal(game, episode)
            elif episode.phase == MOVED:
                _settle(setup, game, episode, outcome, rewards[index])
                if len(changes):
                    _note_after(setup.flags, game, episode, changes[index])
                episode.phase = ENDED if outcome.terminated or outcome.truncated else ASKING
                if episode.phase == ENDED and setup.resets_at_once:
                    outcome.final_player = _show(setup.flags, game, episode, episode.final)
                    outcome.final_legal, episode.phase = _legal(game, episode), TO_DEAL
            elif episode.phase != TO_DEAL:
                continue
            if episode.phase == TO_DEAL:
                _deal_next(setup, game, episode, odds)
                episode.phase, must_play = DEALT, True
            else:
                outcome.player = _show(setup.flags, game, episode, sights[index])
                outcome.legal = _legal(game, episode)
        if not must_play:
            return False
