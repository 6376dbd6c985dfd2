"""Tests of the Numba helpers: the compilation cache, its notice, and seeded random numbers."""

import os

import numba
import numpy as np
from scipy.stats import chisquare

from sparring.core.jit import compile_notice
from sparring.core.seeds import derive, random_float, random_int
from support.runs import python

IMPORT = "from sparring.core.jit import compiled\n"


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "mine"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        f"{IMPORT}from mine.inner import inner\n@compiled\ndef outer(): return inner()"
    )
    code = "from mine.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    outputs = []
    for value in (1, 1, 22):
        (package / "inner.py").write_text(f"{IMPORT}@compiled\ndef inner(): return {value}")
        outputs.append(python(code, cwd=tmp_path))
    assert outputs == ["1 0", "1 1", "22 0"]


def test_the_cache_of_a_users_file_notices_a_change_in_its_neighbour(tmp_path):
    (tmp_path / "game.py").write_text(f"{IMPORT}import limits\n@compiled\ndef n(): return limits.N")
    code = (
        "from sparring.core.user_code.loading import load_object; print(load_object('game.py:n')())"
    )
    for value in ("1", "22"):
        (tmp_path / "limits.py").write_text(f"N = {value}")
        assert python(code, cwd=tmp_path) == value


def test_a_users_file_that_we_have_loaded_can_still_be_imported(tmp_path):
    (tmp_path / "game.py").write_text(f"{IMPORT}@compiled\ndef one(): return 1")
    ours = "from sparring.core.user_code.loading import load_object; load_object('game.py:one')()"
    python(ours, cwd=tmp_path)
    assert python("import game; print(game.one())", cwd=tmp_path) == "1"


def test_with_nowhere_to_write_a_function_compiles_without_a_cache(tmp_path):
    (tmp_path / "__pycache__").touch()  # a file in a folder's place stops root too
    (tmp_path / "mine.py").write_text(f"{IMPORT}@compiled\ndef one(): return 1")
    nowhere = dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(tmp_path / "__pycache__"))
    code = "from mine import one; print(one(), one.stats.cache_path)"
    assert python(code, cwd=tmp_path, env=os.environ | nowhere) == "1 None"


def test_neighbouring_seeds_give_uniform_draws():
    assert chisquare(np.bincount([random_int(seed, 7) for seed in range(20_000)])).pvalue > 0.01
    tenths = [int(10 * random_float(seed)) for seed in range(20_000)]
    assert chisquare(np.bincount(tenths, minlength=10)).pvalue > 0.01


def test_the_order_of_salts_matters():
    first, second = np.divmod(np.arange(10_000), 100)
    assert len(set(derive(0, first, second))) == 10_000


def test_a_notice_is_given_once_and_only_for_compiling(capsys):
    double, negate = numba.njit(lambda x: 2 * x), numba.njit(lambda x: -x)
    for expected in ("Wait.\n", ""):
        with compile_notice("Wait."):
            negate(double(1))
        assert capsys.readouterr().err == expected
