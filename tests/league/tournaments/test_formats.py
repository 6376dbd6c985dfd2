"""Gauntlets, SPRT matches, openings and move limits."""

import io
from collections import Counter

import chess.pgn
import pytest

from sparring.envs import InputError
from sparring.league import tournament
from sparring.league.store.database import Store
from support.positions import shared_file
from support.runs import stored_games, untrained

TWO = ["random,name=a", "random,name=b"]
EPD = """# two positions
4k3/8/8/8/8/8/4P3/R3K3 w Q - bm Ra8+; id "rook"; hmvc 3;

rnbqkbnr/pppppppp/8/8/4P3/8/PPPP1PPP/RNBQKBNR b KQkq - 0 7
"""
PGN = """My openings

[Event "?"]

1. e4 e5 (1... c5)

2. Nf3 {sound} *
1. d4 *
"""


@pytest.fixture
def play(tmp_path):
    def play(game, players=TWO, out="out", **options):
        return tournament(game, players, **{"workers": 0, "out": tmp_path / out, **options})

    return play


def pgn_games(result):
    text = io.StringIO((result.folder / "games.pgn").read_text())
    return list(iter(lambda: chess.pgn.read_game(text), None))


def test_in_a_gauntlet_only_the_first_meets_the_others(play):
    result = play("forest", ["mcts:20", *TWO, "table"], gauntlet=True, games=10)
    assert Counter(tuple(sorted(g[:2])) for g in stored_games(result.folder)) == {
        (0, other): 10 for other in (1, 2, 3)
    }


def test_every_snapshot_of_a_run_can_run_the_gauntlet(play, trained, home):
    result = play("forest", ["short@all", *TWO], gauntlet=True, games=2, home=home)
    assert result.games == 2 * 2 * trained.snapshots


@pytest.mark.parametrize(("field", "accepted"), [(["mcts:20", "random"], "H1"), (TWO, "H0")])
def test_an_sprt_stops_at_the_round_that_decides_it(play, field, accepted):
    seen = []
    result = play("forest", field, sprt=(0, 30), on_progress=lambda *now: seen.append(now))
    test, (low, high) = result.sprt, result.sprt.bounds
    assert (test.accepted, 2 * sum(test.rounds)) == (accepted, result.games)
    assert seen[-1] == (result.games, 20_000, test)
    assert f"accepted {accepted} after {result.games} games" in result.notes[-1]
    shorter = play("forest", field, "shorter", sprt=(0, 30), games=result.games - 2)
    assert low < shorter.sprt.llr < high
    assert "undecided" in shorter.notes[-1]
    longer = play("forest", field, "shorter", sprt=(0, 30), resume=True)
    assert stored_games(longer.folder) == stored_games(result.folder)


def test_an_sprt_reads_games_in_schedule_order(play, local_ray, monkeypatch):
    here = play("forest", sprt=(0, 15), out="here")
    assert here.games > 300
    assert stored_games(play("forest", sprt=(0, 15), workers=2).folder) == stored_games(here.folder)

    def backwards(function, jobs, inputs, *_):
        yield from ((job, function(job, *inputs)) for job, _ in reversed(list(jobs)))

    monkeypatch.setattr("sparring.league.matches.scheduler.run_tasks", backwards)
    late = play("forest", sprt=(0, 15), games=here.games + 400, out="late")
    assert stored_games(late.folder) == stored_games(here.folder)


def test_a_resume_may_add_games_and_change_how_they_are_rated(play):
    play("forest", games=51)
    result = play("forest", games=120, resume=True, anchors={"a": 1000}, first_mover=True)
    assert stored_games(result.folder) == stored_games(play("forest", out="b", games=120).folder)
    assert result["a"].elo == 1000
    assert play("forest", games=120, resume=True).players == result.players
    assert result.first_mover.low < result.first_mover.high
    with pytest.raises(InputError, match="began with games 120, not 10"):
        play("forest", games=10, resume=True)


def test_a_move_limit_draws_or_stops_the_score(play):
    with Store(play("forest", games=200, max_plies=8).folder) as store:
        games = list(store.games())
    assert max(len(game.moves) for game in games) == 8
    assert {game.score for game in games if game.ending == "move limit"} == {0}
    assert {game.score for game in games if game.ending != "move limit"} == {1, -1}
    assert 0 < play("2048", ["random"], "solo", max_plies=10).players[0].mean_score < 60


def test_the_length_of_the_random_opening_can_be_set(play):
    games = stored_games(play("chess", games=40, opening_plies=7, max_plies=12).folder)
    pairs = list(zip(games[:20], games[20:], strict=True))
    assert all(one[-1][:14] == other[-1][:14] for one, other in pairs)
    assert any(one[-1][:16] != other[-1][:16] for one, other in pairs)


def test_games_that_end_in_their_opening_are_pointed_out(play):
    assert play("forest", games=20, opening_plies=50).notes[-1].startswith("20 games ended within")


def test_an_epd_book_gives_each_round_a_position(play, tmp_path):
    (tmp_path / "book.epd").write_text(EPD)
    games = pgn_games(play("chess", games=8, book=tmp_path / "book.epd", max_plies=6))
    fens = [game.headers["FEN"] for game in games]
    assert set(fens) == {"4k3/8/8/8/8/8/4P3/R3K3 w Q - 3 1", EPD.splitlines()[-1]}
    assert (fens[::2], fens[:4]) == (fens[1::2], fens[4:])
    assert [game.headers["White"] for game in games] == ["a", "b"] * 4
    assert all(not game.errors and len(list(game.mainline())) == 6 for game in games)


def test_a_pgn_book_gives_its_main_lines_and_can_be_cut(play, tmp_path):
    (book := tmp_path / "book.pgn").write_text(PGN)

    def common_starts(result):
        lines = [[move.uci() for move in game.mainline_moves()] for game in pgn_games(result)]
        alike = (zip(*group, strict=True) for group in (lines[::4] + lines[1::4], lines[2::4]))
        return {" ".join(ply[0] for ply in plies if len(set(ply)) == 1) for plies in alike}

    options = {"games": 24, "book": book, "max_plies": 5}
    assert common_starts(play("chess", **options)) == {"e2e4 e7e5 g1f3", "d2d4"}
    assert common_starts(play("chess", out="cut", opening_plies=2, **options)) == {
        "e2e4 e7e5",
        "d2d4",
    }
    with pytest.raises(InputError, match="more than the opening's 3"):
        play("chess", out="short", book=book, max_plies=3)
    book.write_text(PGN + "1. c4 *")
    with pytest.raises(InputError, match="another book"):
        play("chess", resume=True, **options)


def test_a_book_too_small_for_deterministic_players_is_pointed_out(play, tmp_path):
    (tmp_path / "book.epd").write_text(EPD * 5)
    untrained("chess").write(tmp_path / "net.safetensors")
    field = [f"{tmp_path}/net.safetensors,name={name}" for name in "ab"]
    result = play("chess", field, games=20, book=tmp_path / "book.epd", max_plies=6)
    assert result.distinct_games == 4
    assert "a and b only repeated the same 4 games in 20" in result.notes[-1]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (EPD + "8/8/8 w - -", "line 5: The FEN's board"),
        (EPD + "7k/6Q1/6K1/8/8/8/8/8 b - -", "line 5: this game is over"),
        ("nbbrknrq/pppppppp/8/8/8/8/PPPPPPPP/NBBRKNRQ w KQkq -", "line 1: .*Chess960"),
        (PGN + "1. e5 *", "line 9: cannot play this game"),
        (PGN + "1. e4 e5 2. Sf3 *", "line 9: cannot read 'S'"),
        (PGN + "1. e4 -- *", "line 9: .*null move"),
        (PGN + '[Variant "Atomic"]\n1. e4 *', "line 9: .*another variant"),
        (PGN + '[Variant "Nonsense"]\n1. e4 *', "line 9: cannot play"),
        ("\n", "has no openings"),
    ],
)
def test_a_bad_book_is_refused_by_line(play, tmp_path, content, message):
    (tmp_path / "book").write_text(content)
    with pytest.raises(InputError, match=message):
        play("chess", games=2, book=tmp_path / "book")
    assert not (tmp_path / "out").exists()


def test_other_peoples_books(play):
    for name in ("noob_2moves-first1000.epd", "2moves_v2-first300.pgn"):
        result = play("chess", out=name, games=60, book=shared_file(f"books/{name}"), max_plies=5)
        assert result.distinct_games == 60
    with pytest.raises(InputError, match="Chess960"):
        play("chess", book=shared_file("pgn/cutechess-fischerrandom.pgn"))


@pytest.mark.parametrize(
    ("game", "options", "message"),
    [
        ("forest", {"sprt": (5, 0)}, "ELO0 below ELO1"),
        ("forest", {"sprt": ("a", "b")}, "takes ELO0,ELO1"),
        ("forest", {"sprt": (0, 5, 0.9, 0.1)}, "below 0.5"),
        ("forest", {"sprt": (0, 5), "games": 5}, "even number"),
        ("forest", {"sprt": (0, 5), "players": [*TWO, "table"]}, "exactly two"),
        ("2048", {"gauntlet": True}, "leave out --gauntlet"),
        ("forest", {"book": "any.epd"}, "for standard chess"),
        ("chess:starts=kings-and-rooks", {"book": "any.epd"}, "leave out the game's"),
        ("chess", {"book": "missing.epd"}, "Cannot read"),
        ("forest", {"max_plies": 2}, "more than the opening's 2"),
        ("forest", {"opening_plies": -1}, "from 0 to"),
        ("forest", {"prior": -1}, "virtual draws"),
    ],
)
def test_a_mistake_is_explained(play, game, options, message):
    with pytest.raises(InputError, match=message):
        play(game, **options)


def test_shaping_cannot_change_a_recorded_result(play):
    game = "chess:rules=king-capture,max_plies=150"
    plain = play(game, games=20, out="plain")
    upside_down = play(f"{game},shaping.win=-5,shaping.loss=5,shaping.valid_action=1", games=20)
    assert plain["a"].draws < 20
    assert stored_games(upside_down.folder) == stored_games(plain.folder)
