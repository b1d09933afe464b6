"""Agents at one game. The browser shares this with `play`, so a seed gives the same game."""

import os
from collections.abc import Sequence

from ludo_agents.arena.entrants import AgentLike, Entrant
from ludo_agents.arena.setup import rules_for
from ludo_agents.loading.names import versioned_name
from ludo_agents.loading.registry import load
from ludo_env.agent import Agent, ask
from ludo_env.compiled.dice import NOISE, derive_key, key_from_seed
from ludo_env.core.board import COLOURS
from ludo_env.errors import LudoError, brief
from ludo_env.game import Game
from ludo_env.rules import RulesLike


def seat_seed(seed: int | None, seat: int) -> int | None:
    """A seed for one seat's agent that tells it nothing about the dice."""
    return None if seed is None else derive_key(derive_key(key_from_seed(seed), NOISE), seat) >> 32


def play_roll(game: Game, agent: Agent) -> None:
    """Roll, and let the agent move if it can."""
    die = game.roll()
    game.play(ask(agent, game.position, die) if game.position.legal_moves(die) else None)


def play(
    agents: Sequence[AgentLike] = (),
    *,
    rules: RulesLike = None,
    players: int | None = None,
    seed: int | None = None,
    allow_pickle: bool = False,
    trust_code: bool = False,
) -> Game:
    """Play one game, as `ludo watch` does. A notebook shows it as an animation.

    Args:
        agents: One for each seat, from red clockwise. Hard fills any that are left.
        rules: By default those of the first agent that was trained for some, or else `classic`.
        players: By default that of a dict or a `Rules`, or else one for each of several agents.
        seed: Fixes the dice, and the random choices of the agents that are given by name.
        allow_pickle: As for `load`.
        trust_code: As for `load`.

    Example:
        >>> game = play(["hard", "random"], seed=1)
        >>> game.players[game.position.winner]
        'hard'
    """
    if isinstance(agents, str) or not isinstance(agents, Sequence):
        raise LudoError(f"agents must be a list, with one for each seat, not {brief(agents)}")
    if len(agents) > len(COLOURS):
        raise LudoError(f"{len(agents)} agents do not fit in at most {len(COLOURS)} seats")

    def seated(seat: int, given: AgentLike) -> Entrant:
        if not isinstance(given, str | os.PathLike):
            return Entrant(given)
        agent = load(given, seat_seed(seed, seat), allow_pickle=allow_pickle, trust_code=trust_code)
        return Entrant(agent, versioned_name(given))

    entrants = [seated(seat, given) for seat, given in enumerate(agents)]
    if players is None and len(agents) > 1 and (rules is None or isinstance(rules, str)):
        players = len(agents)
    rules = rules_for(rules, players, entrants)
    if len(agents) > rules.players:
        raise LudoError(f"{len(agents)} agents do not fit in {rules.players} seats")
    entrants += [seated(0, "hard")] * (rules.players - len(agents))
    game = Game(rules, seed, players=[entrant.name for entrant in entrants])
    while game.position.winner is None:
        play_roll(game, entrants[game.position.player].agent)
    return game
