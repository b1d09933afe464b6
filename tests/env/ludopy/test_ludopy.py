"""Our LUDOpy interface, beside the real package."""

import copy
import inspect
import pickle
import random
from collections import Counter

import imageio_ffmpeg
import ludopy as real
import numpy as np
import pytest

import ludo_agents
from ludo_env import LudoError, Position, ludopy

FIRST_IN_COLUMN = 52
GAMES = 12


def play_out(game, choose=lambda legal: legal[0]):
    """Yields each roll's player, with its observations before and after the move."""
    while game.first_winner_was == -1:
        before, player = game.get_observation()
        piece = choose(before[1]) if len(before[1]) else -1
        yield player, before, piece, game.answer_observation(piece)


def future(game):
    return tuple((player, before[0]) for player, before, *_ in play_out(game))


def as_lists(observation):
    return [np.asarray(part).tolist() for part in observation]


def same_roll_on_ludopy(player, before, piece):
    """Its observations before and after, and whether the player keeps the turn."""
    game = real.Game()
    die, _, own, rivals, *_ = before
    for seat, pieces in enumerate([own, *rivals]):
        game.players[(player + seat) % 4].set_pieces(pieces)
    game.current_player, game.round = player, 2  # Its first round has rules of its own.
    game._dice_generator = lambda: setattr(game, "current_dice", die)
    return game.get_observation()[0], game.answer_observation(piece), game.current_player == player


def bug_in(before, piece, ours, theirs):
    """Which of LUDOpy's known bugs made the boards differ, if one did."""
    die, _, own, rivals, *_ = before
    counted = own[piece] + die
    if counted > 57:
        assert (ours[2][piece], theirs[2][piece]) == (114 - counted, 57 - die)
        assert np.array_equal(ours[3], theirs[3])
        return "overshoot"
    rival, pieces = real.get_enemy_at_pos(counted, rivals)
    if pieces and FIRST_IN_COLUMN in (counted, *rivals[rival][pieces]):
        return "first column square"
    return None


@pytest.mark.parametrize("ghosts", [[], [1, 3]])
def test_every_roll_is_ludopy_s_but_for_its_three_bugs(ghosts):
    game, rng, bugs = ludopy.Game(ghosts, seed=0), random.Random(0), Counter()
    for _ in range(GAMES):
        game.reset()
        tries = 0
        for player, before, piece, after in play_out(game, rng.choice):
            their_before, their_after, keeps_turn = same_roll_on_ludopy(player, before, piece)
            assert as_lists(before) == as_lists(their_before)
            if as_lists(after) != as_lists(their_after):
                bug = bug_in(before, piece, after, their_after)
                assert bug, (before, piece, after, their_after)
                bugs[bug] += 1
            is_trying = set(before[2]) <= {0, 57} and piece == -1
            tries = tries + 1 if is_trying else 0
            if 0 < tries < 3:
                bugs["tries"] += 1
                keeps_turn = True
            tries %= 3
            assert after[5] or (game.current_player == player) == keeps_turn
    assert set(bugs) == {"overshoot", "first column square", "tries"}


def crowded_move(rng):
    """Piece 0's roll, with friends and rivals on the squares where it may land or jump to."""
    start = rng.choice([0, 0, *range(57)])
    die = rng.randint(1, 6) if start else 6
    target = start + die if start else 1
    own = [start, *rng.choices([0, start, min(target, 57)], k=3)]
    rivals = np.zeros((3, 4), int)
    for square in (target, target + rng.choice([6, 7])):
        if square < FIRST_IN_COLUMN and square not in own:
            rival = rng.randrange(3)
            pieces = rng.sample(range(4), rng.choice([1, 1, 2, 3]))
            rivals[rival, pieces] = real.enemy_pos_at_pos(square)[rival][0]
    return die, None, own, rivals


def test_so_is_every_move_on_a_crowded_board():
    rng, outcomes = random.Random(0), Counter()
    for before in (crowded_move(rng) for _ in range(2000)):
        die, _, own, rivals = before
        results = []
        for player in (ludopy.player.Player(), real.player.Player()):
            player.set_pieces(np.array(own))
            left = np.array(player.move_piece(0, die, rivals.copy())).tolist()
            results.append((die, None, player.get_pieces().tolist(), left))
        ours, theirs = results
        assert ours == theirs or bug_in(before, 0, ours, theirs), (before, ours, theirs)
        outcomes[(rivals != ours[3]).sum(), ours[2][0] == 0] += 1
    assert set(outcomes) == {(0, False), (1, False), (2, False), (0, True), (1, True)}


def test_the_constants_and_helpers_are_ludopy_s():
    for name in set(filter(str.isupper, vars(real.player))):
        assert np.array_equal(getattr(ludopy.player, name), getattr(real.player, name)), name
    boards = np.random.default_rng(0).integers(58, size=(40, 3, 4))
    boards[0] = [[1, 52, 1, 52], [0, 0, 57, 57], [13, 13, 52, 26]]
    for index in range(-45, 65):
        assert ludopy.enemy_pos_at_pos(index) == real.enemy_pos_at_pos(index)
        for rivals in boards:
            assert ludopy.get_enemy_at_pos(index, rivals) == real.get_enemy_at_pos(index, rivals)


def test_a_move_tried_on_a_player_is_the_move_that_the_game_makes():
    game, tried, theirs = ludopy.Game(seed=2), ludopy.player.Player(), real.player.Player()
    seats = game.players
    for seat, before, piece, after in play_out(game, random.Random(0).choice):
        die, _, own, rivals, *_ = before
        tried.set_pieces(own), theirs.set_pieces(own)
        assert tried.get_pieces_that_can_move(die) == theirs.get_pieces_that_can_move(die)
        if piece != -1:
            assert tried.move_piece(piece, die, rivals).tolist() == after[3].tolist()
        assert tried.get_pieces().tolist() == seats[seat].pieces.tolist() == after[2].tolist()
        assert tried.player_winner() == seats[seat].player_winner() == after[4]


def test_a_player_refuses_what_it_cannot_honour():
    seated, empty = ludopy.Game(seed=0).players[0], [[0] * 4] * 3
    with pytest.raises(LudoError, match="only a game moves"):
        seated.move_piece(0, 6, empty)
    player = copy.deepcopy(seated)
    player.move_piece(0, 6, empty)
    assert (player.pieces[0], seated.pieces[0]) == (1, 0)
    for message, call in {
        "indices from 0 to 57.* it was 59": lambda: player.set_pieces([59, 0, 0, 0]),
        "cannot move with a 3": lambda: player.move_piece(1, 3, empty),
        "on one square": lambda: player.move_piece(0, 3, [[40, 0, 0, 0], *empty[1:]]),
    }.items():
        with pytest.raises(LudoError, match=message):
            call()


@pytest.mark.parametrize("seats", range(1, 16))
def test_any_seats_can_be_ghosts(seats):
    playing = [seat for seat in range(4) if seats >> seat & 1]
    game = ludopy.Game(set(range(4)) - set(playing), seed=seats)
    movers = [player for player, _ in future(game)]
    turns = [player for n, player in enumerate(movers) if n == 0 or player != movers[n - 1]]
    assert turns == (playing * len(turns))[: len(turns)]
    assert game.get_winners_of_game() == [game.get_winner_of_game()] == [movers[-1]]
    pieces, _ = game.get_pieces()
    assert pieces[movers[-1]].tolist() == [57] * 4
    assert not any(pieces[ghost].any() for ghost in game.ghost_players)


@pytest.mark.parametrize("ghosts", [[1, 3, 4], (-1, 2, 2), np.array([1.0, 7.0]), range(4), {5}])
def test_any_ghosts_that_ludopy_accepts_leave_the_same_seats(ghosts):
    def seats(library):
        rolls = zip(range(60), play_out(library.Game(ghosts)), strict=False)
        return {roll[0] for _, roll in rolls}

    assert seats(ludopy) == seats(real)


def test_an_unseeded_game_draws_each_die_from_numpy_as_it_is_rolled():
    def dice(game):
        return [roll[1][0] for _, roll in zip(range(40), play_out(game), strict=False)]

    ours, theirs = ludopy.Game(), real.Game()
    np.random.seed(0)
    expected = dice(theirs)
    np.random.seed(0)
    assert dice(ours) == expected
    assert dice(pickle.loads(pickle.dumps(ours))) != dice(ours)


def test_each_of_ludopy_s_public_names_is_offered_or_refused():
    def names(thing):
        return {
            name
            for name in dir(thing)
            if name[0] != "_" and not inspect.ismodule(getattr(thing, name))
        }

    pairs = [(real, ludopy), (real.player, ludopy.player), (real.game, ludopy.game)]
    pairs += [(real.Game(), ludopy.Game()), (real.player.Player(), ludopy.player.Player())]
    for theirs, ours in pairs:
        assert names(theirs) <= names(ours)
    for name in names(real.visualizer) - names(ludopy.visualizer):
        with pytest.raises(LudoError, match="offers only make_img_of_board"):
            getattr(ludopy.visualizer, name)
    ludopy.player.PLAY_WITH_RULE_A = True
    for name, value in {"PLAY_WITH_RULE_A": False, "GOAL_INDEX": 59}.items():
        with pytest.raises(LudoError, match=f"{name} cannot be changed"):
            setattr(ludopy.player, name, value)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, copy.copy, lambda g: pickle.loads(pickle.dumps(g))]
)
def test_the_players_and_the_history_follow_each_game_and_each_copy(clone):
    game = ludopy.Game(seed=0)
    assert not game.players[0].pieces.any() and not game.hist["round"]
    twin = clone(game)
    for rolls, (seat, _, _, after) in enumerate(play_out(twin), start=1):
        assert len(twin.hist["round"]) == 2 * rolls
        assert as_lists(twin.hist["pieces"][-1]) == [each.pieces.tolist() for each in twin.players]
        assert twin.players[seat].pieces.tolist() == after[2].tolist()
        assert as_lists([twin.current_move_pieces, twin.current_enemys]) == as_lists(after[1:4:2])
    lengths = [len(twin.get_piece_hist(mode)) for mode in range(3)]
    assert 2 * rolls == lengths[0] > lengths[1] >= lengths[2] > 1
    twin.reset()
    for each in (game, twin):
        assert not any(player.pieces.any() for player in each.players) and not each.hist["round"]


def test_a_seed_or_numpy_s_repeats_a_series_of_different_games():
    def series(seed):
        np.random.seed(1)
        game = ludopy.Game([1, 3], seed)
        first = future(game)
        game.reset()
        return first, future(game)

    assert (series(None), series(5)) == (series(None), series(5))
    assert len({*series(None), *series(5), *series(6)}) == 6


@pytest.mark.parametrize("clone", [copy.deepcopy, copy.copy])
def test_a_copy_has_dice_of_its_own_and_a_pickle_is_exact(clone):
    game, truth = ludopy.Game([1, 3], 0), future(ludopy.Game([1, 3], 0))
    assert len({truth, future(clone(game)), future(clone(game))}) == 3
    assert future(pickle.loads(pickle.dumps(game))) == truth == future(game)


def test_changing_an_observation_does_not_change_the_game():
    game = ludopy.Game([1, 3], 0)
    while game.first_winner_was == -1:
        (_, legal, own, rivals, *_), _ = game.get_observation()
        piece = legal[0] if len(legal) else None
        legal[:] = own[:] = rivals[:] = 9
        game.answer_observation(piece)
    assert len(game.get_hist()["round"]) == 2 * len(future(ludopy.Game([1, 3], 0)))


def test_each_player_can_see_the_end_and_nobody_plays_on():
    game, has_won = ludopy.Game(seed=0), {}
    future(game)
    for _ in range(4):
        (_, legal, _, _, won, is_over), player = game.get_observation()
        has_won[player] = won
        assert is_over and not len(legal) and game.answer_observation(-1)[5]
    assert has_won == {seat: seat == game.first_winner_was for seat in range(4)}
    for call in (game.get_observation, game.all_players_finish):
        with pytest.raises(LudoError, match="first winner"):
            call()


def test_misuse_is_refused_as_ludopy_refuses_it_and_changes_nothing():
    game = ludopy.Game(seed=0)
    with pytest.raises(RuntimeError, match="call get_observation"):
        game.answer_observation(0)
    while not len(game.get_observation()[0][1]):
        game.answer_observation(3)
    with pytest.raises(RuntimeError, match="answer the last"):
        game.get_observation()
    for piece in (-1, 4, None, "0"):
        with pytest.raises(RuntimeError, match=r"legal pieces are \[0, 1, 2, 3\].* 57.* 59"):
            game.answer_observation(piece)
    assert game.answer_observation(np.int64(2))[2].tolist() == [0, 0, 1, 0]
    for ghosts in ("13", 1):
        with pytest.raises(LudoError, match="ghost"):
            ludopy.Game(ghosts)


def test_pictures_and_the_history(tmp_path):
    game = ludopy.Game([1, 3], seed=0)
    empty = game.render_environment()
    rolls = [after for *_, after in zip(range(5), play_out(game), strict=False)]
    game.save_hist_video(tmp_path / "game.avi", fps=4, frame_size=(320, 240))
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "game.avi")[0] == 2 * len(rolls)
    game.save_hist(tmp_path / "start.npz")
    ludopy.visualizer.make_video_from_hist_file(tmp_path / "start.npz", tmp_path / "start.mp4")
    assert imageio_ffmpeg.count_frames_and_secs(tmp_path / "start.mp4")[0] == 2 * len(rolls)
    future(game)
    end = game.render_environment()
    assert (end.shape[2], end.dtype) == (3, np.uint8) and (end != empty).any()
    assert np.array_equal(ludopy.make_img_of_board(game.get_pieces()[0], 3, 0, 1), end)
    game.save_hist(tmp_path / "game.npz")
    with np.load(tmp_path / "game.npz") as saved:
        assert set(saved) == {"pieces", "current_dice", "current_player", "round"}
        assert np.array_equal(saved["pieces"][-1], game.get_pieces()[0])


@pytest.mark.parametrize(("ghosts", "players"), [([], 4), ([3], 3), ([1, 3], 2)])
def test_a_player_as_an_agent_sees_what_it_sees_in_the_game(ghosts, players):
    asked = []
    agent = ludo_agents.from_ludopy(lambda *seen: asked.append(as_lists(seen)) or seen[1][0])
    position, expected = Position.start({"preset": "danish", "players": players}), []
    for _, before, piece, _ in play_out(ludopy.Game(ghosts, seed=1)):
        expected += [] if piece == -1 else [as_lists(before[:4])]
        position = position.play(
            before[0], None if piece == -1 else agent.choose(position, before[0])
        )
    assert asked == expected and position.winner is not None


def test_a_player_that_takes_59_for_the_goal_is_told_in_ludopy_s_indices():
    agent = ludo_agents.from_ludopy(lambda die, legal, own, rivals: np.argmax(own * (own != 59)))
    line = "red:56,3,9,-1 yellow:-1,-1,-1,-1 to_move:red"
    with pytest.raises(LudoError, match=r"indices \[57, 4, 10, 0\].* index 57.* it was 59"):
        agent.choose(Position.parse(line, {"preset": "danish", "players": 2}), 2)


def test_such_an_agent_is_measured_under_danish_rules():
    agent = ludo_agents.from_ludopy(lambda die, legal, own, rivals: legal[own[legal].argmax()])
    result = ludo_agents.evaluate(agent, "random", games=120, seed=0)
    assert result.rules.star_jumps and result.ci95[0] > 0.25
