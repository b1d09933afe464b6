"""Videos: their timing, and what a user is told when ffmpeg fails."""

import errno
import subprocess
from contextlib import suppress

import pytest
from PIL import Image, ImageChops

from ludo_env import Game, LudoError
from ludo_env.render import animation
from ludo_env.render.picture import picture
from ludo_env.render.scene import game_frames

ffmpeg = pytest.importorskip("imageio_ffmpeg")


def test_a_video_shows_each_picture_at_its_time(tmp_path):
    game = Game({"players": 2, "pieces_out": 1}, seed=1)
    for _ in range(3):
        game.play(game.position.legal_moves(game.roll())[0])
    game.save_animation(tmp_path / "game.mp4")
    header, *video = ffmpeg.read_frames(str(tmp_path / "game.mp4"), output_params=["-r", "25"])
    clock = 0
    for moment, seconds in game_frames(game, between=8):
        if seconds >= 0.3:
            shown = Image.frombytes("RGB", header["size"], video[int(25 * (clock + seconds / 2))])
            error = ImageChops.difference(shown.convert("L"), picture(moment).convert("L"))
            assert error.getextrema()[1] < 90
        clock += seconds
    assert header["duration"] == pytest.approx(clock, abs=0.05)


@pytest.mark.parametrize("broken_pipe", [errno.EPIPE, errno.EINVAL], ids=["posix", "windows"])
def test_ffmpegs_own_message_is_in_the_error(monkeypatch, tmp_path, broken_pipe):
    start = subprocess.Popen

    def start_without_the_encoder(command, **options):
        process = start([word.replace("libx264", "absent") for word in command], **options)

        def refuse(chunks):
            with suppress(BrokenPipeError):
                for chunk in chunks:
                    process.stdin.write(chunk)
            if len(chunks) > 1:  # The header and a picture have gone, so it opens the encoder.
                raise OSError(broken_pipe, "the pipe is closed")

        if "-c:v" in command:
            process.stdin.writelines = refuse
        return process

    monkeypatch.setattr(subprocess, "Popen", start_without_the_encoder)
    with pytest.raises(LudoError, match=r"ffmpeg failed with status \d+: .*encoder 'absent'"):
        animation.save_animation(Game(seed=1), tmp_path / "game.mp4")
    assert list(tmp_path.iterdir()) == []
