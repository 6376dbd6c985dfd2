-- The record of a run or a tournament. Ratings are not stored: they are fitted to these games.

CREATE TABLE settings (
    json TEXT NOT NULL          -- one row: the format and its version, the game, the seed, ...
);

CREATE TABLE players (
    id       INTEGER PRIMARY KEY,
    name     TEXT UNIQUE,
    spec     TEXT,              -- loads this very player again
    checksum TEXT,              -- of a network's weights
    step     INTEGER UNIQUE,    -- a run's own snapshot has this, and is named after the run's folder
    role     TEXT,              -- of such a snapshot: main, main exploiter or league exploiter
    CHECK ((step IS NULL) = (name IS NOT NULL AND spec IS NOT NULL))
);

-- Games for two.
CREATE TABLE games (
    first  INTEGER NOT NULL REFERENCES players,  -- seat 0
    second INTEGER NOT NULL REFERENCES players,  -- seat 1
    round  INTEGER NOT NULL,    -- the two games of a round have one opening, and the seats swapped
    seed   INTEGER NOT NULL,
    score  INTEGER NOT NULL,    -- for `first`: +1, 0 or -1
    ending TEXT NOT NULL,       -- the reason, and for a forfeit a colon and the details
    fen    TEXT,                -- where it started, if a book gave the position
    moves  BLOB NOT NULL,       -- each action as a little-endian 16-bit number, the opening too
    PRIMARY KEY (first, second, round)
) WITHOUT ROWID;

-- Games for one.
CREATE TABLE episodes (
    player INTEGER NOT NULL REFERENCES players,
    round  INTEGER NOT NULL,    -- every player has the same seed in a round
    seed   INTEGER NOT NULL,
    score  NUMERIC NOT NULL,    -- the game's own
    facts  TEXT NOT NULL,       -- JSON, such as {"max_tile": 2048}
    ending TEXT NOT NULL,
    moves  BLOB NOT NULL,
    PRIMARY KEY (player, round)
);

CREATE TABLE measures (
    player INTEGER NOT NULL REFERENCES players,
    name   TEXT NOT NULL,
    value  REAL NOT NULL,
    PRIMARY KEY (player, name)
);
