"""`python -m sparring.players.champions SNAPSHOT COMMAND` makes it the champion of its game."""

import dataclasses
import sys
from pathlib import Path

from sparring.players.champions import FOLDER, MAX_BYTES
from sparring.players.snapshot import SUFFIX, Snapshot

if len(sys.argv) != 3:
    sys.exit(__doc__)
source, command = Path(sys.argv[1]), sys.argv[2]
snapshot = dataclasses.replace(Snapshot.read(source), command=command)
if source.stat().st_size + len(command) > MAX_BYTES:
    sys.exit(f"A champion may take {MAX_BYTES:,} bytes at most.")
snapshot.write(FOLDER / f"{snapshot.game.name}{SUFFIX}")
