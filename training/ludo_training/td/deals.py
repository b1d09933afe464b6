"""The games that training starts, each under its own rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ludo_agents.models.features import responder_flags
from ludo_env.core.flags import BOUNCE, EXACT_FINISH, NO_STACKING, SHELTER
from ludo_env.errors import LudoError
from ludo_env.position import Position, to_states
from ludo_env.rules import Rules, pack, teams_of
from ludo_training.td.settings import TdSettings

_PIECE_COUNTS = np.array([2, 3, 4])


class Games(NamedTuple):
    flags: np.ndarray  # Each game's rules, packed, with the seats of a best response.
    states: np.ndarray


def _every_mix(plain: Rules, options: Mapping[str, Sequence[object]]) -> np.ndarray:
    """The packed rules for each allowed combination of the options' values."""
    mixes = np.array([pack(plain)])
    for name, values in options.items():
        changes = [pack(Rules.from_dict({name: value})) ^ pack(Rules()) for value in values]
        mixes = np.bitwise_xor.outer(mixes, list(dict.fromkeys(changes))).ravel()
    return mixes[mixes & (BOUNCE | EXACT_FINISH) != BOUNCE]


def _with_blockades(mixes: np.ndarray) -> np.ndarray:
    """Where a block hinders rivals, and a bouncing piece can use the rolls that would break it."""
    return mixes[mixes & (BOUNCE | SHELTER | NO_STACKING) == BOUNCE]


class Dealer:
    """Deals games under a run's rules or, as often as the settings ask, with other `options`.

    A network has one output for each side, so the options that change the sides are never mixed.
    """

    def __init__(
        self, rules: Rules, settings: TdSettings, options: Mapping[str, Sequence[object]]
    ) -> None:
        self.players, self._rules, self._settings = rules.players, rules, settings
        plain = Rules(players=rules.players, two_colours=rules.two_colours, teams=rules.teams)
        self._mixes = _every_mix(plain, options if settings.mixed_rules else {})
        self._blockades = _with_blockades(self._mixes)
        if settings.mixed_blockades and not len(self._blockades):
            raise LudoError("mixed_blockades needs mixed_rules above 0, and feature_version = 3")
        self._outs = options.get("pieces_out", ())
        self._responders = [responder_flags(pack(rules), team) for team in set(teams_of(rules))]
        # By the number of pieces, by how many begin on the track, and by who begins.
        self._starts = to_states(
            Position.start(replace(plain, pieces=pieces, pieces_out=min(out, pieces)), first)
            for pieces in _PIECE_COUNTS.tolist()
            for out in range(_PIECE_COUNTS[-1] + 1)
            for first in rules.colours
        ).reshape(len(_PIECE_COUNTS), -1, len(rules.colours))

    def deal(self, count: int, rng: np.random.Generator) -> Games:
        rules, settings = self._rules, self._settings
        mixed = rng.random(count) < settings.mixed_rules
        drawn = rng.choice(self._mixes, count)
        if settings.mixed_blockades:
            blockade = rng.random(count) < settings.mixed_blockades
            drawn = np.where(blockade, rng.choice(self._blockades, count), drawn)
        flags = np.where(mixed, drawn, pack(rules))
        mixed_pieces = rng.random(count) < settings.mixed_pieces
        pieces = np.where(mixed_pieces, rng.choice(_PIECE_COUNTS, count), rules.pieces)
        first, out = rng.integers(len(rules.colours), size=count), np.full(count, rules.pieces_out)
        if self._outs:
            out = np.where(mixed, rng.choice(np.array(self._outs), count), out)
            out = np.where(flags & NO_STACKING, np.minimum(out, 1), out)
        if settings.opponent != "self":
            flags |= rng.choice(self._responders, count)
        return Games(flags, self._starts[pieces - _PIECE_COUNTS[0], out, first])
