"""Episodes on top of games: the learner's action, its reward, endings and new deals, compiled.

`run` takes every game from one of the learner's decisions to the next. Each game's episode is in
one of six phases, and `run` returns only when all of them are in one of the last three:

    TO_DEAL      A new game is due, after a reset or an ending. Dealing it leads to DEALT.
    DEALT        The new game plays on to the learner's first decision, which leads to ASKING.
                 If it ends before that, it goes back to TO_DEAL.
    MOVED        The learner has acted, and the game plays on. The step is then paid, and leads to
                 ASKING or ENDED, or with `deals_at_once` to TO_DEAL in place of ENDED.
    ASKING       The game waits for an action, which leads to MOVED.
    ENDED        The episode is over. The next step ignores its action, and leads to TO_DEAL.
    NEVER_ASKED  MAX_DEALS games in a row ended before any decision, which is an error.

The games in DEALT and MOVED play on together. `run` cannot do that by itself if a rival is not
compiled or the rolls are being logged. It then returns early, and Python calls `Driver.play_on`
and then `run` again.
"""

from typing import Any

import numpy as np

from ludo_env.compiled import dice
from ludo_env.compiled.dice import derive
from ludo_env.compiled.jit import as_int, kernel, of_fixed_types
from ludo_env.compiled.lanes import for_player, of_player
from ludo_env.compiled.loop import advance, deal, with_random_first
from ludo_env.compiled.records import STATE, load
from ludo_env.core.arithmetic import below, count_bits, inline, lowest_bit, subroutine
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.flags import player_count, player_of, team_count
from ludo_env.core.places import place_of
from ludo_env.core.rewards import SHAPED, WIN, final_reward, potential
from ludo_env.core.state import NO_PIECE, NOBODY
from ludo_env.observations.viewpoint import VIEWPOINT, observing_colour

ILLEGAL = ("lose", "raise", "random")
LOSE, RAISE, RANDOM = range(len(ILLEGAL))

ANY_SEAT, EVERY_SEAT = -1, -2
ODDS_TOTAL = 2**14
MAX_DEALS = 1000
NO_LIMIT = 2**62
NO_KEY = -1

SETUP = np.dtype(
    [
        ("start", STATE),
        ("flags", np.int64),
        ("max_steps", np.int64),
        ("gamma", np.float64),
        ("reward", np.int8),
        ("illegal", np.int8),
        ("seat", np.int8),  # The learner's: a player, ANY_SEAT or EVERY_SEAT.
        ("plays_inside", np.bool_),  # Whether `run` can play the games on by itself.
        ("deals_at_once", np.bool_),
    ],
    align=True,
)

START = np.dtype(
    [
        ("state", STATE),
        ("has_state", np.bool_),
        ("die", np.int8),  # The first roll, or 0 for any.
        ("plays_on", np.bool_),  # True for a game that a reset leaves alone.
    ],
    align=True,
)
"""How a reset wants a game dealt. Zeros ask for an ordinary deal."""

COUNTS = ("captures_made", "captures_suffered", "repelled")
OUTCOME = np.dtype(
    [
        ("terminated", np.bool_),
        ("truncated", np.bool_),
        ("forfeited", np.bool_),
        ("legal", np.int8),  # One bit for each piece.
        ("seat", np.int8),  # Who is asked next. From here on, the fields are an info's keys.
        ("illegal_action", np.bool_),
        ("place", np.int16),
        *((name, np.int16) for name in COUNTS),  # Since that seat was last asked.
    ]
)
"""What a step led to. If it dealt a new game, all but the first three fields tell of that game."""

TO_DEAL, DEALT, MOVED, ASKING, ENDED, NEVER_ASKED = range(6)
EPISODE = np.dtype(
    [
        ("next_key", np.int64),
        ("steps", np.int64),
        ("phase", np.int8),
        ("seat", np.int8),
        ("forfeited", np.bool_),  # Its game still waits for an answer, so that nothing plays on.
        ("deals", np.int16),  # In a row that ended before the learner was asked.
        ("copies", np.int64),  # Deep copies made since `next_key` was seeded.
        ("potentials", np.float64, (len(COLOURS),)),  # Each player's, for the shaped reward.
        ("start", START),  # For the next deal.
        ("final_viewpoint", VIEWPOINT),  # How the episode before ended, with `deals_at_once`.
        ("final_outcome", OUTCOME),
    ],
    align=True,
)

CHANGE = np.dtype(
    [
        ("before", STATE),
        ("after", STATE),
        *((name, np.int64) for name in COUNTS),  # By player: see `lanes.of_player`.
        ("win", np.float64, (len(COLOURS),)),
        ("seat", np.int8),
        ("played", np.bool_),  # False for a step that only deals.
    ],
    align=True,
)
"""What one step did to a game."""


@of_fixed_types
@kernel
def reseed(games: np.ndarray, episodes: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        if keys[row] != NO_KEY:
            game, rest = games[row], derive(keys[row], dice.REST_OF_GAME)
            game.dice_key, game.noise_key = derive(rest, dice.DICE), derive(rest, dice.NOISE)
            episodes[row].next_key, episodes[row].copies = keys[row], 0


@of_fixed_types
@kernel
def draw_keys_for_copy(episodes: np.ndarray, keys: np.ndarray) -> None:
    for row in range(len(keys)):
        keys[row] = dice.key_of_copy(episodes[row].next_key, episodes[row].copies)
        episodes[row].copies += 1


@of_fixed_types
@kernel
def call_for_deals(
    starts: np.ndarray, episodes: np.ndarray, outcomes: np.ndarray, rewards: np.ndarray
) -> None:
    for row in range(len(starts)):
        _forget_step(outcomes[row], rewards[row])
        if not starts[row].plays_on:
            episode = episodes[row]
            episode.phase, episode.deals, episode.start = TO_DEAL, 0, starts[row]


@of_fixed_types
@kernel
def first_refused(
    episodes: np.ndarray, outcomes: np.ndarray, actions: np.ndarray, only_legal: bool
) -> int:
    """The first game that cannot take its action, or -1. One that has ended ignores it."""
    for row in range(len(actions)):
        action = actions[row]
        fits = 0 <= action < PIECES and (not only_legal or outcomes[row].legal >> action & 1)
        if not fits and episodes[row].phase == ASKING:
            return row
    return -1


@inline
def _forget_step(outcome: np.record, rewards: np.ndarray) -> None:
    outcome.terminated = outcome.truncated = outcome.forfeited = outcome.illegal_action = False
    outcome.place = outcome.captures_made = outcome.captures_suffered = outcome.repelled = 0
    for column in range(len(rewards)):
        rewards[column] = 0


@inline
def _legal(game: np.record, episode: np.record) -> int:
    return 0 if episode.forfeited else game.legal


@inline
def _random_legal(game: np.record) -> int:
    legal: Any = np.int64(game.legal)
    for _ in range(below(derive(game.noise_key, game.rolls), count_bits(legal))):
        legal &= legal - 1
    return lowest_bit(legal)


@inline
def _seat_rivals(flags: int, game: np.record, odds: np.ndarray, seat: int, game_key: int) -> None:
    """`odds[rival]` holds the running totals of the weights of agents 1 and up."""
    players = player_count(flags)
    game.lineup[seat] = 0
    for rival in range(players - 1):
        draw, agent = below(derive(derive(game_key, dice.LINEUP), rival), ODDS_TOTAL), 0
        while odds[rival, agent] <= draw:
            agent += 1
        game.lineup[(seat + 1 + rival) % players] = 1 + agent


@subroutine
def _deal_next(setup: np.record, game: np.record, episode: np.record, odds: np.ndarray) -> None:
    flags, key, seat = setup["flags"], episode.next_key, as_int(setup.seat)
    episode.next_key = derive(key, dice.NEXT_GAME)
    if episode.start.has_state:
        start = load(episode.start.state)
        drawn_seat = player_of(flags, start.colour)
    else:
        start = with_random_first(flags, load(setup.start), key)
        drawn_seat = below(derive(key, dice.SEAT), player_count(flags))
    deal(game, start, key)
    if episode.start.die:
        game.die = episode.start.die
    episode.seat = drawn_seat if seat == ANY_SEAT else seat
    if odds.shape[1]:
        _seat_rivals(flags, game, odds, drawn_seat if seat < 0 else seat, key)
    episode.steps, episode.forfeited = 0, False
    # Zero from any start, so that an episode's shaping adds up to nothing.
    for player in range(len(episode.potentials)):
        episode.potentials[player] = 0


@inline
def _offender(flags: int, game: np.record, episode: np.record) -> int:
    return player_of(flags, as_int(game.state.colour)) if episode.forfeited else NOBODY


@inline
def _settle(
    setup: np.record, game: np.record, episode: np.record, outcome: np.record, rewards: np.ndarray
) -> None:
    """Judge the step. `rewards` has the learner's alone, or with EVERY_SEAT each player's."""
    flags, state, seat = setup["flags"], load(game.state), as_int(episode.seat)
    episode.forfeited = outcome.forfeited = outcome.illegal_action and setup.illegal == LOSE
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
def _show(
    flags: int, game: np.record, episode: np.record, outcome: np.record, viewpoint: np.record
) -> None:
    """Tell the learner how the game stands. The game keeps only the counts not yet told."""
    state = load(game.state)
    seat = player_of(flags, state.colour) if episode.seat == EVERY_SEAT else episode.seat
    outcome.seat, outcome.legal = seat, _legal(game, episode)
    viewpoint.state, viewpoint.colour = game.state, observing_colour(flags, state, seat)
    viewpoint.die = game.die if outcome.legal else 0
    outcome.captures_made, game.captures_made = _take(game.captures_made, seat)
    outcome.captures_suffered, game.captures_suffered = _take(game.captures_suffered, seat)
    outcome.repelled, game.repelled = _take(game.repelled, seat)


@inline
def _take(counts: int, player: int) -> tuple[int, int]:
    """A player's count, and everyone's counts without it."""
    own = of_player(counts, player)
    return own, counts - for_player(own, player)


@inline
def _begin_step(
    setup: np.record, game: np.record, episode: np.record, outcome: np.record, action: int
) -> int:
    """Take the learner's action. Return the piece to move, or NO_PIECE if none is to."""
    if episode.phase == ENDED:
        episode.phase = TO_DEAL
        return NO_PIECE
    episode.phase = MOVED
    if game.legal >> action & 1:
        return action
    outcome.illegal_action = True
    return _random_legal(game) if setup.illegal == RANDOM else NO_PIECE


@inline
def _after_deal(game: np.record, episode: np.record) -> None:
    if game.legal:
        episode.phase, episode.deals = ASKING, 0
        episode.start.has_state, episode.start.die = False, 0
    else:
        episode.deals += 1
        episode.phase = TO_DEAL if episode.deals < MAX_DEALS else NEVER_ASKED


@inline
def _note_before(game: np.record, change: np.record) -> None:
    change.before, change.after, change.played = game.state, game.state, False
    change.captures_made, change.captures_suffered = game.captures_made, game.captures_suffered
    change.repelled = game.repelled


@inline
def _note_after(flags: int, game: np.record, episode: np.record, change: np.record) -> None:
    state, offender = load(game.state), _offender(flags, game, episode)
    change.captures_made = game.captures_made - change.captures_made
    change.captures_suffered = game.captures_suffered - change.captures_suffered
    change.repelled = game.repelled - change.repelled
    change.after, change.seat, change.played = game.state, episode.seat, True
    for player in range(player_count(flags)):
        change.win[player] = 0.0
        if not _legal(game, episode):
            change.win[player] = final_reward(flags, as_int(WIN), state, offender, player)


@of_fixed_types
@kernel
def run(
    setups: np.ndarray,
    deciders: np.ndarray,
    odds: np.ndarray,
    games: np.ndarray,
    episodes: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    rewards: np.ndarray,
    viewpoints: np.ndarray,
    changes: np.ndarray,
    new_step: bool,
) -> bool:
    """Begin a step with `actions`, or carry on. Return whether games wait for the driver.

    `changes` may be empty, if nobody wants them.
    """
    setup, must_play = setups[0], new_step
    for index in range(len(games) if new_step else 0):
        game = games[index]
        _forget_step(outcomes[index], rewards[index])
        game.answer = _begin_step(setup, game, episodes[index], outcomes[index], actions[index])
        if len(changes):
            _note_before(game, changes[index])
        if episodes[index].phase == TO_DEAL:  # At once, so that it plays on with the rest.
            _deal_next(setup, game, episodes[index], odds)
            episodes[index].phase = DEALT
    while True:
        if must_play and not setup.plays_inside:
            return True
        if must_play:
            advance(setup["flags"], games, deciders, np.bool_(False))  # type: ignore[arg-type]
        must_play = False
        for index in range(len(games)):
            game, episode, outcome = games[index], episodes[index], outcomes[index]
            if episode.phase == DEALT:
                _after_deal(game, episode)
            elif episode.phase == MOVED:
                _settle(setup, game, episode, outcome, rewards[index])
                if len(changes):
                    _note_after(setup["flags"], game, episode, changes[index])
                episode.phase = ENDED if outcome.terminated or outcome.truncated else ASKING
                if episode.phase == ENDED and setup.deals_at_once:
                    _show(setup["flags"], game, episode, outcome, episode.final_viewpoint)
                    episode.final_outcome, episode.phase = outcome, TO_DEAL
                    outcome.illegal_action, outcome.place = False, 0
            elif episode.phase != TO_DEAL:
                continue
            if episode.phase == TO_DEAL:
                _deal_next(setup, game, episode, odds)
                episode.phase, must_play = DEALT, True
            else:
                _show(setup["flags"], game, episode, outcome, viewpoints[index])
        if not must_play:
            return False
