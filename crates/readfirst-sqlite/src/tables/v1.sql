-- Times are microseconds since the Unix epoch. Ids are 32 hexadecimal digits.

CREATE TABLE store (
    id      TEXT    NOT NULL,
    secret  BLOB    NOT NULL, -- keys the digests of arguments
    clock   INTEGER NOT NULL, -- the write sequence
    indexed INTEGER NOT NULL  -- the calls up to this n are in call_index
) STRICT;

-- A call is two rows, so that both its beginning and its end are appends.
CREATE TABLE records (
    n         INTEGER PRIMARY KEY,
    id        TEXT    NOT NULL,
    started   INTEGER NOT NULL,
    lease     INTEGER,          -- when it turns unknown, unless it has an outcome
    tenant    TEXT    NOT NULL,
    actor     TEXT    NOT NULL,
    trace     TEXT    NOT NULL,
    plan      TEXT,
    tool      TEXT    NOT NULL,
    kind      TEXT    NOT NULL,
    resources TEXT    NOT NULL, -- JSON list
    record    TEXT    NOT NULL, -- JSON: all that was fixed before the body ran, but the arguments
    arguments TEXT    NOT NULL  -- JSON
) STRICT;
CREATE UNIQUE INDEX records_by_time ON records (started, id);

CREATE TABLE outcomes (
    n       INTEGER PRIMARY KEY,
    status  TEXT NOT NULL,
    outcome TEXT NOT NULL -- JSON: end, settlement, late, holding
) STRICT;
CREATE INDEX outcomes_unknown ON outcomes (n) WHERE status = 'unknown';

CREATE VIEW calls AS
    SELECT n, id, strftime('%Y-%m-%d %H:%M:%f', started / 1e6, 'unixepoch') AS time, started, lease,
           tenant, actor, trace, plan, tool, kind, resources, arguments,
           coalesce(status, 'attempting') AS status,
           json_extract(outcome, '$.end.code') AS code,
           json_extract(outcome, '$.end.text') AS result,
           record, coalesce(outcome, '{}') AS outcome
    FROM records LEFT JOIN outcomes USING (n);

-- An ordinary index on any of these fields would add a scattered page to every commit, for every
-- call in it. This one is brought up to date in bulk.
CREATE TABLE call_index (
    field   TEXT    NOT NULL,
    value   TEXT    NOT NULL,
    started INTEGER NOT NULL,
    call    INTEGER NOT NULL,
    PRIMARY KEY (field, value, started, call)
) STRICT, WITHOUT ROWID;

-- All of a call's entries but those for its arguments, which the store works out itself.
CREATE VIEW call_index_entries (field, value, started, call) AS
    SELECT 'id', id, started, n FROM records
    UNION ALL SELECT 'trace', trace, started, n FROM records
    UNION ALL SELECT 'actor', actor, started, n FROM records
    UNION ALL SELECT 'plan', plan, started, n FROM records WHERE plan IS NOT NULL
    UNION ALL SELECT 'resource', value, started, n FROM records, json_each(resources)
    UNION ALL SELECT 'status', 'attempting', started, n FROM calls WHERE status = 'attempting';

CREATE VIEW call_resources (resource, n) AS
    SELECT value, call FROM call_index WHERE field = 'resource'
    UNION ALL
    SELECT value, n FROM records, json_each(resources) WHERE n > (SELECT indexed FROM store);

-- Each resource, and each other name that a write may hold.
CREATE TABLE names (
    tenant  TEXT    NOT NULL,
    name    TEXT    NOT NULL,
    written INTEGER NOT NULL, -- its last write
    holders TEXT    NOT NULL, -- the n of each call that holds it, as '(12)(15)'
    PRIMARY KEY (tenant, name)
) STRICT, WITHOUT ROWID;

CREATE TABLE plans (
    n           INTEGER PRIMARY KEY,
    id          TEXT    NOT NULL UNIQUE,
    created     INTEGER NOT NULL,
    tenant      TEXT    NOT NULL,
    proposer    TEXT    NOT NULL,
    status      TEXT    NOT NULL,
    revision    INTEGER NOT NULL,
    deadline    INTEGER, -- null once it has ended
    fingerprint TEXT,    -- null once it has ended
    plan        TEXT    NOT NULL -- JSON
) STRICT;
CREATE INDEX plans_by_time ON plans (created, id);
CREATE INDEX plans_by_proposer ON plans (proposer, created, id);
CREATE INDEX plans_by_status ON plans (status, created, id);
CREATE INDEX plans_by_deadline ON plans (deadline) WHERE deadline IS NOT NULL;
CREATE UNIQUE INDEX plans_by_fingerprint ON plans (tenant, fingerprint) WHERE fingerprint IS NOT NULL;

-- Rebalancing a table leaves stray copies of its rows that secure_delete does not reach. A page of
-- padding pushes the secret into overflow pages, which are never copied and are zeroed when freed.
CREATE TABLE sealed (
    plan    INTEGER PRIMARY KEY,
    padding BLOB NOT NULL,
    content TEXT NOT NULL
) STRICT;
