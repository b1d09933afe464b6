"""What a user is told when ffmpeg fails."""

import errno
import subprocess

import pytest

from ludo_env import Game, LudoError
from ludo_env.render import animation

pytest.importorskip("imageio_ffmpeg")


@pytest.mark.parametrize("broken_pipe", [errno.EPIPE, errno.EINVAL], ids=["posix", "windows"])
def test_ffmpegs_own_message_is_in_the_error(monkeypatch, tmp_path, broken_pipe):
    start = subprocess.Popen

    def refuse(*_):
        raise OSError(broken_pipe, "the pipe is closed")

    def start_without_the_encoder(command, **options):
        process = start([word.replace("libx264", "absent") for word in command], **options)
        if "-c:v" in command:
            process.stdin.writelines = refuse
        return process

    monkeypatch.setattr(subprocess, "Popen", start_without_the_encoder)
    with pytest.raises(LudoError, match=r"ffmpeg failed with status \d+: .*encoder 'absent'"):
        animation.save_animation(Game(seed=1), tmp_path / "game.mp4")
    assert list(tmp_path.iterdir()) == []
