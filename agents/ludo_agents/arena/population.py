"""`win_rates`: a whole population on the same deals, as a genetic algorithm needs."""

import dataclasses
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ludo_agents.arena.deals import deal_games, outcomes_of
from ludo_agents.arena.entrants import AgentLike
from ludo_agents.arena.match import MAX_GAMES, Match, side_by_side
from ludo_agents.arena.referee import Conduct, Referee
from ludo_agents.arena.setup import Opponents, listed, set_up
from ludo_env.compiled.loop import advance_all
from ludo_env.compiled.threads import MAX_WORKERS
from ludo_env.files.validation import whole_number
from ludo_env.playing.driver import Driver
from ludo_env.rules import RulesLike, pack

_AT_ONCE = 50  # Agents whose games are in memory together.


def win_rates(
    agents: Sequence[AgentLike],
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    games: int = 1000,
    seed: int | None = None,
    *,
    partner: AgentLike | None = None,
    players: int | None = None,
    on_fault: str = "stop",
    move_time: float | None = None,
    workers: int | None = None,
    ray: str | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
) -> np.ndarray:
    """The win rate that `evaluate` gives each agent, over the same games.

    The options are `evaluate`'s, but `workers` never makes copies of objects.

    The best of many rates is too high, as part of it is luck. Measure the winner on a new seed.

    Example:
        >>> rates = win_rates(["random", "hard"], "easy", {"players": 2}, games=200, seed=0)
        >>> int(rates.argmax())
        1
    """
    games = whole_number("games", games, 1, MAX_GAMES)
    workers = None if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
    matches = set_up(
        listed("agents", agents),
        opponent,
        rules,
        seed,
        partner=partner,
        players=players,
        on_fault=on_fault,
        move_time=move_time,
        ray=ray,
        allow_pickle=allow_pickle,
        trust_code=trust_code,
    )
    wins = np.zeros(len(matches))
    if workers != 1 and all(map(_is_asked_here, matches)):
        for first in range(0, len(matches), _AT_ONCE):
            some = matches[first : first + _AT_ONCE]
            for chunk in some[0].chunks(games):
                wins[first : first + _AT_ONCE] += _wins_in_turns(some, chunk)
    elif matches:
        for parts in side_by_side(
            [dataclasses.replace(m, workers=workers) for m in matches], games
        ):
            wins += [played.outcomes["won"].sum() for played in parts]
    return wins / games


def _is_asked_here(match: Match) -> bool:
    return match.entrants[0].place == "caller" and not any(e.is_hosted for e in match.entrants)


def _wins_in_turns(matches: Sequence[Match], chunk: range) -> list[int]:
    """While this thread asks half of the agents, another rolls on in the other half's games."""
    rules, limits = matches[0].rules, matches[0].limits
    dealt, seats = deal_games(rules, matches[0].key, chunk, matches[0].orders)
    games = dealt[None].repeat(len(matches), axis=0)
    tables = []
    for match, own in zip(matches, games, strict=True):
        agents = [entrant.agent for entrant in match.entrants]
        referee = Referee(rules, agents, own, limits, [Conduct() for _ in agents])
        tables.append((Driver(rules, agents), own, referee))
    deciders, middle = tables[0][0].deciders, len(matches) // 2

    def roll_on(half: slice) -> slice:
        advance_all(pack(rules), games[half].ravel(), deciders, False)
        return half

    with ThreadPoolExecutor(1) as roller:
        queue = [roller.submit(roll_on, half) for half in (slice(middle), slice(middle, None))]
        while queue:
            half = queue.pop(0).result()
            if sum(driver.ask(own, referee) for driver, own, referee in tables[half]):
                queue.append(roller.submit(roll_on, half))
    settled = (referee.settled(outcomes_of(rules, own, seats)) for _, own, referee in tables)
    return [outcomes["won"].sum() for outcomes in settled]
