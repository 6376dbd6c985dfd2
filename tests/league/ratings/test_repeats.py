"""Games that deterministic players repeat count once, and games that are only alike all count."""

import numpy as np
import pytest

from sparring.league import rate
from sparring.league.analysis.summary import LeagueSummary, sprt_match
from sparring.league.matches.repeats import MAX_REPEATED_ROUNDS, GameRow, Openings, tally_of
from sparring.league.ratings.config import RatingConfig
from sparring.league.ratings.scale import EloFit
from sparring.league.ratings.tally import Tally
from support.results import match

SWEEP = [(1, [3, 0]), (-1, [0, 3])]  # a round in which the match's first player wins both games
SPLIT = [(1, [3, 0]), (1, [2, 0])]


def varied(games):
    """Return the same results, each by other moves."""
    return [(score, [*moves, number]) for number, (score, moves) in enumerate(games)]


def opened(rounds):
    """Return the games of these rounds, each of which begins with two moves of its own."""
    return [(score, [n, n, *moves]) for n, games in enumerate(rounds) for score, moves in games]


def test_one_even_round_repeated_has_the_interval_of_that_round(stored):
    many, few = (LeagueSummary.of(stored({(0, 1): SPLIT * times})).standings for times in (50, 1))
    assert (many["a"].low, many["a"].high) == pytest.approx((few["a"].low, few["a"].high))
    assert (many["a"].wins, many.games, few.notes) == (50, 100, [])
    assert "count repeated games once" in many.notes[0]
    assert "a and b only repeated the same 2 games in 100. Give them more" in many.notes[0]


@pytest.mark.parametrize("times", [5, 500])
@pytest.mark.parametrize("rounds", [[SWEEP], [SWEEP] * 9, [SWEEP, SWEEP, SPLIT]])
def test_repeats_make_a_lead_no_surer_and_leave_the_ratings_alone(stored, rounds, times):
    many, few = (
        LeagueSummary.of(stored({(0, 1): opened(rounds) * count}, opening_steps=1))
        for count in (times, 1)
    )
    assert many.fit.gap(0, 1).low == pytest.approx(few.fit.gap(0, 1).low)
    assert many.standings["a"].los == pytest.approx(few.standings["a"].los)
    rating = many.standings["a"]
    assert rating.elo == pytest.approx(
        rate(match("a", "b", rating.wins, 0, rating.losses))["a"].elo
    )


def test_the_lines_of_a_book_are_the_starts(stored):
    lines = [(1, [5]), (-1, [6]), (1, [7]), (1, [8])]
    assert stored({(0, 1): lines * 5}, book_size=2).tally().without_repeats().games == [4]


def test_random_players_in_a_tiny_game_keep_intervals_that_cover_the_truth(stored):
    """One move decides, so there are only four different games."""
    random, widths, covered = np.random.default_rng(0), [], []
    openings = Openings(stored({(0, 1): []}).game, 0)
    for wins in random.integers(2, size=(300, 60)).tolist():
        rows = [
            GameRow((n % 2, 1 - n % 2), (won, 1 - won), n // 2, "last match", bytes([won, 0]))
            for n, won in enumerate(wins)
        ]
        gap = EloFit.of(["a", "b"], tally_of(rows, openings), RatingConfig()).gap(0, 1)
        widths.append(gap.high - gap.elo)
        covered.append(gap.low <= 0 <= gap.high)
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean(widths) == pytest.approx(1.96 * 400 / np.log(10) / np.sqrt(15), rel=0.05)


def test_the_same_moves_with_another_result_show_randomness(stored):
    assert stored({(0, 1): [(1, [0]), (1, [0]), (-1, [0])] * 20}).tally().distinct is None


def test_a_forfeit_shows_neither_randomness_nor_a_repeat(stored):
    forfeit = [(-1, [], "player error: hiccup"), SWEEP[1]]
    assert stored({(0, 1): forfeit + SWEEP * 9 + forfeit}).tally().without_repeats().games == [2]
    assert stored({(0, 1): forfeit[:1] * 20}).tally().distinct is None


def test_the_tallies_of_new_players_add_up_to_the_whole(stored):
    matches = {(1, 0): varied(SPLIT * 9), (2, 0): SWEEP * 9, (2, 1): varied(SWEEP * 9)}
    before, store = stored({(1, 0): matches[1, 0]}), stored(matches)
    total = Tally.of_rows([]) + before.tally(of=1) + store.tally(of=2)
    assert total.without_repeats().games.tolist() == [18, 2, 18]
    assert np.array_equal(total.distinct, store.tally().distinct)


def test_repeats_make_no_cycle(stored):
    ring = [(0, 1), (1, 2), (2, 0)]
    assert LeagueSummary.of(stored(dict.fromkeys(ring, varied(SWEEP * 20)))).standings.cycles
    assert not LeagueSummary.of(stored(dict.fromkeys(ring, SWEEP * 20))).standings.cycles


def test_an_sprt_takes_no_evidence_from_repeats(stored):
    def after(games):
        return stored({(0, 1): games}, sprt=[0, 100], games=1_000)

    once, repeated = sprt_match(after(SWEEP)), sprt_match(after(SWEEP * MAX_REPEATED_ROUNDS))
    assert (repeated.test.llr, repeated.test.rounds) == (
        once.test.llr,
        (0, 0, 0, 0, MAX_REPEATED_ROUNDS),
    )
    assert (repeated.test.accepted, repeated.over) == (None, False)
    assert sprt_match(after(varied(SWEEP * 20))).test.accepted == "H1"
    exhausted = LeagueSummary.of(after(SWEEP * (MAX_REPEATED_ROUNDS + 1)))
    assert (exhausted.sprt.accepted, exhausted.missing_games) == (None, 0)


def test_more_openings_are_not_advised_when_no_game_is_won(stored):
    (note,) = LeagueSummary.of(stored({(0, 1): [(0, [1, 1])] * 20})).standings.notes
    assert note.endswith("the same 2 games in 20. Every game was drawn.")


def test_a_single_players_repeats_count_once(stored):
    games = [(10, [0, 1]), (20, [1, 1]), (60, [2, 1])]
    many, few = (
        LeagueSummary.of(stored({(0,): games * times}, "2048", opening_steps=1)).standings
        for times in (30, 1)
    )
    assert (many["a"].low, many["a"].high) == pytest.approx((few["a"].low, few["a"].high))
    assert many.notes == ["a repeated some games move for move. Intervals count each once."]
    (note,) = LeagueSummary.of(stored({(0,): games[:1] * 30}, "2048")).standings.notes
    assert note == "a only repeated one game, which counts once and gives no interval."
    assert not stored({(0,): games * 30}, "2048").repeats().any()
