"""Users' and OpenSpiel's games on the page, and what a seat may see of them."""

import json

import pytest

from sparring.envs.display import may_hide_information
from sparring.envs.registry import find_game
from sparring.play.catalogue import Catalogue
from sparring.play.session import GameSession
from sparring.players import load
from support import small_games
from support.manual import CONNECT_FOUR
from support.runs import python, untrained, write_run
from support.visitor import PHONE, serving, visiting

GAMES = small_games.__file__


def fits_a_phone(page):
    page.set_viewport_size(PHONE)
    return page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def play_out(visitor):
    while visitor.await_turn() or visitor.status == "Your move":
        visitor.click(".actions button:last-child")


def advance(session):
    player = load("random", session.game)
    session.advance({seat: player.think(turn) for seat, turn in session.agent_turns().items()})


def test_connect_four_is_played_by_clicks_on_its_board(browser, tmp_path):
    write_run(tmp_path, "mine", untrained(CONNECT_FOUR))
    with serving(tmp_path, CONNECT_FOUR) as address, visiting(browser, address) as visitor:
        assert visitor.page.input_value("#seat-1") == "mine@0,sims=600"
        visitor.click(".tiles > :nth-child(18)")
        visitor.await_turn()
        assert (visitor.texts("#log span")[0], visitor.texts(".actions button")) == ("d", [])
        assert "Value" in visitor.texts("#decisions")[0]
        visitor.click("#take-back")
        visitor.seat("person", "person")
        assert fits_a_phone(visitor.page)
        visitor.click(*"ababab")
        visitor.page.focus("[name=a]")
        visitor.press("Enter")
        assert visitor.status == "Player 1 wins: four in a line."


def test_a_card_game_of_openspiel_shows_each_person_only_their_own_card(browser, tmp_path):
    with (
        serving(tmp_path, "openspiel:kuhn_poker") as address,
        visiting(browser, address) as visitor,
    ):
        (card,) = visitor.texts(".picture pre")
        assert (card in "012", visitor.texts(".actions button")) == (True, ["Pass", "Bet"])
        assert visitor.page.input_value("#seat-1") == "table"
        play_out(visitor)
        assert visitor.status.startswith("Game over. Player 1 gets ")
        assert visitor.texts(".picture pre")[0].split()[0] == card
        assert fits_a_phone(visitor.page)

        visitor.seat("person", "person")
        visitor.click("#new", "#uncover", "Bet")
        assert (visitor.texts(".picture"), visitor.page.is_visible("#log")) == (
            ["Only Player 2 may look now."],
            False,
        )
        visitor.click("#uncover")
        assert visitor.texts(".picture pre")[0][1:] == "b"


def test_a_game_of_pettingzoo_is_shown_by_its_own_image(browser, tmp_path):
    game = "pettingzoo:classic/tictactoe-v3"
    with serving(tmp_path, game) as address, visiting(browser, address) as visitor:
        empty = visitor.page.get_attribute(".picture img", "src")
        assert visitor.texts("#seats label") == ["player_1", "player_2"]
        assert visitor.texts(".actions button") == list("012345678")
        visitor.seat("person", "random")
        play_out(visitor)
        assert visitor.status in ("player_1 wins.", "player_2 wins.", "A draw.")
        assert visitor.page.get_attribute(".picture img", "src") != empty
        assert visitor.page.eval_on_selector(".picture img", "image => image.naturalWidth") == 480
        assert fits_a_phone(visitor.page)


def test_the_view_of_a_seat_does_not_depend_on_what_it_cannot_see():
    views = {}
    for seed in range(30):
        session = GameSession(find_game("openspiel:kuhn_poker"), ["table", "person"], seed)
        hand, turn = str(session._display.position().text), session.agent_turns()[0]
        session.advance({0: load("table", session.game).think(turn)._replace(action=1)})
        views.setdefault(hand.split()[1], set()).add(json.dumps(session.view()))
        assert session.view()["log"][0][0]["name"] == "Bet"
    assert [len(seen) for seen in views.values()] == [1, 1, 1]


@pytest.mark.parametrize(
    "spec", ["openspiel:phantom_ttt", f"{GAMES}:Guess", f"{GAMES}:BlindTicTacToe"]
)
def test_a_secret_move_is_in_no_answer_even_if_the_game_does_not_declare_it(spec, tmp_path):
    views = []
    for action in (0, 1):
        session = GameSession(find_game(spec), ["person", "person"], seed=0)
        session.move(0, action)
        views.append(session.view() | {"legal": None})  # which the game itself tells that seat
        assert session.view()["legal"][0] == {}
    assert (views[0], views[0]["log"], views[0]["has_take_back"]) == (
        views[1],
        [[{"seat": 0, "name": "?"}]],
        False,
    )
    listed = Catalogue.of(tmp_path, session.game).entries[session.game.spec]
    assert not any(entry.id.startswith(("mcts", "table")) for entry in listed)


def test_a_game_that_proves_open_is_shown_by_its_rendering_as_plain_text(tmp_path):
    session = GameSession(find_game(f"{GAMES}:Guess,is_secret=false"), ["person"] * 2, seed=0)
    session.move(0, session.view()["legal"][0]["3"])
    assert session.view()["scene"]["text"] == "<b>number 3</b>"
    assert "is shown the whole position" in Catalogue.of(tmp_path, session.game).notes[0]


def test_a_failure_of_the_games_code_is_shown_and_ends_only_that_game(monkeypatch):
    session = GameSession(find_game(f"{GAMES}:Walk,drawing=raise"), ["random"], seed=0)
    advance(session)
    assert "KeyError: 'paint'" in session.view()["scene"]["text"]
    assert session.view()["legal"] == [{"stay": 0, "go": 1}]
    monkeypatch.setattr(session._display.batch.drivers[0].env, "step", lambda _: 1 / 0)
    advance(session)
    assert (session.view()["has_failed"], "ZeroDivision" in session.view()["ending"]) == (
        True,
        True,
    )


def test_the_code_of_a_run_that_was_not_named_is_never_run(tmp_path):
    (file := tmp_path / "other.py").write_text("from support.small_games import Walk")
    write_run(tmp_path, "other", untrained(f"{file}:Walk"))
    code = f"""
import pathlib, sys
from sparring.envs.registry import find_game
from sparring.play.catalogue import Catalogue
print(Catalogue.of(pathlib.Path(sys.argv[1]), find_game("{GAMES}:Walk")).as_json()["notes"])
"""
    file.write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    assert f"sparring play {file}:Walk" in python(code, tmp_path)
    assert not (tmp_path / "ran").exists()


def test_a_card_that_no_rendering_shows_still_counts_as_hidden():
    assert may_hide_information(find_game(f"{GAMES}:Guess,is_secret=false,is_dealt=true"))


def test_text_stands_in_for_an_image_that_cannot_be_drawn():
    session = GameSession(find_game(f"{GAMES}:Walk,drawing=no pygame"), ["person"], seed=0)
    assert session.view()["scene"]["text"] == "text"


def test_a_sealed_move_is_covered_on_a_shared_screen(browser, tmp_path):
    with (
        serving(tmp_path, "openspiel:matrix_rps") as address,
        visiting(browser, address) as visitor,
    ):
        visitor.seat("person", "person")
        for _ in range(2):
            visitor.click("Paper")
            assert visitor.texts(".actions button") == ["I am Player 2"]
            visitor.click("#uncover", "Rock")
            assert visitor.status.startswith(("Player 1 wins", "Game over. Player 1 gets 1"))
            visitor.click("#new")
