"""Tests that play each game through the page, in Chromium."""

import io

import chess.pgn
import pytest

PHONE = {"width": 360, "height": 740}
FIRST_COMPILE = 180_000  # milliseconds


class Visitor:
    """A person at the page. Every step waits until the page has had its answers."""

    def __init__(self, page):
        self.page = page

    def settle(self):
        self.page.wait_for_selector("main[aria-busy=false]")

    def click(self, *targets):
        for target in targets:
            self.page.click(target if target[0] in "#[." else f'[name="{target}"]')
            self.settle()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
        self.settle()

    def seat(self, *players):
        for seat, player in enumerate(players):
            self.page.select_option(f"#seat-{seat}", player)
            self.settle()

    def move(self, moves):
        self.click(*(square for move in moves.split() for square in (move[:2], move[2:])))

    def await_turn(self):
        self.page.wait_for_selector('#status:not(:has-text("thinking"))')
        self.settle()

    def middle(self, selector):
        box = self.page.locator(selector).bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag(self, start, end):
        self.page.mouse.move(*start)
        self.page.mouse.down()
        self.page.mouse.move(*end, steps=3)
        self.page.mouse.up()
        self.settle()

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def names(self, selector):
        return sorted(self.page.eval_on_selector_all(selector, "all => all.map(one => one.name)"))

    @property
    def status(self):
        return self.page.inner_text("#status")


@pytest.fixture
def visitor(browser, address):
    """Yield a `Visitor`, and then check that the console is empty and no other site was asked."""
    with browser.new_context(viewport={"width": 1200, "height": 800}, has_touch=True) as context:
        page, trouble = context.new_page(), []
        page.set_default_timeout(FIRST_COMPILE)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda ask: ask.url.startswith(address) or trouble.append(ask.url))
        page.goto(address)
        (visitor := Visitor(page)).settle()
        yield visitor
        assert (trouble, page.is_visible("#error")) == ([], False)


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
    assert f"{snapshot} (Elo {round(trained.elo)}" in " ".join(visitor.texts("#seat-0 option"))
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
    assert "champion played bet" in visitor.texts("#decisions")[0]
    assert visitor.status.endswith("last match.")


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


def test_a_server_that_is_gone_is_reported_once(visitor):
    page = visitor.page
    visitor.click("forest")
    page.evaluate("() => { window.real = fetch; window.fetch = () => Promise.reject(); }")
    visitor.click("#hint")
    assert "does not answer" in page.inner_text("#error")
    page.evaluate("() => { window.fetch = window.real; }")
    visitor.click("b2")
    visitor.await_turn()
    assert len(visitor.texts(".result")) == 14
