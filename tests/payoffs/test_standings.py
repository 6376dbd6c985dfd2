"""Tournaments and `rate` in games with payoffs, several players or a team."""

import csv
import html
import json
import re

import numpy as np
import pytest

from sparring.envs import InputError
from sparring.envs.registry import find_game
from sparring.league import rate
from sparring.league.evaluation import evaluate
from sparring.league.ratings.standings import strength_of
from sparring.players import load
from support import payoff_games
from support.runs import metrics

FILE, KUHN = payoff_games.__file__, "openspiel:kuhn_poker"
EQUILIBRIUM = f"{FILE}:kuhn_equilibrium,name=equilibrium"


def always(action, name=None):
    return f"{FILE}:constant,action={action},name={name or action}"


def names(result):
    return [player.name for player in result.players]


def verdict(result):
    text = re.search('id="verdict">(.*)</p>', result.report.read_text())[1]
    return html.unescape(re.sub("<.*?>", "", text))


def records(result):
    return json.loads((result.folder / "results.json").read_text())["records"]


def test_the_equilibrium_beats_always_betting_by_a_ninth_of_a_chip(cup):
    field = always(1, "bet"), EQUILIBRIUM
    result = cup(KUHN, *field, games=6_000)
    best, worst = result.players
    assert (best.name, result.ranked_by, best.figure) == (
        "equilibrium",
        "mean_return",
        best.mean_return,
    )
    assert best.return_low < 1 / 9 < best.return_high < best.return_low + 0.07
    assert (best.nash_share, best.nash_average, best.los > 0.99) == (1, 0, True)
    assert worst.nash_average == pytest.approx(worst.mean_return, abs=1e-3)
    assert worst.elo - best.elo == pytest.approx(400 * np.log10(11 / 7), abs=10)  # of 18 hands
    assert re.match(
        r"equilibrium is the strongest.* Against bet, equilibrium won 0\.1", verdict(result)
    )
    assert metrics(result)["mean_return/2 equilibrium"] == pytest.approx(best.mean_return)
    paid = [r["returns"][r["players"].index("equilibrium")] for r in records(result)]
    assert np.mean(paid) == pytest.approx(best.mean_return)

    by_wins = cup(KUHN, *field, games=6_000, out=result.folder, resume=True, rank_by="elo")
    assert (names(by_wins), by_wins["bet"].mean_return) == (
        ["bet", "equilibrium"],
        worst.mean_return,
    )


def test_both_seatings_get_the_same_deal(cup):
    result = cup(KUHN, always(1, "a"), always(1, "b"), games=40)
    assert (result["a"].return_low, result["a"].return_high) == (0, 0)
    assert {tuple(record["returns"]) for record in records(result)} == {(2, -2), (-2, 2)}


def test_an_sprt_goes_by_returns_unless_asked_otherwise(cup):
    field = EQUILIBRIUM, always(1, "bet")
    result = cup(KUHN, *field, sprt=[0, 20])
    assert (result.sprt.accepted, "normalised Elo" in result.notes[-1]) == ("H1", True)
    assert cup(KUHN, *field, sprt=[0, 20], rank_by="elo").sprt.accepted == "H0"


def test_a_leader_that_loses_head_to_head_is_not_called_the_strongest(cup):
    result = cup(KUHN, always(1, "bet"), EQUILIBRIUM, always(0, "fold"), games=1_500)
    assert (names(result)[0], result["equilibrium"].nash_share > 0.99) == ("bet", True)
    assert verdict(result).startswith("equilibrium is the hardest to beat")
    assert "bet has the highest mean return, but is not ahead of equilibrium" in result.verdict


def test_a_compiled_game_with_margins_is_ranked_by_them(cup):
    result = cup(f"{FILE}:Stakes", always(0, "safe"), always(1, "bold"), "mcts:200", games=400)
    assert result["safe"].elo > result["bold"].elo
    assert names(result)[-1] == "safe"  # and so the search has gone for the larger mean too
    assert result["bold"].return_low > 0 < result["mcts:200"].return_low
    assert "mcts:200 copies the whole game, and so may have seen hidden" in " ".join(result.notes)
    assert "may have seen" in evaluate(load("mcts:2", f"{FILE}:Stakes"), 2)["notes"][0]


@pytest.mark.parametrize(
    "game",
    [
        f"{FILE}:Hidden",
        f"{FILE}:Offers,sparring_hidden=true",
        "pettingzoo:rps,sparring_hidden=true",
    ],
)
def test_a_search_is_refused_where_it_would_see_hidden_information(game):
    with pytest.raises(InputError, match="hidden information, which a search would see"):
        load("mcts:5", game)


def test_payoffs_that_the_trial_games_missed_still_rank(cup):
    assert find_game(f"{FILE}:Jackpot").is_win_loss
    result = cup(f"{FILE}:Jackpot", always(59_999), always(2), always(1), games=2)
    assert [player.mean_return for player in result.players] == [100, -49.5, -50.5]


@pytest.mark.parametrize("game", ["Ladder", "Ladder,agents=8", "Offers,agents=4"])
def test_several_players_are_ranked_and_their_export_rates_alike(game, cup):
    result = cup(f"{FILE}:{game}", always(1), "random", always(2), always(0), games=20)
    seats, each = find_game(f"{FILE}:{game}").seats, 2 if "Ladder" in game else 1
    assert (names(result)[0], names(result)[-1], result.games % seats) == ("2", "0", 0)
    assert (result["2"].mean_return, result["1"].mean_return) == (2 * each, each)
    assert result["0"].mean_return == 1 - each  # it leaves the ladder at once
    assert result["2"].elo > result["1"].elo > result["0"].elo
    assert result["2"].losses == result["0"].wins == 0
    again = rate(result.folder / "games.csv")
    for key in ("elo", "mean_return", "games", "wins"):
        assert [getattr(p, key) for p in again.players] == pytest.approx(
            [getattr(p, key) for p in result.players]
        )


def test_two_players_fill_a_table_of_three_and_a_stopped_tournament_resumes(cup):
    def stop(played, *_):
        if played:
            raise KeyboardInterrupt

    game, field = f"{KUHN},players=3", ("table", "random")
    whole = cup(game, *field, games=300)
    assert {"".join(sorted(name[0] for name in r["players"])) for r in records(whole)} == {
        "rrt",
        "rtt",
    }
    assert whole["table"].return_low > 0 > whole["random"].return_high
    folder = whole.folder.with_name("stopped")
    with pytest.raises(KeyboardInterrupt):
        cup(game, *field, games=300, out=folder, on_progress=stop)
    assert records(cup(game, *field, games=300, out=folder, resume=True)) == records(whole)
    with pytest.raises(InputError, match="--sprt is for games of two"):
        cup(game, *field, sprt=[0, 5])


def test_repeated_games_of_several_players_count_once(cup):
    few, many = (cup(f"{FILE}:Three", always(0), always(1), games=n)["0"] for n in (6, 600))
    assert many.high - many.low >= few.high - few.low


def test_a_team_gets_its_mean_score(cup):
    game = f"{FILE}:Offers,team=true,sparring_utility=identical"
    result = cup(game, always(1), always(2), games=4)
    assert [(p.name, p.mean_score, p.mean_return) for p in result.players] == [
        ("2", 2, 2),
        ("1", 1, 1),
    ]
    assert (result.games, "2 with 1: a mean return of 1" in result.report.read_text()) == (12, True)
    assert evaluate(load("random", game), 2_000)["mean_score"] == pytest.approx(5 / 9, abs=0.05)
    assert "scored as a team" in find_game(f"{FILE}:Offers,team=true").notes[0]


def test_a_game_in_which_a_player_fails_gets_no_made_up_return(cup, tmp_path):
    (path := tmp_path / "flaky.py").write_text(
        "def make(game):\n    return lambda seen, mask, rng: int(1 / (rng.random() > 0.1))\n"
    )
    result = cup(KUHN, f"{path}:make", "random", games=200)
    assert 150 < result.games < 195
    assert f"{200 - result.games} games were left out" in result.notes[0]


GAMES = [
    (1, "ann", 1),
    (1, "bo", 2),
    (1, "cy", 3),
    (2, "bo", 1),
    (2, "cy", 2),
    (2, "ann", 2),
    (2, "di", 4),
]
GAMES += [(3, "di", 1), (3, "ann", 2)]


def rated(tmp_path, text, **options):
    (path := tmp_path / "games.csv").write_text(text, encoding="utf-8")
    return rate(path, **options)


def elos(standings):
    return {player.name: round(player.elo, 6) for player in standings.players}


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("\ufeffClub night\n\nPlace;Game;Player\r\n", "{2}.;{0};{1}\r\n"),
        ("game\tplayer\tplace\tremark\n", "g{0}\t {1} \tT{2}\tfine\n\n"),
        ("game;player;score\n", "{0};{1};\N{MINUS SIGN}{2},5\n"),
    ],
)
def test_places_are_read_as_people_write_them(header, row, tmp_path):
    plain = rated(tmp_path, "game,player,place\n" + "".join("{},{},{}\n".format(*g) for g in GAMES))
    assert (plain.games, plain["ann"].games, plain["ann"].wins, plain["ann"].mean_return) == (
        3,
        3,
        1,
        None,
    )
    shuffled = sorted(GAMES, key=lambda game: game[1])
    assert elos(rated(tmp_path, header + "".join(row.format(*g) for g in shuffled))) == elos(plain)


def test_games_of_two_rate_alike_in_both_layouts(tmp_path):
    games = [("a", "b", 1), ("a", "b", 0.5), ("b", "c", 1), ("c", "a", 0.5)]
    rows = "".join(f"{n},{a},{s}\n{n},{b},{1 - s}\n" for n, (a, b, s) in enumerate(games))
    standings = rated(tmp_path, "game,player,score\n" + rows)
    assert (elos(standings), standings.ranked_by) == (elos(rate(games)), "elo")


@pytest.mark.parametrize(
    ("rows", "note"),
    [
        ("4,ann,1\n4,bo,\n", "1 unfinished game was skipped, at .*line 12"),
        ("4,ann,1\n4,bo,DNF\n", "cannot read the place 'DNF'"),
        ("4,ann,1\n", "only one player"),
        ("4,ann,1\n4,bo,2\n4,ann,3\n", "in this game twice"),
        ("4,ann,1\n4,,2\n", "names no player"),
        ("4,ann,1\n4,Smith, J,2\n", "more cells"),
    ],
)
def test_a_game_with_a_bad_row_is_skipped_whole(rows, note, tmp_path):
    text = "game,player,place\n" + "".join("{},{},{}\n".format(*game) for game in GAMES) + rows
    standings = rated(tmp_path, text)
    assert (standings.games, bool(re.search(note, standings.notes[-1]))) == (3, True)
    with pytest.raises(InputError, match="--strict"):
        rated(tmp_path, text, strict=True)


def test_the_export_of_a_game_for_two_has_its_returns(cup):
    result = cup(KUHN, always(1), always(0), games=2)
    with (result.folder / "games.csv").open(encoding="utf-8-sig") as file:
        rows = [(r["result"], r["white_return"], r["black_return"]) for r in csv.DictReader(file)]
    assert rows == [("1-0", "1.0", "-1.0"), ("0-1", "-1.0", "1.0")]
    assert "go only by who won" in rate(result.folder / "games.csv").notes[-1]


def test_places_rank_where_a_low_score_is_good(tmp_path):
    rows = "".join(f"{game},{name},{place},{70 + place}\n" for game, name, place in GAMES)
    standings = rated(tmp_path, "game,player,place,score\n" + rows)
    assert (standings.ranked_by, standings["ann"].mean_return) == ("elo", pytest.approx(71 + 2 / 3))


def test_a_declared_utility_holds_and_a_guessed_one_is_noted_where_it_matters(cup):
    assert cup(f"{FILE}:Offers,sparring_utility=win_loss", "random", always(1)).ranked_by == "elo"
    shaped = cup(f"{FILE}:Jackpot", always(2), f"{FILE}:now_and_then,name=rare", games=200)
    assert names(shaped) == ["rare", "2"]
    assert "but 2 wins most" in shaped.notes[-1]


def test_repeated_games_do_not_narrow_a_mean_returns_interval(cup):
    field = always(1), always(2)
    few, many = (
        cup(f"{FILE}:Ladder,agents=2", *field, games=n, opening_plies=1) for n in (60, 2_000)
    )
    assert np.ptp(strength_of(many["1"])) > 0.8 * np.ptp(strength_of(few["1"])) > 0.5
