"""Agents at one game. The browser shares this with `play`, so a seed gives the same game."""

import os
from collections.abc import Mapping, Sequence

from ludo_agents.arena.entrants import AgentLike, Entrant
from ludo_agents.arena.match import listed, rules_for
from ludo_agents.loading.names import versioned_name
from ludo_agents.loading.registry import load
from ludo_env.agent import BatchAgent, start_game
from ludo_env.compiled.dice import NOISE, derive_key, key_from_seed
from ludo_env.core.board import COLOURS
from ludo_env.errors import LudoError
from ludo_env.files.reading import read_toml
from ludo_env.files.storage import as_path
from ludo_env.files.validation import canonical
from ludo_env.game import Game
from ludo_env.rules import PRESETS, Rules, RulesLike


def seat_seed(seed: int | None, seat: int) -> int | None:
    """A seed for one seat's agent that tells it nothing about the dice."""
    return None if seed is None else derive_key(derive_key(key_from_seed(seed), NOISE), seat) >> 32


def play_roll(game: Game, agent: BatchAgent) -> None:
    """Roll, and let the agent move if it can."""
    die = game.roll()
    can_move = bool(game.position.legal_moves(die))
    game.play(agent.choose(game.position, die) if can_move else None)


def _gives_players(rules: RulesLike) -> bool:
    """A preset never does, and a dict or a file does if it says so or has teams."""
    if isinstance(rules, str | os.PathLike):
        is_file = canonical(os.fspath(rules)) not in PRESETS and as_path(rules).is_file()
        rules = read_toml(rules, dict) if is_file else None
    if isinstance(rules, Mapping):
        return any(canonical(str(key)) in ("players", "teams") and rules[key] for key in rules)
    return isinstance(rules, Rules)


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
        rules: By default those that the agents were trained under, or else `classic`.
        players: By default one for each of several agents, unless the rules give a number.
        seed: Fixes the dice, and the random choices of the agents that are given by name.
        allow_pickle: As for `load`.
        trust_code: As for `load`.

    Returns:
        The finished game, which can be saved, replayed and analysed.

    Examples:
        >>> game = play(["hard", "random"], seed=1)
        >>> game.players[game.position.winner]
        'hard'
    """
    agents = listed("agents", agents)
    if len(agents) > len(COLOURS):
        raise LudoError(f"{len(agents)} agents do not fit in at most {len(COLOURS)} seats")

    def seated(seat: int, given: AgentLike) -> Entrant:
        if not isinstance(given, str | os.PathLike):
            return Entrant(given)
        agent = load(given, seat_seed(seed, seat), allow_pickle=allow_pickle, trust_code=trust_code)
        return Entrant(agent, versioned_name(given))

    entrants = [seated(seat, given) for seat, given in enumerate(agents)]
    if players is None and len(agents) > 1 and not _gives_players(rules):
        players = len(agents)
    rules = rules_for(rules, players, entrants)
    if len(agents) > rules.players:
        raise LudoError(f"{len(agents)} agents do not fit in {rules.players} seats")
    entrants += [seated(0, "hard")] * (rules.players - len(agents))
    game = Game(rules, seed, players=[entrant.name for entrant in entrants])
    start_game([entrant.agent for entrant in entrants], game.position)
    while game.position.winner is None:
        play_roll(game, entrants[game.position.player].agent)
    return game
