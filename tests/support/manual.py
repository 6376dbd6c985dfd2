"""The source code of the compiled games that the docs give as examples."""

import re
from pathlib import Path

_PAGE = (Path(__file__).parents[2] / "docs/compiled-games.md").read_text()
STONES, DICE = re.findall(r"```python\n(.*?)```", _PAGE, re.DOTALL)[:2]
