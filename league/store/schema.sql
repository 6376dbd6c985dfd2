-- The record of a run or a tournament. Ratings are not stored: they are fitted to these games.

CREATE TABLE IF NOT EXISTS settings (
    json TEXT NOT NULL          -- one row: the format and its version, the game, the seed, ...
);

CREATE TABLE IF NOT EXISTS players (
    id       INTEGER PRIMARY KEY,
    name     TEXT UNIQUE,
    spec     TEXT,              -- loads this very player again
    checksum TEXT,              -- of a network's weights
    step     INTEGER UNIQUE,    -- a run's own snapshot has this, and is named after the run's folder
    role     TEXT,              -- of such a snapshot: main, main exploiter or league exploiter
    CHECK ((step IS NULL) = (name IS NOT NULL AND spec IS NOT NULL))
);

CREATE TABLE IF NOT EXISTS matches (
    id      INTEGER PRIMARY KEY,
    players TEXT NOT NULL UNIQUE  -- JSON: an id for each seat, sorted, or one that has every seat
);

CREATE TABLE IF NOT EXISTS games (
    match       INTEGER NOT NULL REFERENCES matches,
    number      INTEGER NOT NULL,  -- within the match
    round       INTEGER NOT NULL,  -- a round's games have one seed, and the seats rotated
    seed        INTEGER NOT NULL,
    players     BLOB NOT NULL,     -- each seat's player, as a little-endian 32-bit id
    returns     BLOB NOT NULL,     -- each seat's return, as a little-endian 64-bit float
    result_only INTEGER NOT NULL,  -- 1 if +1, 0 and -1 stand in for returns that are not known
    facts       TEXT NOT NULL,     -- JSON, such as {"max_tile": 2048}
    ending      TEXT NOT NULL,     -- the reason, and for a forfeit a colon and the details
    fen         TEXT,              -- where it started, if a book gave the position
    moves       BLOB NOT NULL,     -- each action as a little-endian 16-bit number, the opening too
    PRIMARY KEY (match, number)
) WITHOUT ROWID;

CREATE TABLE IF NOT EXISTS measures (
    player INTEGER NOT NULL REFERENCES players,
    name   TEXT NOT NULL,
    value  REAL NOT NULL,
    PRIMARY KEY (player, name)
);

-- What only the code of a user's game can work out, so that a report needs to run none of it.
CREATE TABLE IF NOT EXISTS annotations (
    key  TEXT PRIMARY KEY,  -- a hash of the kind of annotation, and of the games that it is about
    json TEXT NOT NULL      -- a replay's pictures, a blunder's board, or the grades of all moves
);
