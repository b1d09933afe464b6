"""The annotated film of an analysed game."""

import os

import numpy as np
import pytest
from PIL import Image, ImageColor, ImageSequence

import ludo_agents
from ludo_env import Game, LudoError, Position, Rules
from ludo_env.render.artwork import GOLD, PAINTS, VIOLET, Label

pytestmark = pytest.mark.usefixtures("solved")

TWO_PIECES = Rules(players=2, pieces=2)


class Policy:
    def choose(self, position, die):
        return position.legal_moves(die)[-1]

    def move_chances(self, position, die):
        return {0: 0.23, 1: 0.77}


@pytest.fixture
def game():
    """Red misses a capture with its first roll, and both sides then play four more."""
    start = Position(TWO_PIECES, {"red": (30, 2), "yellow": (7, 20)})
    game = next(game for seed in range(99) if (game := Game(seed=seed, start=start)).roll() == 3)
    for _ in range(5):
        game.play(game.position.legal_moves(game.roll())[-1])
    return game


def texts_of(frame):
    shapes = (shape for stamp in frame.moment.annotation.over for shape in stamp.drawing)
    return [shape.text for shape in shapes if isinstance(shape, Label)]


def columns_with(paint, pixels):
    return np.flatnonzero((pixels == ImageColor.getrgb(paint)).all(axis=2).any(axis=0))


def test_the_film_tells_the_chances_the_probabilities_and_each_blunder(game):
    analysis = ludo_agents.analyse(game, Policy())
    frames = list(analysis._frames(between=0))
    pauses = [frame for frame in frames if frame.moment.die]
    stills = [frame for frame in frames[:-1] if not frame.moment.die]
    for frame, chances in zip(stills, analysis.chances, strict=True):
        assert texts_of(frame)[-2:] == [f"{chance:.0%}" for chance in chances]
    blunders = [decision for decision in analysis.decisions if decision.blunder]
    assert len(pauses) == len(analysis.decisions) + len(blunders)
    assert texts_of(pauses[0])[-2:] == ["1: 23%", "2: 77%"]
    best, played = (f"{blunders[0].values[piece]:.1%}" for piece in (0, 1))
    assert texts_of(pauses[1])[-2:] == [f"Played 2: wins {played}", f"Best 1: wins {best}"]
    assert pauses[1].moment.last_sentence.startswith("Blunder: missed capture. Piece 1 is better")


def test_a_gif_holds_on_a_blunder_and_its_chart_grows(game, tmp_path):
    ludo_agents.analyse(game).save_animation(tmp_path / "game.gif")
    with Image.open(tmp_path / "game.gif") as gif:
        frames = [
            (np.array(frame.convert("RGB")), frame.info["duration"])
            for frame in ImageSequence.Iterator(gif)
        ]
    blunder, milliseconds = frames[1]
    assert (blunder.shape, milliseconds) == ((840, 640, 3), 3000)
    assert len(columns_with(VIOLET, blunder)) > 50 < len(columns_with(GOLD, blunder))
    reach = [columns_with(PAINTS["red"].main, pixels[735:]).max() for pixels, _ in frames]
    assert reach[0] < 80 < 600 < reach[-1]
    assert len(set(reach)) >= len(game.turns)


def test_watch_shows_each_policy_at_its_own_decisions(run, tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import os\n"
        f"assert os.getpid() != {os.getpid()}\n"
        "class Agent:\n"
        "    def choose(self, position, die):\n"
        "        return position.legal_moves(die)[-1]\n"
        "    def move_chances(self, position, die):\n"
        "        return {self.choose(position, die): 1.0}\n"
    )
    saved = []
    monkeypatch.setattr(
        ludo_agents.GameAnalysis, "save_animation", lambda self, *_, **__: saved.append(self)
    )
    run("watch", "mine.py", "hard", "--rules=pieces=2", "--seed=1", "--annotate", "--out=a.gif")
    told = {(each.player, each.move_chances is not None) for each in saved[0].decisions}
    assert told == {(0, True), (1, False)}


@pytest.mark.parametrize("rules", [Rules(teams=True), Rules.preset("danish", players=3)])
def test_a_saved_game_with_no_rolls_can_be_annotated(rules, run):
    Game(rules, seed=0).save("game.json")
    run("watch", "champion:0", "--replay", "game.json", "--annotate", "--out", "game.png")
    with Image.open("game.png") as png:
        assert png.size == (1280, 1680)


@pytest.mark.parametrize("output", [(), ("--out", "game.html")])
def test_annotate_needs_a_film_or_a_window(output, run):
    with pytest.raises(LudoError, match="--annotate needs"):
        run("watch", "--annotate", *output)


def test_a_game_that_has_gone_on_must_be_analysed_again(game, tmp_path):
    analysis = ludo_agents.analyse(game)
    game.play(game.position.legal_moves(game.roll())[0])
    with pytest.raises(LudoError, match="analyse it again"):
        analysis.save_animation(tmp_path / "game.gif")
    assert not list(tmp_path.iterdir())
