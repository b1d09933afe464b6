"""The games that self-play starts, each under its own rules."""

import dataclasses
import itertools
from typing import NamedTuple

import numpy as np

from ludo_agents.models.features import responder_flags
from ludo_env.position import Position, to_states
from ludo_env.rules import CHOICES, Rules, pack, teams_of
from ludo_training.td.settings import TdSettings

# A network has one output for each side, so it cannot mix the options that change the sides.
HOUSE_RULES = tuple(
    name for name in CHOICES if name not in ("players", "two_colours", "teams", "pieces")
)


class Games(NamedTuple):
    flags: np.ndarray  # Each game's rules, packed.
    states: np.ndarray


class Dealer:
    """Deals games under a run's rules or, as often as the settings ask, under others."""

    def __init__(self, rules: Rules, settings: TdSettings) -> None:
        self.players, self._rules, self._settings = rules.players, rules, settings
        self._teams = sorted(set(teams_of(rules)))
        options = [CHOICES[name] for name in HOUSE_RULES]
        mix = [
            dataclasses.replace(rules, **dict(zip(HOUSE_RULES, values, strict=True)))
            for values in (itertools.product(*options) if settings.mixed_rules else ())
        ]
        self._flags = np.array([pack(each) for each in mix or [rules]])
        self._starts = to_states(
            Position.start(dataclasses.replace(rules, pieces=pieces), first)
            for pieces in CHOICES["pieces"]
            for first in rules.colours
        ).reshape(-1, len(rules.colours))

    def deal(self, count: int, rng: np.random.Generator) -> Games:
        mixed = rng.random(count) < self._settings.mixed_rules
        flags = np.where(mixed, rng.choice(self._flags, count), pack(self._rules))
        mixed = rng.random(count) < self._settings.mixed_pieces
        own = CHOICES["pieces"].index(self._rules.pieces)
        pieces = np.where(mixed, rng.integers(len(self._starts), size=count), own)
        states = self._starts[pieces, rng.integers(self._starts.shape[1], size=count)]
        if self._settings.opponent != "self":
            flags |= rng.choice([responder_flags(self._rules, team) for team in self._teams], count)
        return Games(flags, states)
