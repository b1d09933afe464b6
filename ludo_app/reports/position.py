"""What `ludo analyse` says about one position and a die."""

import dataclasses
from typing import Any, NamedTuple

from ludo_agents.analysis.games import FORMAT_VERSION
from ludo_agents.analysis.review import judged_by, move_text
from ludo_agents.analysis.rollouts import Rollouts
from ludo_agents.arena.deals import fresh_seed
from ludo_agents.arena.entrants import Entrant, entrant_of
from ludo_agents.display.showing import percent_range, progress_bar
from ludo_agents.loading.names import versioned_name
from ludo_agents.loading.registry import load
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_agents.solver.endgame import judge_for
from ludo_agents.solver.solution import in_endgame
from ludo_app.console import print_json, print_table, results_only
from ludo_env import Position
from ludo_env.agent import Agent, ask
from ludo_env.position import to_states
from ludo_env.render.commentary import describe, headline
from ludo_env.turn import Turn


class RolloutRequest(NamedTuple):
    games: int | None  # None for no rollouts.
    agent: str | None
    seed: int | None
    workers: int | None


def report_position(
    position: Position,
    die: int,
    played: int | None,
    spec: str,
    trust: dict[str, bool],
    request: RolloutRequest,
    json: bool,
) -> None:
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "agent": versioned_name(spec),
        "rules": position.rules.to_dict(),
        "position": str(position),
        "die": die,
        "played": played,
    }
    with results_only():
        agent: Agent = load(spec, request.seed or 0, **trust)
        if isinstance(agent, SearchAgent):
            search, exact_endgame = judge_for(agent.search, position.rules)
            result |= _judgement(SearchAgent(agent.name, search), exact_endgame, position, die)
            name = "perfect" if result["exact"] else f"{agent.name} without search"
            player: Entrant | str = Entrant(SearchAgent(name, Search(search.leaf, 0)))
        else:
            legal, player = position.legal_moves(die), spec
            result["best"] = ask(agent, position, die) if legal else None
            result["moves"] = [{"piece": piece} for piece in legal]
        if request.games and result["moves"]:
            entrant = entrant_of(request.agent or player, **trust)  # type: ignore[arg-type]
            _add_rollouts(result, position, entrant, request.games, request)
    if json:
        return print_json(result)
    print(f"{headline(position, die)} in '{position}'")
    if "chances" in result:
        print(
            judged_by(result["agent"], result["exact_endgame"], 0 if _is_solved(position) else None)
        )
        print(f"The mover's chance before the roll: {result['chances'][position.player]:.2%}\n")
    if result["moves"]:
        _print_moves(result, position)
    else:
        print(f"{describe(Turn(position, die, None, position.play(die, None)))}.")


def _is_solved(position: Position) -> bool:
    return bool(in_endgame(position.rules, to_states([position]))[0])


def _judgement(
    judge: SearchAgent, exact_endgame: bool, position: Position, die: int
) -> dict[str, Any]:
    values = judge.move_values(position, die)
    ranked = sorted(values, key=lambda piece: -values[piece])
    return {
        "exact_endgame": exact_endgame,
        "exact": exact_endgame and _is_solved(position),
        "best": ranked[0] if ranked else None,
        "chances": judge.win_chances(position),
        "moves": [
            {"piece": piece, "chance": values[piece], "loss": values[ranked[0]] - values[piece]}
            for piece in ranked
        ],
    }


def _add_rollouts(
    result: dict[str, Any],
    position: Position,
    entrant: Entrant,
    games: int,
    request: RolloutRequest,
) -> None:
    seed = fresh_seed() if request.seed is None else request.seed
    rollouts = Rollouts(entrant, games, seed, request.workers)
    with progress_bar(f"Rolling out {games:,} games a move") as report:
        found = rollouts.compare_moves(position, result["die"], report)
    result["rollouts"] = {"agent": entrant.name, "games": games, "seed": seed}
    for move in result["moves"]:
        move["rollout"] = dataclasses.asdict(found[move["piece"]])


def _print_moves(result: dict[str, Any], position: Position) -> None:
    moves = {move_text(position, result["die"], move["piece"]): move for move in result["moves"]}
    if "chances" in result:
        rows = [
            (
                text,
                f"{move['chance']:.2%}",
                f"{move['loss']:.2%}" if move["loss"] else "best",
                "played" if move["piece"] == result["played"] else "",
            )
            for text, move in moves.items()
        ]
        print_table(("Move", "Chance", "Lost", ""), rows)
    else:
        print(f"{result['agent']} moves piece {move_text(position, result['die'], result['best'])}")
    if "rollouts" in result:
        print(
            "\nRollouts by {agent}: {games:,} games a move, seed {seed}\n".format(
                **result["rollouts"]
            )
        )
        print_table(
            ("Move", "Won", "95% interval", "Behind", "95% interval"),
            [(text, *_rollout_cells(**move["rollout"])) for text, move in moves.items()],
        )


def _rollout_cells(chance: float, ci95: Any, behind: float, behind_ci95: Any) -> tuple[str, ...]:
    leads = behind_ci95 == (0, 0)
    gap = ("", "") if leads else (f"{behind:.2%}", percent_range(behind_ci95))
    return f"{chance:.2%}", percent_range(ci95), *gap
