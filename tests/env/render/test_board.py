"""What a single frame shows, in pixels, text and SVG."""

import copy
import itertools
import math
import pickle
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image, ImageColor

from ludo_env import Game, LudoError, Position, Rules, Turn
from ludo_env.core.board import COLOURS, TRACK_CENTRES, centre_of, yard_centre
from ludo_env.render import artwork, marks
from ludo_env.render.artwork import FLAME, GOLD, PAINTS, SEA, STAR, VIOLET, WHITE
from ludo_env.render.commentary import describe, short_names, why_stuck, without_folders
from ludo_env.render.picture import patches, picture
from ludo_env.render.renderer import Renderer, Window
from ludo_env.render.scene import Annotation, Moment, game_frames, turn_frames
from ludo_env.render.text import board_text

EMPTY = (-1, -1, -1, -1)
SVG = "{http://www.w3.org/2000/svg}"


def position(to_move="red", rules=None, sixes=0, last_moved=None, **pieces):
    rules = rules or Rules()
    return Position(rules, dict.fromkeys(rules.colours, EMPTY) | pieces, to_move, sixes, last_moved)


def turn(before, die, piece):
    return Turn(before, die, piece, before.play(die, piece))


def render(mode, at, *turns, die=None, names=None):
    renderer = Renderer(mode, at.rules, names)
    for each in turns:
        renderer.show(each)
    return renderer.render(at, die)


def paint_at(frame, x, y):
    return "#{:02x}{:02x}{:02x}".format(*frame[round((y + 0.5) * 40), round((x + 0.5) * 40)])


def cell_at(text, x, y):
    return text.splitlines()[int(y)][3 * int(x) : 3 * int(x) + 3].strip()


def has_paint(frame, paint):
    return (frame == ImageColor.getrgb(paint)).all(axis=2).any()


def squares_where_the_engine_spares_a_piece():
    spared = set()
    for square, (mover, victim) in itertools.product(range(52), itertools.permutations(COLOURS, 2)):
        landing, standing = ((square - 13 * COLOURS.index(c)) % 52 for c in (mover, victim))
        if 1 <= landing <= 50 and standing <= 50:
            pieces = {mover: (landing - 1, -1, -1, -1), victim: (standing, -1, -1, -1)}
            if position(mover, **pieces).play(1, 0).pieces[victim][0] == standing:
                spared.add(square)
    return spared


def test_stars_are_drawn_on_exactly_the_squares_that_the_engine_keeps_safe():
    frame, text = render("rgb_array", position()), render("ansi", position())
    outlines = (
        [tuple(map(float, pair.split(","))) for pair in polygon.get("points").split()]
        for polygon in ElementTree.fromstring(position()._repr_svg_()).iter(f"{SVG}polygon")
    )
    svg_stars = {
        tuple(np.mean(points, axis=0).round(1)) for points in outlines if len(points) == 10
    }
    squares = list(enumerate(TRACK_CENTRES))

    safe = squares_where_the_engine_spares_a_piece()
    assert len(safe) == 8
    assert {n for n, centre in squares if paint_at(frame, *centre) in (STAR, WHITE)} == safe
    assert {n for n, centre in squares if cell_at(text, *centre) == "*"} == safe
    assert {TRACK_CENTRES.index(centre) for centre in svg_stars} == safe


@pytest.mark.parametrize("colour", COLOURS)
def test_a_colour_walks_from_beside_its_yard_to_the_middle_without_a_gap(colour):
    path = [centre_of(colour, progress) for progress in range(56)]
    assert len(set(path)) == 56
    assert all(math.dist(a, b) < 1.5 for a, b in itertools.pairwise(path))
    assert math.dist(path[0], yard_centre(colour)) < 4
    assert math.dist(path[-1], artwork.MIDDLE) == 2
    frame = render("rgb_array", position())
    assert {paint_at(frame, *centre) for centre in path[51:]} == {PAINTS[colour].main}


@pytest.mark.parametrize("count", [2, 3, 4, 5, 9, 16])
def test_pieces_that_share_a_square_stay_inside_it_and_apart(count):
    on_the_star = [(8 - 13 * (n // 4)) % 52 if n < count else -1 for n in range(16)]
    pieces = {colour: on_the_star[4 * n : 4 * n + 4] for n, colour in enumerate(COLOURS)}
    spots = artwork.spots(position(**pieces).pieces)
    crowd = [spot for spot in spots.values() if math.dist(spot[:2], TRACK_CENTRES[8]) < 0.6]
    assert len(crowd) == count
    assert all(
        math.dist(a[:2], b[:2]) > 0.75 * a.scale for a, b in itertools.combinations(crowd, 2)
    )


def test_text_names_every_piece_and_the_waiting_roll():
    at = position("green", red=(3, 8, 56, -1), green=(5, 5, 47, 52), blue=(2, 2, 2, -1))
    text = render("ansi", at, die=4)
    assert text.isascii()
    assert "\x1b" not in text
    assert [cell_at(text, *TRACK_CENTRES[n]) for n in (3, 8, 18, 41)] == ["R1", "R+G", "G12", "Bx3"]
    assert cell_at(text, *artwork.MIDDLE) == "[4]"
    assert "Together: R2 G3, B1 B2 B3" in text
    assert text.endswith("Green to play a 4")


def test_text_has_colours_for_a_terminal(monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    assert "48;" in render("ansi", position())


def test_a_picture_shows_the_turn_the_die_and_a_capture():
    capture = turn(position(red=(17, -1, -1, -1), green=(9, -1, -1, -1)), 5, 0)
    frame = render("rgb_array", capture.after, capture)
    assert (frame.shape, frame.dtype) == ((704, 640, 3), np.uint8)
    assert has_paint(frame, FLAME)
    assert not has_paint(render("rgb_array", capture.after), FLAME)
    assert paint_at(frame, *TRACK_CENTRES[19]) == PAINTS["red"].dark  # The trail.
    assert paint_at(frame, *artwork.MIDDLE) == PAINTS["red"].dark  # The middle pip of a five.
    assert paint_at(frame, 3, 0.06) == WHITE != paint_at(frame, 12, 0.06)  # Red's yard glows.
    assert len(np.unique(frame.reshape(-1, 3), axis=0)) > 1000  # Edges are blended.


def test_the_end_shows_every_place():
    at = position(red=(56, 56, 56, 55), green=(56, 3, -1, -1)).play(1, 3)
    assert has_paint(render("rgb_array", at)[:260, :260], GOLD)
    lines = render("ansi", at).splitlines()
    assert [line[:3] for line in lines[15:19]] == ["1st", "2nd", "3rd", "3rd"]
    assert lines[-1] == "Red wins"


def test_a_frame_tells_every_roll_since_the_frame_before():
    first = turn(position(red=(0, -1, -1, -1)), 2, 0)
    second = turn(first.after, 3, None)
    third = turn(second.after, 6, 1)
    renderer = Renderer("ansi", Rules())
    renderer.show(first)
    renderer.show(second)
    text = renderer.render(second.after)
    assert "Red rolls 2" in text
    assert "Green rolls 3" in text
    assert renderer.render(second.after) == text
    renderer.show(third)
    assert "Red rolls" not in renderer.render(third.after)
    renderer.reset()
    assert "rolls" not in renderer.render(third.after)


SEND_BACK = Rules(three_sixes="send_back")
FORCED, SHELTER, TEAMS = Rules(forced_capture=True), Rules(blocks="shelter"), Rules(teams=True)
DANISH = Rules.preset("danish")


def danish(red, green=()):
    return position(rules=DANISH, red=(red, *EMPTY[1:]), green=(*green, *EMPTY)[:4])


@pytest.mark.parametrize(
    ("before", "die", "piece", "words"),
    [
        (position(), 6, 0, "Red rolls 6: piece 1 leaves the yard"),
        (position(red=(54, -1, -1, -1)), 2, 0, "Red rolls 2: piece 1 reaches home"),
        (
            position(red=(13, 0, 0, 0), green=(-1, 1, -1, -1)),
            1,
            0,
            "piece 1 captures green's piece 2",
        ),
        (position(), 3, None, "no move, a six is needed to start"),
        (position(rules=Rules(entry_rolls=(1, 6))), 3, None, "a one or a six is needed"),
        (position(red=(55, 56, 56, 56)), 3, None, "an exact roll is needed"),
        (position(red=(13, -1, -1, -1), green=(1, 1, -1, -1)), 3, None, "a block is in the way"),
        (position(sixes=2), 6, None, "a third six and loses the turn"),
        (position("red", SEND_BACK, 2, 1, red=(0, 9, 0, 0)), 6, None, "piece 2 goes back"),
        (position(), 6, 1, "leaves the yard. It earns a bonus roll"),
        (position(red=(5, -1, -1, -1)), 3, 0, "moves 3 squares and reaches safety"),
        (position(red=(5, 7, -1, -1)), 2, 0, "moves 2 squares and forms a block"),
        (position(red=(5, 5, -1, -1)), 1, 0, "moves one square and breaks a block"),
        (position(red=(49, -1, -1, -1)), 3, 0, "moves 3 squares and reaches its column"),
        (position("green", TEAMS, yellow=(56,) * 4), 3, None, "Yellow is all home, and is skipped"),
        (
            position("red", TEAMS, green=(56,) * 4, yellow=(56,) * 4),
            3,
            None,
            "to start. Green and yellow are all home, and are skipped",
        ),
        (danish(-1), 3, None, "to start. With no piece out, it gets a second try"),
        (danish(-1).play(3, None), 3, None, "With no piece out, it gets a third try"),
        (danish(13, (4, 11)), 4, 0, "star and captures green's piece 1 and green's piece 2"),
        (danish(13, (4, 4)), 4, 0, "piece 1 is repelled to its yard by a block"),
        (danish(13, (11, 11)), 4, 0, "jumps from a star and is repelled to its yard by a block"),
        (danish(18, (8,)), 3, 0, "piece 1 is repelled to its yard by a rival on a globe"),
        (danish(47), 3, 0, "jumps from a star and reaches home"),
        (danish(54), 5, 0, "piece 1 bounces back from home"),
        (danish(54), 4, 0, "piece 1 bounces back to where it stood"),
    ],
)
def test_turns_are_put_into_words(before, die, piece, words):
    assert words in describe(turn(before, die, piece))


@pytest.mark.parametrize(
    ("rules", "red", "die", "reason"),
    [
        (Rules(), (-1, 0, -1, -1), 3, "a six is needed to start"),
        (Rules(), (56, 0, -1, -1), 3, "it is home already"),
        (Rules(), (54, 0, -1, -1), 3, "an exact roll is needed"),
        (Rules(), (13, 0, -1, -1), 3, "a block is in the way"),
        (FORCED, (0, 17, -1, -1), 3, "another piece can capture, and captures are forced"),
        (FORCED, (13, 17, -1, -1), 3, "a block is in the way"),
    ],
)
def test_a_piece_that_cannot_move_has_its_reason(rules, red, die, reason):
    at = position(rules=rules, red=red, green=(1, 1, 7, -1))
    assert at.legal_moves(die) == (1,)
    assert why_stuck(at, die, 0) == reason


def test_a_capture_is_called_forced_only_when_it_barred_another_move():
    for other, ending in ((0, "piece 1 (a forced capture)."), (-1, "green's piece 1.")):
        at = position(rules=FORCED, red=(17, other, -1, -1), green=(7, -1, -1, -1))
        assert ending in describe(turn(at, 3, 0))


@pytest.mark.parametrize(
    ("rules", "globes", "stars"),
    [
        (DANISH, {0, 8}, {4, 11}),
        (Rules(star_jumps=True), {0, 8}, {4, 11}),
        (Rules(safe_squares="globes"), {0, 8}, set()),
        (Rules(safe_squares="none", star_jumps=True), set(), {4, 11}),
        (Rules(safe_squares="none"), set(), set()),
    ],
)
def test_globes_and_jumping_stars_are_drawn_where_the_rules_have_them(rules, globes, stars):
    frame, text = (render(mode, position(rules=rules)) for mode in ("rgb_array", "ansi"))
    for square, (x, y) in enumerate(TRACK_CENTRES):
        is_globe, is_star = square % 13 in globes, square % 13 in stars
        assert cell_at(text, x, y) == ("@" if is_globe else "*" if is_star else ".")
        assert (paint_at(frame, x, y) == GOLD) == is_star
        if square % 13:
            tile = frame[round(40 * y) :, round(40 * x) :][:40, :40]
            assert has_paint(tile, SEA) == is_globe


@pytest.mark.parametrize(
    ("before", "die", "legs"),
    [
        (danish(13), 4, [("walk", 13, 17), ("jump", 17, 24)]),
        (danish(13, (4, 4)), 4, [("walk", 13, 17), ("repelled", 17, -1)]),
        (
            danish(13, (4, 11, 11)),
            4,
            [("walk", 13, 17), ("captured", 17, None), ("jump", 17, 24), ("repelled", 24, -1)],
        ),
        (danish(54), 5, [("walk", 54, 53)]),
    ],
)
def test_an_animation_follows_each_part_of_a_move(before, die, legs):
    move = turn(before, die, 0)
    for leg, (kind, start, end) in zip(marks.legs(move), legs, strict=True):
        assert (leg.kind, leg.path[0][:2]) == (kind, centre_of("red", start))
        assert end is None or leg.path[-1][:2] == centre_of("red", end)
    places = [each.moment.moving.get(("red", 0)) for each in turn_frames(move, None)][:-1]
    assert all(math.dist(a[:2], b[:2]) < 1.5 for a, b in itertools.pairwise(places))
    if move.move.bounces:
        assert min(math.dist(at[:2], centre_of("red", 56)) for at in places) < 0.3


def test_a_still_shows_the_jump_and_tells_being_repelled_from_being_captured():
    jump, repelled = turn(danish(13), 4, 0), turn(danish(18, (8,)), 3, 0)
    top_of_arc = marks.arc(TRACK_CENTRES[17], TRACK_CENTRES[24])[8]
    assert paint_at(render("rgb_array", jump.after, jump), *top_of_arc) == WHITE
    assert paint_at(render("rgb_array", jump.after), *top_of_arc) != WHITE
    assert cell_at(render("ansi", jump.after, jump), *TRACK_CENTRES[17]) == "~*~"
    frame = render("rgb_array", repelled.after, repelled)
    assert has_paint(frame, VIOLET) and not has_paint(frame, FLAME)


def test_a_forfeit_ends_the_picture_and_the_offender_is_last():
    game = Game(start=position(rules=Rules(players=2), red=(30, -1, -1, -1)))
    game.record_forfeit("it chose piece 3")
    lines = board_text(Moment.last_of(game)).splitlines()
    assert [line[:3] for line in lines[15:17]] == ["2nd", "1st"]
    assert lines[-2:] == ["it chose piece 3", "Red forfeits"]


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["/home/ann/runs/ppo/", "hard", "runs/td"], ["ppo", "hard", "runs/td"]),
        (
            ["/c/ann/mine.py:Agent", "/c/bo/mine.py:Agent"],
            ["ann/mine.py:Agent", "bo/mine.py:Agent"],
        ),
        (["C:\\Users\\Zoë\\ppo\\best.safetensors"] * 2, ["ppo/best.safetensors"] * 2),
        (["~/a.py", "a.py", "work/secret/run-1", "AC/DC"], ["~/a.py", "a.py", "run-1", "AC/DC"]),
    ],
)
def test_paths_are_cut_to_names_that_stay_different(names, shown):
    assert without_folders(names) == shown


def test_teams_are_shown_and_both_winners_named():
    at = position("yellow", TEAMS, red=(56,) * 4, yellow=(56, 56, 56, 55)).play(1, 3)
    lines = render("ansi", at, names=list("abcd")).splitlines()
    assert [[*line.split()[:2], *line.split()[-3:]] for line in lines[15:19]] == [
        ["1st", "red", "with", "yellow", "a"],
        ["2nd", "green", "with", "blue", "b"],
        ["1st", "yellow", "with", "red", "c"],
        ["2nd", "blue", "with", "green", "d"],
    ]
    assert lines[-1] == "Red and yellow win"
    frame = render("rgb_array", at)
    assert has_paint(frame[:260, :260], GOLD) and has_paint(frame[380:620, 380:], GOLD)
    assert paint_at(frame, 1.75, 5.48) == PAINTS["yellow"].main  # In red's yard.
    assert paint_at(render("rgb_array", position()), 1.75, 5.48) == PAINTS["red"].main
    assert ">with blue<" in at._repr_svg_()


def test_rivals_that_share_a_square_under_shelter_all_stay_in_view():
    move = turn(position(rules=SHELTER, red=(13, -1, -1, -1), green=(2, 2, -1, -1)), 2, 0)
    assert describe(move) == "Red rolls 2: piece 1 moves 2 squares and joins sheltered rivals"
    assert "Together: R1 G1 G2" in render("ansi", move.after)
    x, y = (round(40 * each) for each in TRACK_CENTRES[15])
    square = render("rgb_array", move.after, move)[y : y + 40, x : x + 40]
    assert has_paint(square, PAINTS["red"].main) and has_paint(square, PAINTS["green"].main)
    assert not has_paint(square, FLAME)


def test_long_names_keep_what_tells_them_apart():
    runs = [
        f"experiments/december/{kind}/seed-{seed}/best.safetensors"
        for kind in ("onehot", "board")
        for seed in (0, 1)
    ]
    assert short_names(("hard", *runs), 20) == (
        *("hard", "...onehot/seed-0", "...onehot/seed-1"),
        *("...board/seed-0", "...board/seed-1"),
    )
    assert short_names((runs[0], runs[0]), 20) == (".../best.safetensors",) * 2
    alike = short_names(("a-b-" + "x" * 30, "b-a-" + "x" * 30), 20)
    assert len(set(alike)) == 2
    assert max(map(len, alike)) == 20


def test_any_name_stays_inside_its_yard():
    names = ["W" * 1000, "Zoë 龍\u2028<b>", "", "\x1b[2J"]
    plain = render("rgb_array", position(), names=[""] * 4)
    changed = (render("rgb_array", position(), names=names) != plain).any(axis=2)
    assert changed.any()
    assert not changed[:, :30].any()
    assert not changed[:, 250:390].any()
    assert "\x1b" not in render("ansi", position(), names=names)


def test_names_keep_their_accents_and_alphabets():
    names = ["Zoe", "Zoë", "Zoé", "Łukasz", "Lukasz", "Nguyễn", "Nguyên", "Юля", "Аня", "龍龍龍"]
    frames = [render("rgb_array", position(), names=[name] * 4) for name in names]
    assert len({frame.tobytes() for frame in frames}) == len(names)
    as_macos_writes_it = render("rgb_array", position(), names=["Zoe\u0308"] * 4)
    assert np.array_equal(as_macos_writes_it, frames[1])


def test_a_caption_made_of_words_is_the_picture_of_the_whole_line():
    def shown(at):
        label = artwork.Label("Red rolls 6: a forced jump.", at, 0.46, WHITE, "start", bold=False)
        stamp = artwork.Stamp((label,), 2 - at[0], 18)
        return picture(Moment(position(), annotation=Annotation(over=(stamp,), panel_height=2)))

    assert shown((0, 0)) == shown((1, 0))  # Only a label at the origin is taken apart.


def test_the_patches_of_an_animation_add_up_to_its_pictures():
    game = Game(seed=4, start=danish(13, (4, 11)))
    for _ in range(12):
        game.play(next(iter(game.position.legal_moves(game.roll())), None))
    moments = [frame.moment for frame in game_frames(game, between=2)]
    moments.append(moments[-1])
    shown = Image.new("RGB", (320, 352))
    for moment, (image, left, top) in zip(moments, patches(moments, 20), strict=True):
        shown.paste(image, (left, top))
        assert shown == picture(moment, 20)


def test_a_notebook_gets_an_svg_with_every_piece():
    at = position(rules=Rules(players=2, pieces=2), red=(-1, 4), yellow=(56, 9))
    svg = ElementTree.fromstring(at._repr_svg_())
    words = [text.text for text in svg.iter(f"{SVG}text")]
    assert svg.find(f"{SVG}title").text == str(at)
    assert sorted(filter(str.isdigit, words)) == ["1", "1", "2", "2"]
    assert "Red to roll" in words


def test_the_window_shows_the_same_picture_and_can_be_closed_and_copied(monkeypatch):
    pygame = pytest.importorskip("pygame")
    monkeypatch.setattr(Window, "is_visible", Window.is_open)  # There is no display.
    move = turn(position(), 6, 2)
    renderer = Renderer("human", Rules())
    renderer.show(move)
    assert renderer.render(move.after) is None
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(shown, render("rgb_array", move.after, move))
    assert isinstance(pickle.loads(pickle.dumps(copy.deepcopy(renderer))), Renderer)

    pygame.event.post(pygame.event.Event(pygame.QUIT))
    renderer.render(move.after)
    renderer.show(move)
    assert not pygame.display.get_init()
    renderer.close()


def test_with_no_display_the_human_mode_says_so_once_and_draws_nothing(monkeypatch):
    pytest.importorskip("pygame")
    monkeypatch.setattr(
        "ludo_env.render.renderer.picture", lambda *_: pytest.fail("it drew off screen")
    )
    move, renderer = turn(position(), 6, 2), Renderer("human", Rules())
    with pytest.warns(UserWarning, match="there is no display") as warned:
        renderer.show(move)
        renderer.render(move.after)
    assert sum("no display" in str(each.message) for each in warned) == 1


def test_an_unknown_mode_gets_the_nearest():
    with pytest.raises(LudoError, match="Did you mean 'rgb_array'"):
        Renderer("rgb-arrray", Rules())
