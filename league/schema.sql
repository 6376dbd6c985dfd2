-- The record of a run or a tournament. Ratings are not stored: they are fitted to these games.

CREATE TABLE settings (
    json TEXT NOT NULL          -- one row: the format and its version, the game, the seed, ...
);

CREATE TABLE players (
    id   INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,
    spec TEXT NOT NULL,         -- loads this very player again
    step INTEGER UNIQUE         -- set for a run's own snapshots
);

CREATE TABLE games (
    first  INTEGER NOT NULL REFERENCES players,  -- seat 0
    second INTEGER NOT NULL REFERENCES players,  -- seat 1
    round  INTEGER NOT NULL,    -- the two games of a round have one opening, and the seats swapped
    seed   INTEGER NOT NULL,
    score  INTEGER NOT NULL,    -- for `first`: +1, 0 or -1
    ending TEXT NOT NULL,
    moves  BLOB NOT NULL,       -- each action as a little-endian 16-bit number
    PRIMARY KEY (first, second, round)
) WITHOUT ROWID;

CREATE TABLE measures (
    player INTEGER NOT NULL REFERENCES players,
    name   TEXT NOT NULL,
    value  REAL NOT NULL,
    PRIMARY KEY (player, name)
);
