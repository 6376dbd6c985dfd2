import numba
import numpy as np
from scipy.stats import chisquare

from sparring.envs.compiled import announcing
from sparring.envs.seeds import below, derive, fraction
from support.runs import python

IMPORT = "from sparring.envs.compiled import compiled\n"


def test_the_cache_is_used_until_a_callee_in_another_file_changes(tmp_path):
    package = tmp_path / "mine"
    package.mkdir()
    (package / "__init__.py").touch()
    (package / "outer.py").write_text(
        f"{IMPORT}from mine.inner import inner\n@compiled\ndef outer(): return inner()"
    )
    code = "from mine.outer import outer; print(outer(), len(outer.stats.cache_hits))"
    seen = []
    for value in (1, 1, 22):
        (package / "inner.py").write_text(f"{IMPORT}@compiled\ndef inner(): return {value}")
        seen.append(python(code, cwd=tmp_path))
    assert seen == ["1 0", "1 1", "22 0"]


def test_neighbouring_seeds_give_uniform_draws():
    assert chisquare(np.bincount([below(seed, 7) for seed in range(20_000)])).pvalue > 0.01
    tenths = [int(10 * fraction(seed)) for seed in range(20_000)]
    assert chisquare(np.bincount(tenths, minlength=10)).pvalue > 0.01


def test_the_order_of_salts_matters():
    first, second = np.divmod(np.arange(10_000), 100)
    assert len(set(derive(0, first, second))) == 10_000


def test_a_notice_is_given_once_and_only_for_compiling(capsys):
    double, negate = numba.njit(lambda x: 2 * x), numba.njit(lambda x: -x)
    for expected in ("Wait.\n", ""):
        with announcing("Wait."):
            negate(double(1))
        assert capsys.readouterr().err == expected
