"""`python -m benchmarks.cross_play AGENT...` partners each with each, against two Hards."""

import itertools
import sys

import ludo_agents

GAMES, SEED = 8000, 900_007


def main(agents: list[str]) -> None:
    cells = {}
    for agent, partner in itertools.combinations_with_replacement(agents, 2):
        result = ludo_agents.evaluate(agent, "hard", {"teams": True}, GAMES, SEED, partner=partner)
        low, high = (100 * end for end in result.ci95)
        text = f"{result.win_rate:.1%} ({low:.1f} to {high:.1f})"
        cells[agent, partner] = cells[partner, agent] = text
    print(f"| | {' | '.join(agents)} |\n{'|---' * (len(agents) + 1)}|")
    for agent in agents:
        print(f"| {agent} | {' | '.join(cells[agent, partner] for partner in agents)} |")


if __name__ == "__main__":
    main(sys.argv[1:])
