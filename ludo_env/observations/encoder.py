"""The table of built-in observations, and the encoder that serves one under some rules."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
from gymnasium.spaces import Box

from ludo_env.compiled.jit import kernel, of_fixed_types
from ludo_env.compiled.records import load
from ludo_env.core.board import PIECES
from ludo_env.errors import LudoError
from ludo_env.files.validation import choose_name
from ludo_env.observations import onehot, planes, tactical
from ludo_env.observations.viewpoint import VIEWPOINT, Layout, Track, observing_colour
from ludo_env.rules import Rules, RulesLike, checked_rules, pack


@dataclass(frozen=True)
class Observation:
    """All that is known of one built-in observation. Each function first takes the rules' flags."""

    version: int
    """Models keep the one that they learned on, so any change to the observation must raise it."""
    fields: Callable[[int], dict[str, slice]]
    highest: Callable[[int], np.ndarray]
    """The highest value of each entry, which also gives the shape and the type."""
    write: Callable[[int, np.ndarray, np.ndarray], None]
    """A kernel that fills a flat row for each element of a VIEWPOINT array."""

    # How a policy reads it, from flat rows.
    layout: Callable[[int], Layout]
    legal_pieces: Callable[[int, np.ndarray], np.ndarray]
    shows_legal: bool = True
    """False if `legal_pieces` has to work them out, and so is right only under the same rules."""
    describes_moves: bool = False
    """Whether a row is already a context followed by four equal parts, one for each move."""
    track: Callable[[int, np.ndarray], Track] | None = None
    inner_fields: Mapping[str, dict[str, slice]] = field(default_factory=dict)

    @property
    def shows_track(self) -> bool:
        """Whether it shows the bare position, which the `track` network reads."""
        return self.track is not None


OBSERVATIONS = {
    "tactical": Observation(
        version=1,
        fields=tactical.fields,
        highest=tactical.highest,
        write=tactical.write_tactical,
        layout=tactical.layout,
        legal_pieces=tactical.legal_pieces,
        describes_moves=True,
        inner_fields={
            "move": tactical.MOVE_FIELDS,
            "summary": tactical.SUMMARY_FIELDS,
            "spot": tactical.SPOT_FIELDS,
        },
    ),
    "onehot": Observation(
        version=1,
        fields=onehot.fields,
        highest=onehot.highest,
        write=onehot.write_onehot,
        layout=onehot.layout,
        legal_pieces=onehot.legal_pieces,
        shows_legal=False,
        track=onehot.track,
    ),
    "board": Observation(
        version=1,
        fields=planes.fields,
        highest=planes.highest,
        write=planes.write_planes,
        layout=planes.layout,
        legal_pieces=planes.legal_pieces,
        track=planes.track,
    ),
}

_WRITE_ONE = {name: of_fixed_types(row.write) for name, row in OBSERVATIONS.items()}


class Encoder:
    """A built-in observation under some rules: its space, and the arrays for any positions."""

    def __init__(self, name: str, rules: Rules) -> None:
        self.name = choose_name("observation", name, OBSERVATIONS)
        self.rules = rules
        self._flags = pack(rules)
        self._observation = observation = OBSERVATIONS[self.name]
        self._write_one = _WRITE_ONE[self.name]
        self._highest = observation.highest(self._flags)
        self._dtype = self._highest.dtype
        self.shape: tuple[int, ...] = self._highest.shape
        self.size: int = self._highest.size
        self.fields = observation.fields(self._flags)
        self.layout = observation.layout(self._flags)
        self.version = observation.version
        self.describes_moves = observation.describes_moves
        self.shows_legal = observation.shows_legal
        self.shows_track = observation.shows_track

    def __reduce__(self) -> tuple[type, tuple[str, Rules]]:
        return Encoder, (self.name, self.rules)  # A pickled kernel would be compiled anew.

    def space(self) -> Box:
        return Box(np.zeros_like(self._highest), self._highest, dtype=self._dtype.type)

    def empty(self, count: int) -> np.ndarray:
        """A buffer for `write`: a flat row for each observation."""
        return np.empty((count, self.size), self._dtype)

    def write(self, viewpoints: np.ndarray, out: np.ndarray) -> None:
        self._observation.write(self._flags, viewpoints, out)

    def many(self, viewpoints: np.ndarray) -> np.ndarray:
        """The observation for each element of a VIEWPOINT array."""
        out = self.empty(len(viewpoints))
        self.write(viewpoints, out)
        return out.reshape(len(viewpoints), *self.shape)

    def one(self, viewpoints: np.ndarray) -> np.ndarray:
        """The observation for an array of one VIEWPOINT."""
        out = np.empty((1, self.size), self._dtype)
        self._write_one(self._flags, viewpoints, out)
        return out[0] if len(self.shape) == 1 else out.reshape(self.shape)

    def for_movers(self, states: np.ndarray, dice: np.ndarray) -> np.ndarray:
        """What the colour to move sees in each element of a STATE array."""
        viewpoints = _viewpoints(states, dice)
        viewpoints["colour"] = states["colour"]
        return self.many(viewpoints)

    def for_players(self, states: np.ndarray, dice: np.ndarray, players: np.ndarray) -> np.ndarray:
        """What these players see, whoever is to move."""
        viewpoints = _viewpoints(states, dice)
        _look_from(self._flags, players, viewpoints)
        return self.many(viewpoints)

    def part_sizes(self) -> tuple[int, int]:
        """How many columns the context has, and how many one move."""
        columns = range(self.size)
        return len(columns[self.layout.context]), len(columns[self.layout.moves]) // PIECES

    def legal_pieces(self, observations: np.ndarray) -> np.ndarray:
        """The action masks, (N, 4) booleans, read back from observations by the player to move."""
        rows = observations.reshape(len(observations), self.size)
        return self._observation.legal_pieces(self._flags, rows)

    def track(self, rows: np.ndarray) -> Track:
        """The bare position, read back from flat observations of int8."""
        if self._observation.track is None:
            raise LudoError(f"the {self.name} observation does not show the track")
        return self._observation.track(self._flags, rows)


encoder_for = functools.lru_cache(Encoder)


def _viewpoints(states: np.ndarray, dice: np.ndarray) -> np.ndarray:
    viewpoints = np.empty(len(states), dtype=VIEWPOINT)
    viewpoints["state"] = states
    viewpoints["die"] = dice
    return viewpoints


@kernel
def _look_from(flags: int, players: np.ndarray, viewpoints: np.ndarray) -> None:
    for row in range(len(viewpoints)):
        viewpoints[row].colour = observing_colour(flags, load(viewpoints[row].state), players[row])


@dataclass(frozen=True)
class ObservationLayout:
    """Where each field lies on an observation's first axis: its columns, or for `board` planes."""

    shape: tuple[int, ...]
    version: int
    """It changes if the observation ever does, and models keep the one that they learned on."""
    fields: dict[str, slice]
    """The fields in order, which together cover the axis."""
    move_fields: dict[str, slice]
    """In `tactical`, those of each of the four equal parts of `fields["moves"]`."""
    summary_fields: dict[str, slice]
    """In `tactical`, those of each colour's part of `fields["summaries"]`."""
    spot_fields: dict[str, slice]
    """In `tactical`, those of a move's `before` and `after`."""

    @property
    def move_size(self) -> int:
        """The columns that describe one piece's move in `tactical`, and 0 in the others."""
        return max((field.stop for field in self.move_fields.values()), default=0)


def observation_layout(observation: str = "tactical", rules: RulesLike = None) -> ObservationLayout:
    """Return the named fields of one of the built-in observations.

    The rest of this text describes `tactical`. A piece's *worth* is `(progress + 1) / 57`. A square
    is *safe* for a colour that is protected there. A piece is *exposed* when it is alone on any
    other track square.

    | A slot's column | Holds |
    |---|---|
    | 0 | The colour is in play |
    | 1, 2, 3 | The share of its pieces in the yard, in the column, and at home |
    | 4 | The share that is on the track and not exposed |
    | 5 | The pieces' mean worth |
    | 6, 7, 8 | Exposed pieces' sum of worth times `threat`, `far_threat` and `pursuers`, over 4 |
    | 9-12 | The four worths in ascending order |

    | A move's column | Field | Holds |
    |---|---|---|
    | 0 | `legal` | It may move. If not, all but `rank` and `before` are zero |
    | 1 | `rank` | Its colour's pieces behind it, over 3 |
    | 2 | `captures` | The move captures |
    | 3 | `victim` | The captured pieces' worth, up to 1 |
    | 4 | `victims_colour` | The mean worth of the captured colour; of two, the higher |
    | 5 | `rolls_again` | The move earns a bonus roll |
    | 6-20 | `before` | The square that it stands on, as below |
    | 21-35 | `after` | The square that it ends on: the yard, if it is repelled |

    | A square's column | Field | Holds |
    |---|---|---|
    | 0 | `progress` | Its worth |
    | 1-4 | `in_yard`, `safe`, `in_column`, `home` | Where it is |
    | 5, 6 | `one_mate`, `more_mates` | Other pieces of its side are on this track square |
    | 7 | `threat` | Rivals 1 to 6 behind, plus other rolls that bring one here by a jump or entry |
    | 8 | `stake` | `threat` times worth, if it has no mate |
    | 9 | `far_threat` | Rivals 7 to 12 behind, and colours that could enter 1 to 6 behind |
    | 10 | `pursuers` | Rivals anywhere behind, over 8 |
    | 11 | `rivals_behind` | Of the six squares behind, back to its start, those with a rival |
    | 12 | `prey` | The highest worth that can be captured 1 to 6 ahead, or by a jump |
    | 13 | `far_prey` | The same, 7 to 12 ahead |
    | 14 | `wall_ahead` | A wall is 1 to 6 ahead |

    Squares are read before the move. A count is of the squares that each rival colour holds, over 4
    and capped at 1. It ignores blocks in between. The threats and `pursuers` are zero on a safe
    square, but `rivals_behind` is not. They leave out a rival that turns into its column first,
    that cannot capture because a third colour is on the square, or that the move captures on a
    star.

    Examples:
        >>> layout = observation_layout("tactical", {"players": 2})
        >>> layout.fields["die"], layout.move_size
        (slice(0, 6, None), 36)
    """
    encoder = Encoder(observation, checked_rules(rules))
    inner = OBSERVATIONS[encoder.name].inner_fields
    return ObservationLayout(
        encoder.shape,
        encoder.version,
        encoder.fields,
        move_fields=dict(inner.get("move", {})),
        summary_fields=dict(inner.get("summary", {})),
        spot_fields=dict(inner.get("spot", {})),
    )
