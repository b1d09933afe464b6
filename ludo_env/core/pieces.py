"""Counting a colour's pieces, given as four small numbers."""

from ludo_env.core.arithmetic import Small, inline, where
from ludo_env.core.board import START, TRACK_END
from ludo_env.core.state import progress_of

Four = tuple[Small, Small, Small, Small]
"""A number for each of a colour's pieces, most often its progress."""

NOWHERE = 100  # A progress that is neither behind any square nor within two rolls ahead of one.


@inline
def unpacked(pieces: int) -> Four:
    first, second = progress_of(pieces, 0), progress_of(pieces, 1)
    return first, second, progress_of(pieces, 2), progress_of(pieces, 3)


@inline
def between(value: Small, lowest: Small, highest: Small) -> Small:
    return (value >= lowest) & (value <= highest)


@inline
def on_track(progress: Small) -> Small:
    return between(progress, START, TRACK_END)


@inline
def count_on(pieces: Four, progress: Small) -> Small:
    a, b, c, d = pieces
    return (a == progress) + (b == progress) + (c == progress) + (d == progress)


@inline
def count_under(pieces: Four, progress: Small) -> Small:
    a, b, c, d = pieces
    return (a < progress) + (b < progress) + (c < progress) + (d < progress)


@inline
def track_squares(pieces: Four) -> Four:
    """Each track square that the pieces hold, once. The rest are NOWHERE."""
    a, b, c, d = pieces
    return (
        where(on_track(a), a, NOWHERE),
        where(on_track(b) & (b != a), b, NOWHERE),
        where(on_track(c) & (c != a) & (c != b), c, NOWHERE),
        where(on_track(d) & (d != a) & (d != b) & (d != c), d, NOWHERE),
    )
