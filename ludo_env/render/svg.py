"""SVG, for notebooks and the browser."""

from collections.abc import Mapping
from html import escape

from ludo_env.position import Position
from ludo_env.render import marks
from ludo_env.render.artwork import NIGHT, Drawing, Figure, Label, Stamp
from ludo_env.render.commentary import headline
from ludo_env.render.scene import (
    HEIGHT,
    LEFT,
    TOP,
    WIDTH,
    Annotation,
    Moment,
    background,
    foreground,
)

_NOTEBOOK_SQUARE_PIXELS = 28
_FONT_SIZE = 20  # Browsers mangle tiny fonts, so text is set large and then scaled down.


def position_svg(position: Position) -> str:
    """A whole SVG document."""
    return _document(Moment(position), str(position))


def decision_svg(
    position: Position, die: int, played: int, best: int, notes: Mapping[int, str] | None = None
) -> str:
    """A whole SVG document, with the piece that was played and the best one marked.

    `notes` has a few words for any legal piece, such as its win chance.
    """
    under, over = marks.decision(position, die, played, best, notes or {})
    title = f"{headline(position, die)}: piece {played + 1} was played, and {best + 1} is best"
    return _document(Moment(position, die, annotation=Annotation(under, (Stamp(over),))), title)


def _document(moment: Moment, title: str) -> str:
    groups = (
        f'<g transform="translate({x:.4g} {y:.4g}) scale({scale:.3g})">{markup(drawing)}</g>'
        for drawing, x, y, scale in (*background(moment), *foreground(moment))
    )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="{LEFT} {TOP} {WIDTH} {HEIGHT}" '
        f'width="{WIDTH * _NOTEBOOK_SQUARE_PIXELS}" height="{HEIGHT * _NOTEBOOK_SQUARE_PIXELS:.0f}"'
        ' style="max-width: 100%; height: auto" role="img" font-family="system-ui, sans-serif">'
        f"<title>{title}</title>"
        f'<rect x="{LEFT}" y="{TOP}" width="{WIDTH}" height="{HEIGHT}" rx="0.6" fill="{NIGHT}"/>'
        f"{''.join(groups)}</svg>"
    )


def markup(drawing: Drawing) -> str:
    """SVG elements, with a square of the board as their unit."""
    return "".join(_figure(s) if isinstance(s, Figure) else _label(s) for s in drawing)


def _figure(figure: Figure) -> str:
    paint, alpha = figure.paint[:7], figure.paint[7:]
    opacity = f' opacity="{int(alpha, 16) / 255:.2f}"' if alpha else ""
    if len(figure.points) == 1:
        x, y = figure.points[0]
        return (
            f'<circle cx="{x:.4g}" cy="{y:.4g}" r="{figure.radius:.3g}" fill="{paint}"{opacity}/>'
        )
    points = " ".join(f"{round(x, 3):g},{round(y, 3):g}" for x, y in figure.points)
    element, fill = ("polygon", paint) if figure.filled else ("polyline", "none")
    return (
        f'<{element} points="{points}" fill="{fill}" stroke="{paint}"{opacity} '
        f'stroke-width="{2 * figure.radius:.3g}" stroke-linejoin="round" stroke-linecap="round"/>'
    )


def _label(label: Label) -> str:
    x, y = label.at
    return (
        f'<text transform="translate({x:.4g} {y:.4g}) scale({label.size / _FONT_SIZE:.3g})" '
        f'y="7" font-size="{_FONT_SIZE}" font-weight="{700 if label.bold else 400}" '
        f'text-anchor="{label.align}" fill="{label.paint}">{escape(label.text)}</text>'
    )
