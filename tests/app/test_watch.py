"""`ludo watch`, and the files that it writes."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image, ImageSequence
from typer.testing import CliRunner

from ludo_app.cli import app
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.render import animation, renderer
from ludo_env.render.picture import picture
from ludo_env.render.scene import Moment


@pytest.fixture
def watch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        result = CliRunner().invoke(app, ["watch", *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


@pytest.fixture
def short_game(tmp_path):
    start = Position(Rules(players=2, pieces=2), {"red": (56, 38), "yellow": (14, 50)})
    game = Game(seed=2, start=start, players=["me", "you"])
    while game.position.winner is None:
        game.play(next(iter(game.position.legal_moves(game.roll())), None))
    assert any(turn.captured for turn in game.turns)
    game.save(tmp_path / "short.json")
    return game


def the_end(game, square=40):
    return picture(Moment.last_of(game), square)


def looks_like(frame, expected):
    """Equal but for what a palette or a codec does."""
    error = np.abs(np.asarray(frame.convert("RGB"), dtype=int) - np.asarray(expected))
    return (error.max(axis=2) > 90).sum() < 60


@pytest.mark.parametrize(
    ("arguments", "players"),
    [
        ([], ("hard",) * 4),
        (["easy"], ("easy", "hard", "hard", "hard")),
        (["easy", "random"], ("easy", "random")),
        (["easy", "random", "--players", 3], ("easy", "random", "hard")),
        (["easy", "random", "--rules", "danish"], ("easy", "random")),
    ],
)
def test_agents_take_the_seats_in_order_and_hard_takes_the_rest(watch, arguments, players):
    watch(*arguments, "--seed", 1, "--save", "game.json")
    assert Game.load("game.json").players == players


def test_a_seed_repeats_a_game_and_its_replay_tells_every_roll(watch):
    text = watch("random", "easy", "--seed", 5, "--save", "game.json")
    assert watch("random", "easy", "--seed", 5) == text == watch("--replay", "game.json")
    assert watch("random", "easy", "--seed", 6) != text
    told = re.findall(r"^ *\d+\. (\w+) rolls", text, re.MULTILINE)
    assert told == [turn.colour.capitalize() for turn in Game.load("game.json").turns]
    assert text.endswith(" wins\n")


def test_a_terminal_gets_a_coloured_animation(monkeypatch, short_game, tmp_path):
    pty = pytest.importorskip("pty")
    monkeypatch.delenv("NO_COLOR", raising=False)
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "ludo_app", "watch", "--replay=short.json", "--speed=100"]
    terminal = {"TERM": "xterm-256color", "LINES": "30", "COLUMNS": "80"}
    with subprocess.Popen(command, cwd=tmp_path, stdout=theirs, env=os.environ | terminal) as run:
        os.close(theirs)
        screen = b""
        with open(ours, "rb", buffering=0) as output, suppress(OSError):  # noqa: PTH123
            while chunk := output.read(65536):
                screen += chunk
    assert run.returncode == 0
    assert b"48;" in screen
    assert screen.count(b" rolls ") > len(short_game.turns)
    assert b" wins" in screen[-100:]


def test_a_gif_shows_every_roll_in_order_and_ends_on_the_win(watch, short_game):
    watch("--replay", "short.json", "--out", "game.GIF")
    with Image.open("game.GIF") as gif:
        frames = ImageSequence.Iterator(gif)
        for turn in short_game.turns:
            outcome = picture(Moment(turn.after, None, [turn], short_game.players, in_motion=True))
            assert any(looks_like(frame, outcome) for frame in frames)
        gif.seek(gif.n_frames - 1)
        assert looks_like(gif, the_end(short_game))
        assert gif.info["duration"] == 4000


def test_a_gif_of_four_players_stays_under_5_mb(watch, tmp_path):
    watch("--seed", 3, "--out", "game.gif", "--save", "game.json")
    assert len(Game.load("game.json").turns) > 400
    assert (tmp_path / "game.gif").stat().st_size < 5_000_000


def test_a_png_shows_the_end(watch, short_game):
    assert "wins" in watch("--replay", "short.json", "--out", "new folder/end.png")
    with Image.open("new folder/end.png") as png:
        assert np.array_equal(png, the_end(short_game, 80))


def test_a_video_plays_at_the_chosen_speed_and_ends_on_the_win(watch, short_game):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    watch("--replay", "short.json", "--out", "game.mp4", "--speed", 100)
    header, *_, last = ffmpeg.read_frames("game.mp4")
    assert 4 <= header["duration"] < 5
    end = Image.frombytes("RGB", header["size"], last)
    assert looks_like(end.convert("L"), the_end(short_game).convert("L").convert("RGB"))


@pytest.mark.parametrize("encoder", ["false", "true"])  # Both end without reading a frame.
def test_a_failing_encoder_leaves_the_earlier_file(encoder, short_game, tmp_path, monkeypatch):
    pytest.importorskip("imageio_ffmpeg")
    monkeypatch.setenv("IMAGEIO_FFMPEG_EXE", encoder)
    (tmp_path / "game.mp4").write_text("earlier")
    with pytest.raises(LudoError, match="ffmpeg failed"):
        animation.save_animation(short_game, tmp_path / "game.mp4")
    assert (tmp_path / "game.mp4").read_text() == "earlier"
    assert not list(tmp_path.glob(".partial*"))


def test_a_game_with_no_rolls_can_be_shown_in_every_way(watch):
    Game(seed=1).save("new.json")
    assert watch("--replay", "new.json").endswith(" to roll\n")
    for name in ("new.gif", "new.png", "new.html"):
        assert watch("--replay", "new.json", "--out", name) == "Unfinished after 0 rolls\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "game.jpg"], r"must end in \.gif, \.mp4, \.png or \.html"),
        (["--out", "game.json"], "--save writes a game"),
        (["--out", "a.gif", "--save", "a.gif"], "both name"),
        (["--out", "short.json/game.gif", "--save", "kept.json"], "cannot write"),
        (["hard"] * 5, "5 agents do not fit"),
        (["hard"] * 3 + ["--players", 2], "3 agents do not fit in 2 seats"),
        (["hrad"], "Did you mean 'hard'"),
        (["hard", "--replay", "short.json"], "a saved game has its own"),
        (["--replay", "absent.json"], "absent.json: cannot read"),
        (["--replay", ".", "--out", "a.gif"], "a run is shown by --out learning.html"),
        (["--replay", ".", "--out", "a.html"], "holds no games of a training run"),
        (["--speed", "nan"], "--speed must be"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(
    watch, short_game, tmp_path, arguments, message
):
    with pytest.raises(LudoError, match=message):
        watch(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["short.json"]


def test_save_mistaken_for_a_switch_leaves_the_agents_source(watch, tmp_path):
    (tmp_path / "mine.py").write_text("class Agent: ...")
    with pytest.raises(LudoError, match="not a saved game"):
        watch("--save", "mine.py", "hard")
    assert (tmp_path / "mine.py").read_text() == "class Agent: ..."


def test_a_forfeit_is_told_in_every_output(watch):
    game = Game({"players": 2}, start=Position.start({"players": 2}), players=["mine", "hard"])
    game.record_forfeit("it chose piece 3")
    game.save("lost.json")
    assert watch("--replay", "lost.json").endswith("it chose piece 3\nRed forfeits\n")
    told = watch("--replay", "lost.json", "--out", "lost.png")
    assert told == "Red (mine) forfeits after 0 rolls: it chose piece 3\n"
    with Image.open("lost.png") as png:
        assert np.array_equal(png, the_end(game, 80))


def test_a_window_shows_every_roll_until_escape(watch, short_game, monkeypatch):
    pygame = pytest.importorskip("pygame")
    shown = []

    def paint(moment, square):
        shown.append(moment)
        if moment.is_over:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))
        return picture(moment, square)

    monkeypatch.setattr(renderer, "picture", paint)
    monkeypatch.setattr(
        renderer.Window, "is_visible", renderer.Window.is_open
    )  # There is no display.
    assert "wins" in watch("--replay", "short.json", "--window", "--speed", 100)
    assert tuple(dict.fromkeys(turn for each in shown for turn in each.recent)) == short_game.turns


def test_a_window_needs_a_display(watch, short_game):
    pytest.importorskip("pygame")
    with pytest.raises(LudoError, match="no display"):
        watch("--replay", "short.json", "--window")


@pytest.mark.parametrize(
    ("module", "arguments", "extra"),
    [("imageio_ffmpeg", ["--out", "a.mp4"], "video"), ("pygame", ["--window"], "window")],
)
def test_a_missing_extra_is_named(watch, monkeypatch, module, arguments, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(LudoError, match=f'install the "{extra}" extra'):
        watch(*arguments)
