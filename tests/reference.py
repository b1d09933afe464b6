"""The rules and the bots again, plain and slow, from docs/rules.md. It shares no code with the
engine: pieces stand on numbered squares, and every question is a loop."""

from fractions import Fraction
from typing import NamedTuple

ORDER = ["red", "green", "yellow", "blue"]
SAFE = {0, 8, 13, 21, 26, 34, 39, 47}
GLOBES = {8, 21, 34, 47}
JUMPS = {4: 11, 11: 17, 17: 24, 24: 30, 30: 37, 37: 43, 43: 50, 50: 56}


class Outcome(NamedTuple):
    end: int
    victims: list
    landings: list


def colours(rules):
    if rules.two_colours:
        return ORDER
    return ["red", "yellow"] if rules.players == 2 else ORDER[: rules.players]


def owner(rules, colour):
    """The player, or under teams the lower partner."""
    return colours(rules).index(colour) % (2 if rules.teams else rules.players)


def square(colour, progress):
    return (13 * ORDER.index(colour) + progress) % 52 if 0 <= progress <= 50 else None


def standing_on(pieces, where):
    if where is None:
        return []
    return [(c, n) for c, own in pieces.items() for n, p in enumerate(own) if square(c, p) == where]


def rivals_on(rules, pieces, colour, where):
    return [
        (c, n) for c, n in standing_on(pieces, where) if owner(rules, c) != owner(rules, colour)
    ]


def protected(rules, colour, where):
    if rules.safe_squares == "globes":
        return where in GLOBES or where == square(colour, 0)
    return rules.safe_squares == "shared" and where in SAFE


def may_hold_block(rules, where):
    is_safe = where in SAFE and rules.safe_squares != "none"
    return where is not None and (
        rules.safe_square_blocks or rules.blocks == "shelter" or not is_safe
    )


def rival_block(rules, pieces, colour, where):
    owners = [owner(rules, c) for c, _ in rivals_on(rules, pieces, colour, where)]
    return may_hold_block(rules, where) and len(owners) != len(set(owners))


def may_land(rules, pieces, colour, piece, progress):
    where = square(colour, progress)
    if rules.blocks == "forbidden":
        on_own = any(owner(rules, c) == owner(rules, colour) for c, _ in standing_on(pieces, where))
        others = [p for n, p in enumerate(pieces[colour]) if n != piece]
        return not on_own and (progress == 56 or progress not in others)
    return rules.blocks in ("shelter", "repel") or not rival_block(rules, pieces, colour, where)


def repels(rules, pieces, colour, where):
    guards = [c for c, _ in rivals_on(rules, pieces, colour, where) if protected(rules, c, where)]
    return (rules.safe_squares == "globes" and bool(guards)) or (
        rules.blocks == "repel" and rival_block(rules, pieces, colour, where)
    )


def outcome(rules, pieces, colour, piece, die):
    """What the piece's move would do, or None if it may not move."""
    start = pieces[colour][piece]
    if start == 56 or (start == -1 and die not in rules.entry_rolls):
        return None
    first = 0 if start == -1 else start + die
    if first > 56:
        if rules.exact_finish and not rules.bounce:
            return None
        first = 56 - (first - 56) if rules.bounce else 56
    passed = range(start + 1, first) if rules.blocks == "wall" else []
    if any(rival_block(rules, pieces, colour, square(colour, step)) for step in passed):
        return None
    landings = [first, JUMPS[first]] if rules.star_jumps and first in JUMPS else [first]
    if not all(may_land(rules, pieces, colour, piece, landing) for landing in landings):
        return None
    end, victims = landings[-1], []
    for where in (square(colour, landing) for landing in landings):
        there = rivals_on(rules, pieces, colour, where)
        if len(there) == 1 and not protected(rules, there[0][0], where):
            victims += there
        if repels(rules, pieces, colour, where):
            end = -1
    return Outcome(end, victims, landings)


def moves(rules, pieces, colour, sixes, die):
    """Each legal piece's outcome."""
    if die == 6 and sixes == 2:
        return {}
    found = {n: outcome(rules, pieces, colour, n, die) for n in range(rules.pieces)}
    found = {n: move for n, move in found.items() if move}
    captures = {n: move for n, move in found.items() if move.victims}
    return captures if rules.forced_capture and captures else found


def all_home(own):
    return all(progress == 56 for progress in own)


def play(rules, pieces, colour, sixes, last_moved, tried, die, piece):
    """The next (pieces, colour to move, sixes, last moved, tried, winner)."""
    pieces = {c: list(own) for c, own in pieces.items()}
    if die == 6 and sixes == 2:
        again = False
        sends_back = rules.three_sixes == "send_back" and last_moved is not None
        if sends_back and pieces[colour][last_moved] <= 50:
            pieces[colour][last_moved] = -1
    elif piece is None:
        again = die == 6 and rules.six_bonus and rules.unused_six_bonus
        if not again and set(pieces[colour]) <= {-1, 56}:
            tried += 1
            again = tried < rules.tries
    else:
        end, victims, _ = outcome(rules, pieces, colour, piece, die)
        for rival, number in victims:
            pieces[rival][number] = -1
        pieces[colour][piece] = end
        last_moved, tried = piece, 0
        again = (
            (die == 6 and rules.six_bonus)
            or (victims and rules.capture_bonus)
            or (end == 56 and rules.home_bonus)
        )
    pieces = {c: tuple(own) for c, own in pieces.items()}
    player = owner(rules, colour)
    if all(all_home(own) for c, own in pieces.items() if owner(rules, c) == player):
        return pieces, colour, 0, None, 0, player
    if again and not all_home(pieces[colour]):
        if die != 6 or rules.three_sixes == "ignore" or not rules.six_bonus:
            return pieces, colour, 0, None, tried, None
        remembered = last_moved if rules.three_sixes == "send_back" else None
        return pieces, colour, sixes + 1, remembered, tried, None
    order = colours(rules)
    following = (order * 2)[order.index(colour) + 1 :]
    return pieces, next(c for c in following if not all_home(pieces[c])), 0, None, 0, None


def snapshot(position):
    """A `Position` in the form that `play` gives."""
    memory = position.sixes, position.last_moved, position.tried
    return dict(position.pieces), position.to_move, *memory, position.winner


def places(rules, pieces):
    keys = []
    for player in range(2 if rules.teams else rules.players):
        own = [p for c in pieces if owner(rules, c) == player for p in pieces[c]]
        keys.append((own.count(56), sum(p + 1 for p in own)))
    return tuple(1 + sum(other > key for other in keys) for key in keys) * (1 + rules.teams)


def shots(rules, pieces, colour, piece):
    """For each rival colour, how many faces of its die would let it capture this piece."""
    return [
        sum(
            any(
                (colour, piece) in move.victims
                for move in moves(rules, pieces, rival, 0, die).values()
            )
            for die in range(1, 7)
        )
        for rival in pieces
        if owner(rules, rival) != owner(rules, colour)
    ]


def normal(rules, pieces, colour, moves):
    kinds = [
        [n for n in moves if moves[n].victims],
        [n for n in moves if moves[n].end == 56],
        [n for n in moves if pieces[colour][n] == -1 and moves[n].end != -1],
        list(moves),
    ]
    return max(next(kind for kind in kinds if kind), key=lambda n: moves[n].end)


def risk(rules, pieces, colour, progress):
    where = square(colour, progress)
    if where is None or protected(rules, colour, where):
        return 0
    escape = Fraction(1)
    for rival, own in pieces.items():
        if owner(rules, rival) != owner(rules, colour):
            hits = {d for d in range(1, 7) for p in own if p >= 0 and square(rival, p + d) == where}
            escape *= 1 - Fraction(len(hits), 6)
    return 1 - escape


def hard_score(rules, pieces, colour, piece, move):
    p, q = pieces[colour][piece], move.end
    captures = sum(60 + Fraction(3, 2) * pieces[rival][n] for rival, n in move.victims)
    if q == -1:
        return captures - 60 - Fraction(3, 2) * p
    others = [progress for n, progress in enumerate(pieces[colour]) if n != piece]
    risk_p, risk_q = risk(rules, pieces, colour, p), risk(rules, pieces, colour, q)
    terms = [
        (p == -1, 45),
        (p <= 50 < q, 30),
        (q == 56, 15),
        (p > 50, -15),
        (protected(rules, colour, square(colour, q)), 10),
        (protected(rules, colour, square(colour, p)), -6),
        (q <= 50 and others.count(q) == 1, 12),
        (0 <= p <= 50 and others.count(p) == 1, -12 - risk_p * (30 + 2 * p)),
        (others.count(p) == 0, risk_p * (40 + 3 * p)),
        (others.count(q) == 0, -risk_q * (40 + 3 * q)),
        (True, Fraction(q, 5)),
    ]
    return captures + sum(term for applies, term in terms if applies)


def hard(rules, pieces, colour, moves):
    return max(moves, key=lambda piece: hard_score(rules, pieces, colour, piece, moves[piece]))
