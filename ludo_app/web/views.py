"""Games as the page receives them: spots and sentences, so that it needs to know no rule."""

import functools
from typing import Any

import ludo_agents
from ludo_agents.search.expectimax import SearchAgent
from ludo_app.web.house_rules import summary
from ludo_env import Game, LudoError, Position
from ludo_env.core.board import COLOURS, HOME, PIECES, YARD
from ludo_env.core.grid import yard_centre
from ludo_env.render import artwork, layout
from ludo_env.render.commentary import ORDINALS, colours_of, deed, describe, headline, why_stuck
from ludo_env.render.names import short_names
from ludo_env.render.svg import markup
from ludo_env.rules import teams_of
from ludo_env.turn import Turn

MAX_REPLAY_ROLLS = 5000
LONGEST_NAME = 18

Json = dict[str, Any]


@functools.cache
def champion() -> SearchAgent:
    agent = ludo_agents.load("champion")
    assert isinstance(agent, SearchAgent)
    return agent


def art() -> Json:
    """The drawings and landmarks that are the same in every game."""
    colours = {
        colour: {
            "paint": artwork.PAINTS[colour].main,
            "ink": artwork.PAINTS[colour].ink,
            "yard": yard_centre(colour),
            "name": layout.name_centre(colour),
            "emblem": markup(artwork.piece(colour)),
            "halo": markup(artwork.halo(colour)),
            "pieces": [markup(artwork.piece(colour, number)) for number in range(PIECES)],
            "dice": [markup(artwork.die(face, colour)) for face in (None, *range(1, 7))],
        }
        for colour in COLOURS
    }
    return {
        "colours": colours,
        "board": markup(artwork.board()),
        "middle": layout.MIDDLE,
        "burst": markup(artwork.BURST),
        "medals": {place: markup(artwork.medal(place)) for place in ORDINALS.values()},
    }


def seating(game: Game) -> Json:
    """What stays the same through one game."""
    rules, labels = game.rules, short_names(game.players, LONGEST_NAME)
    return {
        "board": markup(artwork.board_for(rules)),
        "rules": rules.to_dict(),
        "rulesSummary": summary(rules),
        "players": [
            {
                "name": name,
                "label": labels[player],
                "colours": colours_of(game.start, player),
                "team": teams_of(rules)[player],
            }
            for player, name in enumerate(game.players)
        ],
    }


def frames(game: Game, first: int = 0) -> list[Json]:
    """Frame 0 is the start, and frame n follows roll n."""
    later = [_frame(turn.after, _turn(turn)) for turn in game.turns[max(first - 1, 0) :]]
    return later if first else [_frame(game.start, None), *later]


def _frame(position: Position, turn: Json | None) -> Json:
    spots = layout.spots(position.pieces)
    return {
        "pieces": {
            colour: [
                {"spot": [round(x, 3) for x in spots[colour, piece]], "where": _where(progress)}
                for piece, progress in enumerate(own)
            ]
            for colour, own in position.pieces.items()
        },
        "standings": [_standing(position, player) for player in range(position.rules.players)],
        "toMove": position.to_move,
        "player": position.player,
        "winner": position.winner,
        "winners": position.winners,
        "headline": headline(position),
        "turn": turn,
    }


def _where(progress: int) -> str:
    return {YARD: "in the yard", HOME: "home"}.get(progress, f"{HOME - progress} from home")


def _standing(position: Position, player: int) -> Json:
    own = [at for colour in colours_of(position, player) for at in position.pieces[colour]]
    return {
        "place": ORDINALS[position.places[player]],
        "home": f"{own.count(HOME)}/{len(own)}",
        "travelled": round(sum(at - YARD for at in own) / (len(own) * (HOME - YARD)), 3),
    }


def _turn(turn: Turn) -> Json:
    return {
        "colour": turn.colour,
        "die": turn.die,
        "piece": turn.piece,
        "route": layout.route(turn),
        "victim": layout.sent_to_yard(turn),
        "text": describe(turn),
    }


def moves(position: Position, die: int) -> list[Json]:
    """Each legal move. Those with the same `outcome` differ only in which piece is which."""
    turns = (Turn(position, die, n, position.play(die, n)) for n in position.legal_moves(die))
    return [
        {
            "piece": turn.piece,
            "target": layout.route(turn)[-1],
            "text": deed(turn),
            "outcome": str(sorted(turn.after.pieces[turn.colour])),
        }
        for turn in turns
    ]


def stuck(position: Position, die: int) -> dict[int, str]:
    """Why each of the mover's other pieces cannot use the roll."""
    others = set(range(position.rules.pieces)) - set(position.legal_moves(die))
    return {piece: why_stuck(position, die, piece) for piece in sorted(others)}


def replay(game: Game) -> Json:
    """A whole game, with the champion's opinion of it."""
    if len(game.turns) > MAX_REPLAY_ROLLS:
        raise LudoError(f"the page shows at most {MAX_REPLAY_ROLLS:,} rolls of a game")
    analysis = ludo_agents.analyse(game, champion())
    blunders = [
        {
            "roll": decision.turn + 1,
            "player": decision.player,
            "played": decision.played,
            "best": decision.best,
            "loss": decision.loss,
            "moves": [
                move | {"chance": decision.values[move["piece"]]}
                for move in moves(game.turns[decision.turn].before, decision.die)
            ],
        }
        for decision in analysis.decisions
        if decision.blunder
    ]
    return {
        "table": seating(game),
        "frames": frames(game),
        "chances": [[round(chance, 4) for chance in row] for row in analysis.chances],
        "blunders": blunders,
        "exactFrom": analysis.exact_from,
        "record": game.to_json(),
    }
