"""What the page is sent: coordinates and sentences, so that it needs to know no rule."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import ludo_agents
from ludo_agents import Decision, GameAnalysis, LoadedAgent
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.core.board import COLOURS, HOME, PIECES, YARD, yard_centre
from ludo_env.position import Turn
from ludo_env.render import artwork, commentary, marks
from ludo_env.render.artwork import MIDDLE, name_centre, spots
from ludo_env.render.commentary import ORDINALS, colours_of, short_names, without_folders
from ludo_env.render.marks import footprints, landings, legs
from ludo_env.render.scene import Moment
from ludo_env.render.svg import markup
from ludo_env.rules import CHOICES, OPTIONS, PRESET_HELP, PRESETS, teams_of

MAX_REPLAY_ROLLS = 5000
_LONGEST_NAME = 18

# The numbers of players and pieces, and the like. Choosing a preset leaves these as they are.
_SIZE_OPTIONS = [name for name, row in OPTIONS.items() if row.topic == OPTIONS["players"].topic]

Json = dict[str, Any]


@functools.cache
def champion() -> LoadedAgent:
    return ludo_agents.load("champion")


def labels(names: Sequence[str]) -> tuple[str, ...]:
    """The players' names, short enough for the board."""
    return short_names(tuple(without_folders(names)), _LONGEST_NAME)


def check_length(game: Game) -> None:
    if len(game.turns) > MAX_REPLAY_ROLLS:
        raise LudoError(f"the page shows at most {MAX_REPLAY_ROLLS:,} rolls of a game")


def art() -> Json:
    """The drawings and coordinates that are the same in every game."""
    colours = {
        colour: {
            "paint": artwork.PAINTS[colour].main,
            "ink": artwork.PAINTS[colour].ink,
            "yard": yard_centre(colour),
            "name": name_centre(colour),
            "emblem": markup(artwork.piece(colour)),
            "halo": markup(artwork.halo(colour)),
            "pieces": [markup(artwork.piece(colour, number)) for number in range(PIECES)],
            "dice": [markup(artwork.die(face, colour)) for face in (None, *range(1, 7))],
        }
        for colour in COLOURS
    }
    return {
        "colours": colours,
        "board": markup(artwork.board(Rules())),
        "middle": MIDDLE,
        "bursts": {kind: markup(burst) for kind, burst in artwork.BURSTS.items()},
        "medals": {place: markup(artwork.medal(place)) for place in ORDINALS.values()},
    }


def seat_of(rules: Rules, player: int) -> Json:
    colours = colours_of(Position.start(rules), player)
    partner = commentary.partner_of(rules, colours[0])
    return {"colours": colours, "partner": partner, "team": teams_of(rules)[player]}


def table(game: Game) -> Json:
    """What stays the same through one game."""
    rules = game.rules
    names = game.players
    topics = rules.describe().split("\n- ")[1:]
    return {
        "board": markup(artwork.board(rules)),
        "rules": rules.to_dict(),
        "rulesSummary": rules.summary(),
        "rulesText": [topic.split(": ", 1) for topic in topics],
        "players": [
            seat_of(rules, player) | {"name": names[player], "label": label}
            for player, label in enumerate(labels(names))
        ],
    }


def frames(game: Game, first: int = 0) -> list[Json]:
    """Frame 0 is the start, and frame n follows roll n."""
    moments = [Moment(turn.after, recent=[turn]) for turn in game.turns[max(first - 1, 0) :]]
    if first == 0:
        moments.insert(0, Moment(game.start))
    if moments and game.forfeit:
        moments[-1] = Moment.last_of(game)
    return [_frame(moment, game.winners if moment.is_over else ()) for moment in moments]


def _frame(moment: Moment, winners: Sequence[int]) -> Json:
    position = moment.position
    turn = moment.recent[-1] if moment.recent else None
    coordinates = spots(position.pieces)
    return {
        "pieces": {
            colour: [
                {"spot": _rounded(coordinates[colour, piece]), "where": _where(progress)}
                for piece, progress in enumerate(own)
            ]
            for colour, own in position.pieces.items()
        },
        "standings": [_standing(moment, player) for player in range(position.rules.players)],
        "toMove": position.to_move,
        "player": position.player,
        "occasion": commentary.occasion(turn),
        "isOver": moment.is_over,
        "winners": winners,
        "headline": moment.headline,
        "forfeit": moment.forfeit and moment.forfeit.reason,
        "turn": turn and _turn(turn),
    }


def _rounded(numbers: Iterable[float]) -> list[float]:
    return [round(number, 3) for number in numbers]


def _where(progress: int) -> str:
    return {YARD: "in the yard", HOME: "home"}.get(progress, f"{HOME - progress} from home")


def _standing(moment: Moment, player: int) -> Json:
    position = moment.position
    own = [at for colour in colours_of(position, player) for at in position.pieces[colour]]
    return {
        "place": moment.place_of(player),
        "home": f"{own.count(HOME)}/{len(own)}",
        "travelled": round(sum(at - YARD for at in own) / (len(own) * (HOME - YARD)), 3),
    }


def _turn(turn: Turn) -> Json:
    colour, move = turn.colour, turn.move
    return {
        "colour": colour,
        "die": turn.die,
        "piece": turn.piece,
        "text": commentary.describe(turn),
        "legs": [
            {"kind": kind, "who": who, "path": [*map(_rounded, path)]}
            for kind, who, path in legs(turn)
        ],
        "footprints": footprints(colour, move) if move else [],
        "arrow": markup(marks.detour(colour, move, artwork.WHITE)) if move else "",
    }


def choices(position: Position, die: int | None) -> Json:
    """Each legal move with a roll that waits, and why each other piece cannot use it."""
    if die is None:
        return {"die": None, "moves": [], "stuck": {}}
    colour = position.to_move
    moves = [
        {
            "piece": move.piece,
            "start": move.start,
            "text": commentary.deed(position, die, move),
            "landings": landings(colour, move),
            "arrow": markup(marks.detour(colour, move, artwork.SKY)),
            "isRepelled": move.repelled,
        }
        for move in position.moves(die)
    ]
    others = sorted(set(range(position.rules.pieces)) - set(position.legal_moves(die)))
    stuck = {piece: commentary.why_stuck(position, die, piece) for piece in others}
    return {"die": die, "moves": moves, "stuck": stuck}


def hint(position: Position, die: int) -> Json:
    """The champion's win chance for the mover after each legal move, and tags for the board."""
    chances = champion().move_values(position, die)
    # Pieces that stand together make the same move, so only the first of them gets a tag.
    by_square = {move.start: move.piece for move in reversed(position.moves(die))}
    texts = {piece: f"{piece + 1}: {chances[piece]:.1%}" for piece in sorted(by_square.values())}
    paints = {piece: marks.BEST for piece in texts if chances[piece] == max(chances.values())}
    tags = [
        {"piece": piece, "at": at, "size": (width, marks.TAG_HEIGHT), "artwork": markup(drawing)}
        for piece, at, width, drawing in marks.tags(position, die, texts, paints)
    ]
    return {"chances": chances, "tags": tags}


def judged(game: Game) -> GameAnalysis:
    """The champion's analysis of a game that is short enough to show."""
    check_length(game)
    return ludo_agents.analyse(game, champion())


def replay(analysis: GameAnalysis) -> Json:
    """A whole game, with the judge's opinion of it."""
    game = analysis.game
    return {
        "table": table(game),
        "frames": frames(game),
        "chances": [_rounded(row) for row in analysis.chances],
        "blunders": [_blunder(game, each) for each in analysis.decisions if each.blunder],
        "exactFrom": analysis.exact_from,
        "record": game.to_json(),
    }


def _blunder(game: Game, decision: Decision) -> Json:
    position = game.turns[decision.turn].before
    played, best = decision.played, decision.best
    notes = {piece: f"{chance:.1%}" for piece, chance in decision.values.items()}
    return {
        "roll": decision.turn + 1,
        "player": decision.player,
        "played": played,
        "best": best,
        "loss": decision.loss,
        "chances": dict(decision.values),
        "marks": [*map(markup, marks.decision(position, decision.die, played, best, notes))],
    }


def form_controls() -> Json:
    """What the set-up form offers. The house rules are every option but the number of players."""
    topics: dict[str, list[Json]] = {}
    for name, row in OPTIONS.items():
        fields = topics.setdefault(row.topic, [])
        if name == "players":
            continue
        # A switch may explain only its "on" state.
        explanation = next(choice.help for choice in row.choices if choice.help)
        when_on = f"When on, {explanation[0].lower()}{explanation[1:]}"
        choices = [
            {"value": choice.value, "label": choice.label, "help": choice.help or when_on}
            for choice in row.choices
        ]
        fields.append({"name": name, "label": row.label, "choices": choices})
    return {
        "counts": CHOICES["players"],
        "presets": list(PRESETS),
        "topics": [{"title": title, "fields": fields} for title, fields in topics.items()],
    }


def changed_form(rules: Rules, changes: Mapping[str, Any]) -> tuple[Rules, Json]:
    """The rules after a change to the set-up form, and what the form then shows."""
    kept = _size_of(rules) if "preset" in changes else rules.to_dict()
    rules, adjusted = _nearest_allowed(kept | dict(changes), fixed=set(changes))
    presets = (name for name in PRESETS if Rules.preset(name, **_size_of(rules)) == rules)
    preset = next(presets, None)
    sentences = [
        f"{OPTIONS[name].label} is now {OPTIONS[name].choice(value).label.lower()}."
        for name, value in adjusted
    ]
    return rules, {
        "rules": rules.to_dict(),
        "preset": preset,
        "help": PRESET_HELP[preset] if preset else rules.summary(),
        "adjusted": " ".join(sentences),
        "seats": [seat_of(rules, player) for player in range(rules.players)],
    }


def _size_of(rules: Rules) -> dict[str, Any]:
    return {name: getattr(rules, name) for name in _SIZE_OPTIONS}


def _nearest_allowed(
    wanted: dict[str, Any], fixed: set[str]
) -> tuple[Rules, tuple[tuple[str, Any], ...]]:
    """These rules, or if they do not go together, those with the fewest other options changed."""
    try:
        return Rules.from_dict(wanted), ()
    except LudoError:
        others = [
            (name, value)
            for name in CHOICES.keys() - fixed
            for value in CHOICES[name]
            if value != wanted.get(name)
        ]
        others.sort(key=lambda change: (_distance(wanted, *change), change[0]))
        for adjusted in itertools.chain(zip(others), itertools.combinations(others, 2)):
            with suppress(LudoError):
                return Rules.from_dict(wanted | dict(adjusted)), adjusted
        raise


def _distance(wanted: Mapping[str, Any], name: str, value: object) -> int:
    """How far a change moves an option that is a number. For any other, 0."""
    was = wanted.get(name)
    return abs(value - was) if isinstance(value, int) and isinstance(was, int) else 0
