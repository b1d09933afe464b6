"""Forfeits: a fault loses its game for the offender, and the others play on."""

from collections.abc import Sequence

import numpy as np

from ludo_agents.arena.entrants import Watched
from ludo_env.agent import Agent, ask_all
from ludo_env.batch import from_states
from ludo_env.position import from_element
from ludo_env.rules import Rules, teams_of


class GaveUpError(Exception):
    """An agent has held up one batch of games too often for it to be worth finishing."""


class Referee:
    """An asker for `play_on`. An offender's lowest legal piece is moved for it from then on."""

    def __init__(self, rules: Rules, agents: Sequence[Agent], games: int) -> None:
        self._rules, self._agents = rules, agents
        self._is_out = np.zeros((games, len(agents)), dtype=bool)

    def __call__(
        self, index: int, rows: np.ndarray, states: np.ndarray, dice: np.ndarray
    ) -> np.ndarray:
        agent, rules = self._agents[index], self._rules
        if not isinstance(agent, Watched):
            return ask_all(agent, rules, states, dice)
        pieces = from_states(rules, states).legal_mask(dice).argmax(axis=1)
        is_out = self._is_out[rows]
        left = np.flatnonzero(~is_out[:, index] & ((~is_out).sum(axis=1) > 1))
        while len(left):
            answers, fault = agent.answer(rules, states[left], dice[left])
            pieces[left[: len(answers)]], left = answers, left[len(answers) :]
            if fault:
                self._is_out[rows[left[0]], index], left = True, left[1:]
                if agent.conduct.is_hopeless:
                    raise GaveUpError
        return pieces

    def settle(self, games: np.ndarray, outcomes: np.ndarray) -> None:
        """Place the offenders last. The best placed of the rest has won."""
        for row in np.flatnonzero(self._is_out.any(axis=1)):
            lineup, seat = games["lineup"][row], outcomes["seat"][row]
            places = from_element(self._rules, games["state"][row]).places
            sides = set(teams_of(self._rules))
            order = sorted(
                sides, key=lambda n: (self._is_out[row, lineup[n]], places[n], (seat - n - 1) % 4)
            )
            place = 1 + order.index(teams_of(self._rules)[seat])
            outcomes["winner"][row], outcomes["place"][row] = lineup[order[0]], place
            outcomes["won"][row] = place == 1
