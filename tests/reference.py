"""The rules and the bots again, plain and slow, from docs/rules.md. It shares no code with the
engine: pieces stand on numbered squares, and every question is a loop."""

from fractions import Fraction

ORDER = ["red", "green", "yellow", "blue"]
SAFE = {0, 8, 13, 21, 26, 34, 39, 47}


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


def rival_block(rules, pieces, colour, where):
    if rules.blocks == "shelter" or (where in SAFE and not rules.safe_square_blocks):
        return False
    owners = [owner(rules, c) for c, _ in rivals_on(rules, pieces, colour, where)]
    return len(owners) != len(set(owners))


def end_of_move(rules, pieces, colour, piece, die):
    start = pieces[colour][piece]
    if start == 56 or (start == -1 and die not in rules.entry_rolls):
        return None
    end = 0 if start == -1 else start + die
    if end > 56:
        if rules.exact_finish:
            return None
        end = 56
    if rules.blocks == "forbidden":
        there = standing_on(pieces, square(colour, end))
        on_own = any(owner(rules, c) == owner(rules, colour) for c, _ in there)
        return None if on_own or (end != 56 and end in pieces[colour]) else end
    route = range(start + 1, end + 1) if rules.blocks == "wall" else [end]
    if any(rival_block(rules, pieces, colour, square(colour, step)) for step in route):
        return None
    return end


def victim(rules, pieces, colour, end):
    there = rivals_on(rules, pieces, colour, square(colour, end))
    return there[0] if len(there) == 1 and square(colour, end) not in SAFE else None


def moves(rules, pieces, colour, sixes, die):
    """Where each legal piece would end."""
    if die == 6 and sixes == 2:
        return {}
    ends = {n: end_of_move(rules, pieces, colour, n, die) for n in range(rules.pieces)}
    ends = {n: end for n, end in ends.items() if end is not None}
    captures = {n: end for n, end in ends.items() if victim(rules, pieces, colour, end)}
    return captures if rules.forced_capture and captures else ends


def all_home(own):
    return all(progress == 56 for progress in own)


def play(rules, pieces, colour, sixes, last_moved, die, piece):
    """The next (pieces, colour to move, sixes, last moved, winner)."""
    pieces = {c: list(own) for c, own in pieces.items()}
    if die == 6 and sixes == 2:
        again = False
        if rules.three_sixes == "send_back" and last_moved is not None:
            pieces[colour][last_moved] = (
                -1 if pieces[colour][last_moved] <= 50 else pieces[colour][last_moved]
            )
    elif piece is None:
        again = die == 6 and rules.unused_six_bonus
    else:
        end = end_of_move(rules, pieces, colour, piece, die)
        hit = victim(rules, pieces, colour, end)
        if hit:
            pieces[hit[0]][hit[1]] = -1
        pieces[colour][piece] = end
        last_moved = piece
        again = die == 6 or (hit and rules.capture_bonus) or (end == 56 and rules.home_bonus)
    pieces = {c: tuple(own) for c, own in pieces.items()}
    player = owner(rules, colour)
    if all(all_home(own) for c, own in pieces.items() if owner(rules, c) == player):
        return pieces, colour, 0, None, player
    if again and not all_home(pieces[colour]):
        if die != 6 or rules.three_sixes == "ignore":
            return pieces, colour, 0, None, None
        remembered = last_moved if rules.three_sixes == "send_back" else None
        return pieces, colour, sixes + 1, remembered, None
    order = colours(rules)
    following = (order * 2)[order.index(colour) + 1 :]
    return pieces, next(c for c in following if not all_home(pieces[c])), 0, None, None


def places(rules, pieces):
    keys = []
    for player in range(2 if rules.teams else rules.players):
        own = [p for c in pieces if owner(rules, c) == player for p in pieces[c]]
        keys.append((own.count(56), sum(p + 1 for p in own)))
    return tuple(1 + sum(other > key for other in keys) for key in keys) * (1 + rules.teams)


def normal(rules, pieces, colour, ends):
    kinds = [
        [n for n in ends if victim(rules, pieces, colour, ends[n])],
        [n for n in ends if ends[n] == 56],
        [n for n in ends if pieces[colour][n] == -1],
        list(ends),
    ]
    return max(next(kind for kind in kinds if kind), key=ends.get)


def risk(rules, pieces, colour, progress):
    where = square(colour, progress)
    if where is None or where in SAFE:
        return 0
    escape = Fraction(1)
    for rival, own in pieces.items():
        if owner(rules, rival) != owner(rules, colour):
            hits = {d for d in range(1, 7) for p in own if p >= 0 and square(rival, p + d) == where}
            escape *= 1 - Fraction(len(hits), 6)
    return 1 - escape


def hard_score(rules, pieces, colour, piece, q):
    p = pieces[colour][piece]
    others = [progress for n, progress in enumerate(pieces[colour]) if n != piece]
    risk_p, risk_q = risk(rules, pieces, colour, p), risk(rules, pieces, colour, q)
    hit = victim(rules, pieces, colour, q)
    terms = [
        (hit, hit and 60 + Fraction(3, 2) * pieces[hit[0]][hit[1]]),
        (p == -1, 45),
        (p <= 50 < q, 30),
        (q == 56, 15),
        (p > 50, -15),
        (square(colour, q) in SAFE, 10),
        (square(colour, p) in SAFE, -6),
        (q <= 50 and others.count(q) == 1, 12),
        (0 <= p <= 50 and others.count(p) == 1, -12 - risk_p * (30 + 2 * p)),
        (others.count(p) == 0, risk_p * (40 + 3 * p)),
        (others.count(q) == 0, -risk_q * (40 + 3 * q)),
        (True, Fraction(q, 5)),
    ]
    return sum(term for applies, term in terms if applies)


def hard(rules, pieces, colour, ends):
    return max(ends, key=lambda piece: hard_score(rules, pieces, colour, piece, ends[piece]))
