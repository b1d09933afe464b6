"""Where each field of an observation lies."""

from dataclasses import dataclass

from ludo_env.observations import spots, tactical
from ludo_env.observations.encoder import Encoder
from ludo_env.rules import RulesLike, checked_rules


@dataclass(frozen=True)
class ObservationLayout:
    """Slices of an observation's first axis: columns, or for `board` planes."""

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
    """The named fields of one of the built-in observations.

    Example:
        >>> layout = observation_layout("tactical", {"players": 2})
        >>> layout.fields["die"], layout.move_size
        (slice(0, 6, None), 36)
    """
    encoder = Encoder(observation, checked_rules(rules))
    parts = (tactical.MOVE_FIELDS, tactical.SUMMARY_FIELDS, spots.SPOT_FIELDS)
    inner = [dict(part) if encoder.name == "tactical" else {} for part in parts]
    return ObservationLayout(encoder.shape, encoder.version, encoder.fields, *inner)
