"""A person at the page of `sparring play`, and the server that they visit."""

import contextlib
import re
import subprocess

from support.runs import SPARRING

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


@contextlib.contextmanager
def serving(home, *game):
    """Yield the address of a real `sparring play`, and then check that it stops cleanly."""
    command = [*SPARRING, "play", *game, "--port", "0", "--seed", "1", "--home", home]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, **pipes) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
        finally:
            server.terminate()
            errors = server.communicate(timeout=60)[1]
            assert (server.returncode, "Traceback" in errors) == (0, False), errors


@contextlib.contextmanager
def visiting(browser, address):
    """Yield a `Visitor`, and then check that the console is empty and no other site was asked."""
    with browser.new_context(viewport={"width": 1200, "height": 800}, has_touch=True) as context:
        (visitor := Visitor(page := context.new_page())).trouble = trouble = []
        page.set_default_timeout(FIRST_COMPILE)
        page.on("console", lambda message: trouble.append(message.text))
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("request", lambda ask: ask.url.startswith(address) or trouble.append(ask.url))
        page.goto(address)
        visitor.settle()
        yield visitor
        assert (trouble, page.is_visible("#error")) == ([], False)
