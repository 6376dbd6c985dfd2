"""A study of how many simulations a search needs never to lose to perfect play in Forest.

`table` meets plain MCTS, and the champion with and without search, on a Ray worker for each core.
Arguments are passed on to `sparring tournament`, whose report has the plot. It is also saved alone.
"""

import json
import subprocess
import sys
from pathlib import Path

from sparring.league.analysis.summary import LeagueSummary
from sparring.league.report.charts import loss_axes
from sparring.league.report.sections.search_curves import losses_to_table
from sparring.league.store.database import Store

PLAIN = (10, 30, 100, 300, 1_000, 3_000, 10_000, 30_000, 100_000)
GUIDED = (1, 4, 16, 64)
GAMES = 1_000
CHAMPION = "champion@0.1"  # since nothing beats the present one, even without search


def main() -> None:
    field = ["table", *(f"mcts:{count}" for count in PLAIN), CHAMPION]
    field += [f"{CHAMPION},sims={count}" for count in GUIDED]
    words = ["tournament", "forest", *field, "--gauntlet", "--games", str(GAMES), *sys.argv[1:]]
    result = json.loads(
        subprocess.check_output([sys.executable, "-m", "sparring", *words, "--json"])
    )
    with Store(folder := Path(result["folder"])) as store:
        curves = losses_to_table(store, LeagueSummary.of(store))
    print(f"{'':<20}{'lost':>6}{'of':>8}  mistakes a game")
    for player in sorted(result["players"], key=lambda player: field.index(player["name"]))[1:]:
        mistakes = result["mistakes_per_game"][player["name"]]
        print(f"{player['name']:<20}{player['losses']:>6}{player['games']:>8,}  {mistakes:.3f}")
    loss_axes((8, 3.6), curves).figure.savefig(folder / "study.png", dpi=110)
    print(f"\n{result['report']}\n{folder / 'study.png'}")


if __name__ == "__main__":
    main()
