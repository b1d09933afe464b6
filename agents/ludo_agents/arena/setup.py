"""From the options that the measuring functions share to their matches."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping, Sequence

from ludo_agents.arena.deals import Orders, Purpose, fresh_seed, head_to_head
from ludo_agents.arena.entrants import AgentLike, Entrant, entrant_of
from ludo_agents.arena.match import Match
from ludo_agents.arena.referee import Limits
from ludo_agents.display.showing import rules_text
from ludo_agents.search.evaluator import Evaluator
from ludo_env.agent import is_agent, name_of
from ludo_env.compiled.dice import key_from_seed
from ludo_env.errors import LudoError, brief
from ludo_env.rules import Rules, RulesLike, checked_rules

DEFAULT_GAMES = 10_000

Opponents = AgentLike | Sequence[AgentLike]


def set_up(
    agents: Sequence[AgentLike | Entrant],
    opponent: Opponents = "hard",
    rules: RulesLike = None,
    seed: int | None = None,
    *,
    partner: AgentLike | None = None,
    players: int | None = None,
    purpose: Purpose = "bench",
    luck: Evaluator | None = None,
    on_fault: str = "stop",
    move_time: float | None = None,
    workers: int | None = None,
    ray: str | None = None,
    **trust: bool,
) -> list[Match]:
    """A match for each agent, over the same deals and against the same opponents.

    Its entrants are the agent, the opponents and any partner. The options are `evaluate`'s.
    """
    limits, seed = Limits(on_fault, move_time), seed_or_fresh(seed)

    def enter(given: AgentLike | Entrant) -> Entrant:
        return entrant_of(given, apart=plays_apart(workers, ray), limits=limits, name=None, **trust)

    measured = [enter(agent) for agent in agents]
    is_one = is_agent(opponent) or isinstance(opponent, str) or not isinstance(opponent, Iterable)
    rivals = [enter(each) for each in listed("opponent", [opponent] if is_one else opponent)]
    others = rivals + ([] if partner is None else [enter(partner)])
    rules = rules_for(rules, players, [*measured, *others])
    orders = _seatings(rules, len(rivals), partner is not None)
    match = Match([], orders, rules, seed, purpose, 0, luck, limits, workers, ray)
    return [dataclasses.replace(match, entrants=[agent, *others]) for agent in measured]


def _seatings(rules: Rules, rivals: int, has_partner: bool) -> Orders:
    seats = 2 if rules.teams else rules.players - 1
    if has_partner and not rules.teams:
        raise LudoError("a partner needs rules with teams = true")
    if rivals not in (1, seats):
        raise LudoError(
            f"give one opponent, or one for each of the {seats} rival seats, not {rivals}"
        )
    if rivals == 1 and not has_partner:
        return head_to_head(rules)
    turned = [[1 + (first + n) % rivals for n in range(seats)] for first in range(rivals)]
    if rules.teams:
        return tuple((0, left, (rivals + 1) * has_partner, right) for left, right in turned)
    return tuple((0, *others) for others in turned)


def listed(what: str, agents: object) -> list[AgentLike]:
    """Several agents, from any kind of list."""
    if isinstance(agents, str | Mapping | set) or not isinstance(agents, Iterable):
        raise LudoError(f"{what} must be a list of agents, not {brief(agents)}")
    return list(agents)


def rules_for(rules: RulesLike, players: int | None, agents: Iterable[object] = ()) -> Rules:
    """Those given, or else those that the agents were trained under, with these players if any."""

    def sized(found: Rules) -> Rules:
        return found if players is None else dataclasses.replace(found, players=players)

    if rules is not None:
        return sized(checked_rules(rules))
    own = [(getattr(agent, "rules", None), agent) for agent in agents]
    names = {sized(found): name_of(agent) for found, agent in own if isinstance(found, Rules)}
    if len(names) > 1:
        listing = "; ".join(f"{name}: {rules_text(found)}" for found, name in names.items())
        raise LudoError(
            f"the agents were trained under different rules ({listing}): give the rules to play"
        )
    return next(iter(names), None) or sized(checked_rules(None))


def seed_or_fresh(seed: int | None) -> int:
    key_from_seed(seed)  # Refuses what is no seed.
    return fresh_seed() if seed is None else operator.index(seed)


def plays_apart(workers: int | None, ray: str | None) -> bool:
    """Whether an agent that is given as an object has to be copied to other processes."""
    return workers not in (None, 1) or ray is not None
