"""Making a snapshot a champion: `python -m sparring.players.champions SNAPSHOT COMMAND [LIMIT]`.

LIMIT becomes its default `depth`, or for chess, its default `nodes`.
"""

import dataclasses
import sys
import tempfile
from pathlib import Path

import numpy as np

from sparring.players.afterstates.sparse import VALUES
from sparring.players.champions import FOLDER, MAX_BYTES
from sparring.players.snapshots.snapshot import SUFFIX, Kind, Snapshot

if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
source, command = Path(sys.argv[1]), sys.argv[2]
snapshot = dataclasses.replace(Snapshot.read(source), command=command)
if sys.argv[3:]:
    if snapshot.kind == Kind.NNUE:
        snapshot = dataclasses.replace(snapshot, nodes=int(sys.argv[3]))
    elif snapshot.kind == Kind.AFTERSTATE:
        snapshot = dataclasses.replace(snapshot, depth=int(sys.argv[3]))
    else:
        sys.exit("This snapshot has no default depth or nodes: leave out LIMIT.")
if snapshot.architecture.is_tables:  # an error of a few points in a value of many thousands
    with np.errstate(over="raise"):
        halved = {VALUES: snapshot.weights[VALUES].astype(np.float16)}
    snapshot = dataclasses.replace(snapshot, weights={**snapshot.weights, **halved})
with tempfile.TemporaryDirectory() as scratch:
    snapshot.write(trial := Path(scratch, "trial"))
    Snapshot.read(trial)
    if trial.stat().st_size > MAX_BYTES:
        sys.exit(f"A champion may take {MAX_BYTES:,} bytes at most.")
snapshot.write(FOLDER / f"{snapshot.game.name}{SUFFIX}")
