"""Tests that play each game through the page, in Chromium."""

import io
import re

import chess.pgn
import pytest

from support.visitor import PHONE, visiting


@pytest.fixture
def visitor(browser, address):
    with visiting(browser, address) as visitor:
        yield visitor


def test_two_people_play_chess_by_clicks_drags_and_keys(visitor):
    page = visitor.page
    visitor.seat("person", "person")
    visitor.click("g1")
    assert visitor.names(".target") == ["f3", "h3"]
    visitor.drag(visitor.middle("[name=e2]"), visitor.middle("[name=e5]"))
    assert visitor.status == "White to move"
    visitor.drag(visitor.middle("[name=e2]"), visitor.middle("[name=e4]"))
    assert visitor.names(".last") == ["e2", "e4"]
    page.focus("[name=f7]")
    visitor.press("Enter", "ArrowDown", "ArrowDown", "Enter")
    visitor.move("d1h5")
    assert (visitor.status, visitor.names(".check")) == ("Black to move: check", ["e8"])

    visitor.click("#flip")
    assert visitor.middle("[name=a1]")[1] < visitor.middle("[name=a8]")[1]
    visitor.move("g7g6 h5g6 h7g6")
    visitor.click("#take-back", "#take-back")
    visitor.move("e4f5 g8f6 f5g6 a7a6 g6g7 f6h5 g7h8")
    visitor.click(".cancel")
    assert visitor.status == "White to move"
    visitor.move("g7h8")
    visitor.click("[aria-label=knight]")
    page.reload()
    visitor.settle()
    assert page.get_attribute("[name=h8]", "aria-label") == "h8, white knight"
    with page.expect_download() as download:
        page.click("#pgn")
    game = chess.pgn.read_game(io.StringIO(download.value.path().read_text()))
    assert (game.errors, game.end().san(), game.headers["Result"]) == ([], "gxh8=N", "*")

    visitor.click("#new")
    visitor.move("f2f3 e7e5 g2g4 d8h4")
    assert visitor.status == "Black wins: checkmate."


def test_a_take_back_against_an_agent_returns_to_the_persons_turn(visitor):
    visitor.seat("person", "mcts:100")
    visitor.move("e2e4")
    visitor.await_turn()
    assert "mcts:100 played" in visitor.texts("#decisions")[0]
    visitor.click("#take-back")
    assert (visitor.status, visitor.names(".last")) == ("Your move", [])
    visitor.move("d2d4")
    visitor.await_turn()
    assert len(visitor.texts("#log span")) == 2


def test_forest_has_hints_and_marks_a_line_that_wraps(visitor):
    visitor.click("forest")
    visitor.seat("person", "person")
    visitor.click("b1", "a1", "c2", "a2", "d3", "b3", "#hint")
    assert visitor.page.get_attribute("[name=a4]", "aria-label") == "a4, win"
    assert len(visitor.texts(".result")) == 10
    visitor.page.locator(".wrapped[data-name=a4]").first.click()
    visitor.settle()
    assert visitor.status == "X wins: four in a line."
    assert visitor.names("button.winning") == ["a4", "b1", "c2", "d3"]


def test_two_agents_can_be_watched_paused_and_stepped(visitor, trained):
    page, snapshot = visitor.page, f"short@{trained.steps}"
    visitor.click("forest")
    assert f"Elo {round(trained.elo)}" in visitor.texts(f"#seat-0 [value='{snapshot}']")[0][:9]
    visitor.seat(snapshot, "table")
    visitor.click("#pause")
    before = len(visitor.texts("#log span"))
    visitor.click("#step", "#step")
    assert (visitor.status, len(visitor.texts("#log span"))) == ("Paused", before + 2)
    assert all("Value" in text and "%" in text for text in visitor.texts(".decision"))
    page.select_option("#pace", label="Fast")
    visitor.click("#pause")
    page.wait_for_selector("#status.over")
    assert visitor.status.startswith(("O wins", "A draw"))


def test_bets_are_revealed_together_and_only_then_the_agents_decision(visitor):
    page = visitor.page
    visitor.click("betting")
    visitor.seat("person", "person")
    page.dblclick("[name='bet 7']", delay=100)
    visitor.settle()
    assert (visitor.texts(".now b"), visitor.status) == (["?", ""], "Red to move")
    assert visitor.texts(".purse p") == ["10 chips · 0 won"] * 2
    visitor.press("1", "0")
    visitor.press("Enter")
    assert visitor.texts(".match:first-child b") == ["7", "10"]
    assert (visitor.texts(".won"), len(visitor.texts(".bets button"))) == (["10"], 4)
    visitor.seat("person", "champion")
    assert not page.is_visible("#decisions")
    for _ in range(4):
        visitor.click("bet 0")
        visitor.await_turn()
    assert "Champion played bet" in visitor.texts("#decisions")[0]
    assert re.fullmatch(r"Red wins, by [1-5] match(es)? to 0\.", visitor.status)


def test_2048_by_swipes_and_keys_to_the_end(visitor):
    visitor.click("2048")
    x, y = visitor.middle(".grid")
    for right, down in ((90, 5), (-90, 5), (5, 90), (5, -90)):
        visitor.drag((x, y), (x + right, y + down))
    assert int(visitor.texts(".stats dd")[2]) >= 3
    visitor.page.emulate_media(reduced_motion="reduce")
    while not visitor.status.startswith("Game over"):
        visitor.press("ArrowUp", "ArrowLeft", "ArrowDown", "ArrowRight")
    assert len(visitor.texts(".grid b")) == 16


def test_tetris_drops_the_piece_where_its_ghost_was(visitor):
    def cells(kind):
        script = "(all, kind) => all.flatMap((one, n) => one.classList.contains(kind) ? [n] : [])"
        return visitor.page.eval_on_selector_all(".well i", script, kind)

    visitor.click("tetris")
    visitor.press("ArrowUp", *["ArrowLeft"] * 5)
    ghost = cells("ghost")
    assert (len(ghost), min(cell % 10 for cell in ghost), max(ghost) // 10) == (4, 0, 13)
    visitor.press(" ")
    assert cells("block") == ghost
    visitor.seat("champion")
    visitor.click("#step")
    assert "Value" in visitor.texts("#decisions")[0]
    visitor.seat("person")
    while not visitor.status.startswith("Game over"):
        visitor.click("drop" if cells("ghost") else "rotate")
        visitor.press(*["ArrowLeft"] * 5)
        for _ in range(10):
            if not cells("ghost"):
                visitor.press("ArrowRight")
    assert "no room" in visitor.status


def test_every_game_fits_a_phone_and_takes_taps(visitor):
    page = visitor.page
    page.set_viewport_size(PHONE)
    taps = {"chess": ["e2", "e4"], "forest": ["b2"], "betting": ["bet 3"], "tetris": ["drop"]}
    for game in ("chess", "forest", "betting", "2048", "tetris"):
        visitor.click(game)
        before = page.inner_html("#board")
        for name in taps.get(game, ()):
            page.tap(f'[name="{name}"]')
            visitor.await_turn()
        assert (page.inner_html("#board") != before) == (game in taps)
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
        box = page.locator("#board").bounding_box()
        assert box["y"] + box["height"] < PHONE["height"]


def test_keys_that_follow_a_choice_play_and_those_that_browse_a_list_do_not_choose(visitor):
    page = visitor.page
    visitor.click("2048")
    page.focus("#seat-0")
    visitor.press("ArrowDown", "ArrowDown")
    assert visitor.status == "Your move"
    visitor.press("ArrowUp", "ArrowUp")
    page.focus("#rules")
    visitor.press("ArrowDown", "Enter")
    visitor.press("ArrowUp", "ArrowDown")
    assert (page.input_value("#rules"), visitor.texts(".stats dd")[2] != "0") == ("2048", True)


def test_a_click_on_the_old_board_is_not_played_in_the_new_game(visitor):
    visitor.click("forest")
    visitor.page.evaluate("['#new', '[name=b2]'].map(css => document.querySelector(css).click())")
    visitor.settle()
    assert (visitor.status, visitor.texts("#log span")) == ("Your move", [])


def test_a_server_that_is_gone_is_reported_once_and_a_hint_can_be_asked_for_again(visitor):
    page = visitor.page
    visitor.click("forest")
    page.evaluate("() => { window.real = fetch; window.fetch = () => Promise.reject(); }")
    visitor.click("#hint")
    assert "does not answer" in page.inner_text("#error")
    page.evaluate("() => { window.fetch = window.real; }")
    visitor.click("#hint")
    assert len(visitor.texts(".result")) == 16
    visitor.click("b2")
    visitor.await_turn()
    assert len(visitor.texts(".result")) == 14


def test_a_game_in_progress_outlasts_tabs_back_a_reload_and_a_change_of_rules(visitor):
    page = visitor.page
    visitor.click("forest")
    visitor.seat("person", "person")
    visitor.click("b2", "forest")
    forest = page.url
    visitor.click("2048")
    visitor.press("ArrowUp", "ArrowDown")
    moves, first = visitor.texts(".stats dd")[2], page.url
    page.select_option("#rules", label="Simpler: every new tile is a 2")
    page.wait_for_selector("#notice:has-text('Back returns')")
    page.go_back()
    page.wait_for_selector(f".stats div:last-child dd:text-is('{moves}')")
    assert (page.url, moves != "0") == (first, True)
    page.reload()
    visitor.settle()
    visitor.click("forest")
    assert (page.url, visitor.texts("#log span")) == (forest, ["b2"])
    visitor.click("#new")
    page.goto(forest)  # as when it is pasted
    page.wait_for_selector("#log span:text-is('b2')")


def test_a_reload_keeps_a_watched_game_paused(visitor):
    visitor.click("forest")
    visitor.seat("random", "random")
    visitor.click("#step")
    moves = visitor.texts("#log span")
    visitor.page.reload()
    visitor.settle()
    assert (visitor.status, visitor.texts("#log span")) == ("Paused", moves)


def test_a_game_or_a_player_that_has_gone_is_not_replaced_in_silence(visitor, address):
    page = visitor.page
    page.goto(f"{address}#gone")
    page.wait_for_selector("#notice:has-text('no longer open')")
    visitor.click("forest")
    visitor.seat("person", "short@0")

    def without_runs(route):
        catalogue = route.fetch().json()
        for variant in (variant for game in catalogue["games"] for variant in game["variants"]):
            variant["players"] = [each for each in variant["players"] if "@" not in each["id"]]
        route.fulfill(json=catalogue)

    page.route("**/api/catalogue", without_runs)
    visitor.click("#new")
    assert page.inner_text("#notice") == "short@0 is not on offer, so Champion has its seat."

    kept = page.url
    page.route("**/api/games/*", lambda route: route.abort(), times=1)
    page.reload()
    visitor.settle()
    assert ("does not answer" in page.inner_text("#error"), page.url) == (True, kept)
    page.reload()
    visitor.settle()
    assert all("Failed to load resource" in line for line in visitor.trouble)
    visitor.trouble.clear()


def test_a_typed_bet_can_be_corrected_and_a_shared_screen_moves_the_buttons(visitor):
    visitor.click("betting")
    visitor.seat("person", "random")
    visitor.click("bet 1")
    visitor.await_turn()
    visitor.press("1", "0", "Enter")
    assert "more than the 9" in visitor.texts("output")[0]
    visitor.press("Backspace", "Enter")
    visitor.await_turn()
    assert visitor.texts(".match b.seat-0")[:2] == ["1", "1"]
    visitor.seat("person", "person")
    firsts = set()
    for _ in range(8):
        visitor.click("#new")
        firsts.add(visitor.texts(".bets button")[0])
    assert len(firsts) > 1


def test_tetris_drops_one_piece_for_a_held_key_takes_capitals_and_fits_a_small_phone(visitor):
    page = visitor.page
    page.set_viewport_size({"width": 320, "height": 568})
    visitor.click("tetris")
    for _ in range(3):
        page.keyboard.down(" ")
    page.keyboard.up(" ")
    visitor.press("S")
    assert visitor.texts(".stats dd")[2] == "2 / 400"
    box = page.locator(".pad").bounding_box()
    assert box["y"] + box["height"] <= 568


def test_the_champions_levels_go_by_their_labels(visitor):
    assert visitor.texts("#seat-1 option")[1:3] == ["Champion, full strength", "Champion, strong"]
    visitor.seat("person", "champion,nodes=1")
    visitor.move("e2e4")
    visitor.await_turn()
    assert "Champion, easy played" in visitor.texts("#decisions")[0]
