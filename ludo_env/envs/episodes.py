"""Episodes on top of games, compiled: the caller's action, its reward, endings and resets.

`run` takes every game from one of the caller's decisions to the next. Each game's episode is in
one of six phases, and `run` is done when all of them are in one of the last three:

    TO_START     A new game is due, after a reset or an ending. Setting it up leads to STARTED.
    STARTED      The new game plays on to the caller's first decision, which leads to ASKING.
                 If it ends before that, it goes back to TO_START.
    MOVED        The caller has acted, and the game plays on. The step then gets its reward, and
                 leads to ASKING or ENDED, or with `same_step_reset` to TO_START in place of ENDED.
    ASKING       The game waits for an action, which leads to MOVED.
    ENDED        The episode is over. The next step ignores its action, and leads to TO_START.
    NEVER_ASKED  MAX_RESTARTS games in a row ended before any decision, which is an error.

The games in STARTED and MOVED play on together. `run` cannot do that by itself if an opponent is
not compiled or the rolls are being recorded. It then returns early, and Python plays the games on
and calls `run` again.
"""

import numpy as np

from ludo_env.compiled import dice
from ludo_env.compiled.dice import derive
from ludo_env.compiled.jit import kernel, light, of_fixed_types
from ludo_env.compiled.loop import advance, deal, for_player, of_player, with_random_first
from ludo_env.compiled.records import STATE, load
from ludo_env.core.arithmetic import as_int, below, count_bits, inline, lowest_bit, subroutine
from ludo_env.core.board import COLOURS, PIECES
from ludo_env.core.flags import player_count, player_of, team_count
from ludo_env.core.rewards import SHAPED, WIN, final_reward, place_of, potential
from ludo_env.core.state import NO_PIECE, NOBODY
from ludo_env.observations.viewpoint import VIEWPOINT, observing_colour

ILLEGAL = ("lose", "raise", "random")
LOSE, RAISE, RANDOM = range(len(ILLEGAL))

ANY_SEAT = -1
TOTAL_WEIGHT = 2**14  # The weights of a mix of opponents are scaled to whole numbers of this sum.
MAX_RESTARTS = 1000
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
        ("seat", np.int8),  # The caller's (first) seat, or ANY_SEAT to draw it for each game.
        ("multi_agent", np.bool_),  # Whether a step reports on every player, or on `seat` alone.
        ("plays_inside", np.bool_),  # Whether `run` can play the games on by itself.
        ("same_step_reset", np.bool_),
    ],
    align=True,
)
"""The options, which are the same for all the games."""

START = np.dtype(
    [
        ("state", STATE),
        ("has_state", np.bool_),
        ("die", np.int8),  # The first roll, or 0 for any.
        ("plays_on", np.bool_),  # True for a game that a reset leaves alone.
    ],
    align=True,
)
"""How a reset wants a game to start. Zeros ask for an ordinary start."""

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
"""What a step led to. If it also reset the game, the fields from `legal` on are the new game's."""

TO_START, STARTED, MOVED, ASKING, ENDED, NEVER_ASKED = range(6)
EPISODE = np.dtype(
    [
        ("next_key", np.int64),  # The random key of the next game.
        ("steps", np.int64),
        ("phase", np.int8),
        ("seat", np.int8),  # The caller's (first) seat in this game.
        ("forfeited", np.bool_),  # Its game still waits for an answer, so that nothing plays on.
        ("restarts", np.int16),  # Games in a row that ended before the caller was asked.
        ("copies", np.int64),  # Deep copies made since `next_key` was seeded.
        ("potentials", np.float64, (len(COLOURS),)),  # Each player's, for the shaped reward.
        ("start", START),  # For the next game.
        ("final_viewpoint", VIEWPOINT),  # How the last episode ended, with `same_step_reset`.
        ("final_outcome", OUTCOME),
    ],
    align=True,
)

CHANGE = np.dtype(
    [
        ("before", STATE),
        ("after", STATE),
        *((name, np.int64) for name in COUNTS),  # Each holds every player's: see `of_player`.
        ("win", np.float64, (len(COLOURS),)),
        ("seat", np.int8),
        ("played", np.bool_),  # False for a step that only resets.
    ],
    align=True,
)
"""What one step did to a game, for a `Transition`."""


@of_fixed_types
@kernel
@light
def run(
    setups: np.ndarray,
    deciders: np.ndarray,
    thresholds: np.ndarray,
    games: np.ndarray,
    episodes: np.ndarray,
    actions: np.ndarray,
    outcomes: np.ndarray,
    rewards: np.ndarray,
    viewpoints: np.ndarray,
    changes: np.ndarray,
    new_step: bool,
) -> bool:
    """Begin a step with `actions`, or carry on. Returns whether Python must play the games on.

    `changes` is empty if nobody wants them.
    """
    setup = setups[0]
    for row in range(len(games) if new_step else 0):
        game, episode = games[row], episodes[row]
        _clear_step(outcomes[row], rewards[row])
        game.answer = _take_action(setup, game, episode, outcomes[row], actions[row])
        if len(changes):
            _note_before(game, changes[row])
        if episode.phase == TO_START:  # At once, so that it plays on with the rest.
            _start_game(setup, game, episode, thresholds)
    must_play = new_step
    while True:
        if must_play and not setup.plays_inside:
            return True
        if must_play:
            advance(setup["flags"], games, deciders, False)
        must_play = False
        for row in range(len(games)):
            game, episode, outcome = games[row], episodes[row], outcomes[row]
            if episode.phase == STARTED:
                _ask_or_restart(game, episode)
            elif episode.phase == MOVED:
                _finish_step(setup, game, episode, outcome, rewards[row])
                if len(changes):
                    _note_after(setup["flags"], game, episode, changes[row])
                if episode.phase == ENDED and setup.same_step_reset:
                    _report(setup, game, episode, outcome, episode.final_viewpoint)
                    episode.final_outcome = outcome
                    episode.phase = TO_START
                    outcome.illegal_action = False
                    outcome.place = 0
            elif episode.phase != TO_START:
                continue
            if episode.phase == TO_START:
                _start_game(setup, game, episode, thresholds)
                must_play = True
            else:
                _report(setup, game, episode, outcome, viewpoints[row])
        if not must_play:
            return False


@inline
def _clear_step(outcome: np.record, rewards: np.ndarray) -> None:
    outcome.terminated = outcome.truncated = outcome.forfeited = outcome.illegal_action = False
    outcome.place = outcome.captures_made = outcome.captures_suffered = outcome.repelled = 0
    for column in range(len(rewards)):
        rewards[column] = 0


@inline
def _take_action(
    setup: np.record, game: np.record, episode: np.record, outcome: np.record, action: int
) -> int:
    """Returns the piece to move, or NO_PIECE if none is to."""
    if episode.phase == ENDED:
        episode.phase = TO_START
        return NO_PIECE
    episode.phase = MOVED
    if game.legal >> action & 1:
        return action
    outcome.illegal_action = True
    if setup.illegal != RANDOM:
        return NO_PIECE
    legal = as_int(game.legal)
    for _ in range(below(derive(game.noise_key, game.rolls), count_bits(legal))):
        legal &= legal - 1  # Drops the lowest piece.
    return lowest_bit(legal)


@subroutine
def _start_game(
    setup: np.record, game: np.record, episode: np.record, thresholds: np.ndarray
) -> None:
    flags, key = setup["flags"], episode.next_key
    players = player_count(flags)
    episode.next_key = derive(key, dice.NEXT_GAME)
    if episode.start.has_state:
        start = load(episode.start.state)
        seat = player_of(flags, start.colour)
    else:
        start = with_random_first(flags, load(setup.start), key)
        seat = below(derive(key, dice.SEAT), players)
    if setup.seat != ANY_SEAT:
        seat = setup.seat
    deal(game, start, key)
    if episode.start.die:
        game.die = episode.start.die

    game.lineup[seat] = 0
    for other in range(players - 1 if thresholds.shape[1] else 0):
        draw, agent = below(derive(derive(key, dice.LINEUP), other), TOTAL_WEIGHT), 0
        while thresholds[other, agent] <= draw:
            agent += 1
        game.lineup[(seat + 1 + other) % players] = 1 + agent

    episode.phase, episode.seat, episode.steps, episode.forfeited = STARTED, seat, 0, False
    # Zero from any start, so that an episode's shaping adds up to nothing.
    for player in range(len(episode.potentials)):
        episode.potentials[player] = 0


@inline
def _ask_or_restart(game: np.record, episode: np.record) -> None:
    if game.legal:
        episode.phase, episode.restarts = ASKING, 0
        episode.start.has_state, episode.start.die = False, 0
    else:
        episode.restarts += 1
        episode.phase = TO_START if episode.restarts < MAX_RESTARTS else NEVER_ASKED


@inline
def _legal(game: np.record, episode: np.record) -> int:
    return 0 if episode.forfeited else game.legal


@inline
def _offender(flags: int, game: np.record, episode: np.record) -> int:
    """The player who forfeited the game, or NOBODY."""
    return player_of(flags, game.state.colour) if episode.forfeited else NOBODY


@inline
def _finish_step(
    setup: np.record, game: np.record, episode: np.record, outcome: np.record, rewards: np.ndarray
) -> None:
    """Work out whether the episode ends, and the caller's reward or every player's."""
    flags, state, seat = setup["flags"], load(game.state), episode.seat
    episode.forfeited = outcome.forfeited = outcome.illegal_action and setup.illegal == LOSE
    offender = _offender(flags, game, episode)
    episode.steps += 1
    outcome.terminated = over = _legal(game, episode) == 0
    outcome.truncated = episode.steps >= setup.max_steps  # Even if over, as in `TimeLimit`.
    episode.phase = ENDED if over or outcome.truncated else ASKING
    if not over and setup.reward != SHAPED:
        return
    for column in range(len(rewards)):
        player = column if setup.multi_agent else seat
        if over:
            rewards[column] = final_reward(flags, setup.reward, state, offender, player)
        if setup.reward == SHAPED:
            reached = 0.0 if over else potential(flags, state, player)
            rewards[column] += setup.gamma * reached - episode.potentials[player]
            episode.potentials[player] = reached
    if over and not setup.multi_agent:
        outcome.place = team_count(flags) if seat == offender else place_of(flags, state, seat)


@inline
def _report(
    setup: np.record, game: np.record, episode: np.record, outcome: np.record, viewpoint: np.record
) -> None:
    """Tell the caller how the game stands. The game keeps only the counts not yet reported."""
    flags, state = setup["flags"], load(game.state)
    seat = player_of(flags, state.colour) if setup.multi_agent else episode.seat
    outcome.seat, outcome.legal = seat, _legal(game, episode)
    viewpoint.state, viewpoint.colour = game.state, observing_colour(flags, state, seat)
    viewpoint.die = game.die if outcome.legal else 0
    outcome.captures_made, game.captures_made = _split_off(game.captures_made, seat)
    outcome.captures_suffered, game.captures_suffered = _split_off(game.captures_suffered, seat)
    outcome.repelled, game.repelled = _split_off(game.repelled, seat)


@inline
def _split_off(counts: int, player: int) -> tuple[int, int]:
    """A player's count, and everyone's counts without it."""
    own = of_player(counts, player)
    return own, counts - for_player(own, player)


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
            change.win[player] = final_reward(flags, WIN, state, offender, player)


@of_fixed_types
@kernel
@light
def request_resets(
    starts: np.ndarray, episodes: np.ndarray, outcomes: np.ndarray, rewards: np.ndarray
) -> None:
    for row in range(len(starts)):
        _clear_step(outcomes[row], rewards[row])
        if not starts[row].plays_on:
            episode = episodes[row]
            episode.phase, episode.restarts, episode.start = TO_START, 0, starts[row]


@of_fixed_types
@kernel
@light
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


@of_fixed_types
@kernel
@light
def reseed(games: np.ndarray, episodes: np.ndarray, keys: np.ndarray) -> None:
    """New dice for the rest of each game that has a key, and for the games after it."""
    for row in range(len(keys)):
        if keys[row] != NO_KEY:
            game, rest = games[row], derive(keys[row], dice.REST_OF_GAME)
            game.dice_key, game.noise_key = derive(rest, dice.DICE), derive(rest, dice.NOISE)
            episodes[row].next_key, episodes[row].copies = keys[row], 0


@of_fixed_types
@kernel
@light
def draw_keys_for_copy(episodes: np.ndarray, keys: np.ndarray) -> None:
    """The keys differ at each call, and tell nothing of these games' dice."""
    for row in range(len(keys)):
        keys[row] = dice.key_of_copy(episodes[row].next_key, episodes[row].copies)
        episodes[row].copies += 1
