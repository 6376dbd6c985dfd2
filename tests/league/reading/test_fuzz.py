"""Whatever is done to a file, it is either read or refused with an InputError."""

import random

import pytest

from sparring.envs import InputError
from sparring.envs.games.chess.game import Chess
from sparring.league.reading.books import read_book
from sparring.league.reading.results import Results

SAMPLES = {
    "games.pgn": '[White "a"]\n[Black "é"]\n[Result "1-0"]\n\n1. e4 {x} e5 1-0\n\n' * 3,
    "games.csv": 'round,white,black,result\n1,a,"b, c",1-0\n1,é,a,0.5\n2,a,é,1\n2,a,bye,1\n',
    "book.pgn": '[FEN "4k3/8/8/8/8/8/8/R3K3 b Q - 3 9"]\n9... Kd7 *\n1. e4 (1. d4) e5 {x}\n1. c4',
    "book.epd": "4k3/8/8/3pP3/8/8/8/R3K3 w A d6 hmvc 0; fmvn 2;\n",
}
PIECES = [*'[]{}()";,\\\n\r\0 .-/~*$19½²\xa0', '[White "', "1. ", "1-0", "\n\n", ""]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_damaged_file_is_read_or_refused(name, tmp_path):
    rng, path, game, outcomes = random.Random(0), tmp_path / name, Chess(), set()
    for _ in range(300):
        letters = list(SAMPLES[name])
        for _ in range(rng.randint(1, 3)):
            letters[rng.randrange(len(letters))] = rng.choice(PIECES)
        path.write_bytes("".join(letters).encode(rng.choice(["utf-8", "cp1252"])))
        try:
            read_book(path, game, 9, None, 0) if "book" in name else Results().read(path)
            outcomes.add("read")
        except InputError as error:
            outcomes.add("refused" if str(path) in str(error) else str(error))
    assert outcomes == {"read", "refused"}
