"""What `ludo analyse` says about one position and a die."""

import dataclasses
from typing import Any, NamedTuple

from ludo_agents.analysis.games import FORMAT_VERSION
from ludo_agents.analysis.rollouts import Rollouts
from ludo_agents.arena.deals import fresh_seed
from ludo_agents.arena.entrants import Entrant
from ludo_agents.search.expectimax import Search, SearchAgent
from ludo_agents.solver.endgame import judge_for
from ludo_agents.solver.solution import in_endgame
from ludo_app.commands.arena_options import load_entrant, percent_range
from ludo_app.console import print_json, print_table, progress_bar
from ludo_app.reports.game import judged_by, move_text
from ludo_env import Position
from ludo_env.position import to_states
from ludo_env.render.commentary import describe, headline
from ludo_env.turn import Turn


class RolloutRequest(NamedTuple):
    games: int | None  # None for no rollouts.
    agent: str | None
    seed: int | None
    workers: int | None
    allow_pickle: bool


def report_position(
    position: Position,
    die: int,
    played: int | None,
    agent: SearchAgent,
    request: RolloutRequest,
    json: bool,
) -> None:
    search, exact_endgame = judge_for(agent.search, position.rules)
    judge = SearchAgent(agent.name, search)
    values = judge.move_values(position, die)
    ranked = sorted(values, key=lambda piece: -values[piece])
    solved = bool(in_endgame(position.rules, to_states([position]))[0])
    result: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "agent": agent.name,
        "rules": position.rules.to_dict(),
        "exact_endgame": exact_endgame,
        "exact": exact_endgame and solved,
        "position": str(position),
        "die": die,
        "played": played,
        "best": ranked[0] if ranked else None,
        "chances": judge.win_chances(position),
        "moves": [
            {"piece": piece, "chance": values[piece], "loss": values[ranked[0]] - values[piece]}
            for piece in ranked
        ],
    }
    if request.games and ranked:
        _add_rollouts(result, position, judge, request.games, request)
    if json:
        print_json(result)
        return
    print(f"{headline(position, die)} in '{position}'")
    print(judged_by(agent.name, exact_endgame, 0 if solved else None))
    print(f"The mover's chance before the roll: {result['chances'][position.player]:.2%}\n")
    if ranked:
        _print_moves(result, position)
    else:
        print(f"{describe(Turn(position, die, None, position.play(die, None)))}.")


def _add_rollouts(
    result: dict[str, Any],
    position: Position,
    judge: SearchAgent,
    games: int,
    request: RolloutRequest,
) -> None:
    if request.agent is None:
        name = "perfect" if result["exact"] else f"{judge.name} without search"
        entrant = Entrant(SearchAgent(name, Search(judge.search.leaf, 0)))
    else:
        name, (_, entrant) = request.agent, load_entrant(request.agent, request.allow_pickle)
    seed = fresh_seed() if request.seed is None else request.seed
    rollouts = Rollouts(entrant, games, seed, request.workers)
    with progress_bar(f"Rolling out {games:,} games a move") as report:
        found = rollouts.compare_moves(position, result["die"], report)
    result["rollouts"] = {"agent": name, "games": games, "seed": seed}
    for move in result["moves"]:
        move["rollout"] = dataclasses.asdict(found[move["piece"]])


def _print_moves(result: dict[str, Any], position: Position) -> None:
    moves = {move_text(position, result["die"], move["piece"]): move for move in result["moves"]}
    print_table(
        ("Move", "Chance", "Lost", ""),
        [
            (
                text,
                f"{move['chance']:.2%}",
                f"{move['loss']:.2%}" if move["loss"] else "best",
                "played" if move["piece"] == result["played"] else "",
            )
            for text, move in moves.items()
        ],
    )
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
