"""The source code of the compiled games that the docs give as examples."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs/compiled-games.md").read_text()
CONNECT_FOUR = f"{Path(__file__).parents[2]}/examples/connect_four.py:ConnectFour"
STONES, DICE = re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)[:2]
