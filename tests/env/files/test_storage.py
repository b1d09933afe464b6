"""Where files go, and what a crash, a stranger's file or an odd computer does to them."""

import errno
import functools
import os
import signal
import subprocess
import sys
import time

import filelock
import platformdirs
import pytest

from ludo_env import Game, LudoError, Rules
from ludo_env.files import storage


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    Game(seed=0).save("~/games/g.json")
    (tmp_path / "home" / "rules.toml").write_text("players = 3")
    assert Game.load("~/games/g.json").start == Game(seed=0).start
    assert Rules.load("~/rules.toml").players == 3
    Game().save("~draft.json")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["home", "~draft.json"]


def test_with_no_home_the_cache_is_private_and_a_tilde_is_refused(tmp_path, monkeypatch):
    def no_home(*arguments):
        raise RuntimeError

    game = Game()
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LUDO_CACHE_DIR", raising=False)
    monkeypatch.setattr(platformdirs, "user_cache_dir", no_home)
    monkeypatch.setattr(os.path, "expanduser", os.fspath)
    assert storage.cache_folder() == storage.cache_folder()
    assert os.name != "posix" or storage.cache_folder().stat().st_mode & 0o777 == 0o700
    with pytest.raises(LudoError, match="no home folder"):
        game.save("~/g.json")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("path", [None, 3, "a\0b"])
def test_what_is_no_path_is_refused(path):
    for call in (Game().save, Game.load):
        with pytest.raises(LudoError, match="expected a file's path"):
            call(path)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mine.py", b'FORMAT = {"format": "ludo-game"}\n'),
        ("run.json", b'{"version": 1}'),
        ("best.safetensors", bytes(range(256))),
    ],
)
def test_a_game_replaces_no_file_of_another_kind(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(LudoError, match="not a saved game"):
        Game().save(tmp_path / name)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [content]


def test_a_game_replaces_an_empty_file_or_a_game(tmp_path):
    (path := tmp_path / "game").touch()
    for players in (2, 3):
        Game({"players": players}).save(path)
        assert Game.load(path).rules.players == players


def test_one_file_that_cannot_be_written_fails_the_whole_but_not_the_others(tmp_path):
    (tmp_path / "first").mkdir()
    paths = [tmp_path / "first", tmp_path / "second"]
    writers = [functools.partial(storage.write_atomically, path, "new") for path in paths]
    with pytest.raises(LudoError, match=r"first: it is a folder\. Try again$"):
        storage.write_all(writers, "Try again")
    assert paths[1].read_text() == "new"


WRITER = """
import sys, time
from ludo_env.files.storage import replacing
with replacing(sys.argv[1]) as scratch:
    scratch.write_text("half")
    print(flush=True)
    time.sleep(600)
"""


@pytest.mark.skipif(os.name != "posix", reason="elsewhere, only age tells")
def test_a_partial_file_goes_once_its_writer_is_dead_or_long_silent(tmp_path):
    def partials_after_a_write():
        storage._remove_abandoned.cache_clear()  # As in a new process.
        storage.write_atomically(tmp_path / "other", "")
        return {path.read_text() for path in tmp_path.glob(".partial-*")}

    command = [sys.executable, "-c", WRITER, tmp_path / "table"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as writer:
        try:
            writer.stdout.readline()
            for name, age in (("recent", 60), ("old", 7200)):
                (path := tmp_path / f".partial-elsewhere-{name}").write_text(name)
                os.utime(path, (time.time() - age,) * 2)
            assert partials_after_a_write() == {"half", "recent"}
        finally:
            writer.send_signal(signal.SIGKILL)
    assert partials_after_a_write() == {"recent"}


@pytest.mark.parametrize("refusal", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_live_writer_holds_its_folder_and_a_dead_one_does_not(
    tmp_path, monkeypatch, refusal
):
    def flock(*arguments):
        raise OSError(refusal, "no locks on this disk")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    monkeypatch.setattr(storage, "_LEASE_SECONDS", 0.6)
    with storage.only_writer(tmp_path):
        lease = (tmp_path / ".lease").read_text()
        with pytest.raises(LudoError, match="another process"), storage.only_writer(tmp_path):
            pass
    host = filelock.SoftFileLease(tmp_path / "probe")
    with host:
        name = host.owner.hostname
    assert name in lease
    (tmp_path / ".lease").write_text(lease.replace(name, "another-node"))
    with storage.only_writer(tmp_path):
        assert name in (tmp_path / ".lease").read_text()
