"""The database's layout. Step N takes it from version N - 1 to N. A released step never changes."""

MIGRATIONS = [
    """
    CREATE TABLE state (name TEXT PRIMARY KEY, content TEXT NOT NULL);

    -- Narrow, so that a search through all of it is quick. It describes the latest revision.
    CREATE TABLE samples (
        sample INTEGER PRIMARY KEY AUTOINCREMENT,
        latest INTEGER REFERENCES revisions,
        pool INTEGER REFERENCES samples,
        day TEXT, animal TEXT, batch TEXT, retest_of INTEGER, words TEXT
    );
    CREATE INDEX samples_by_day ON samples (day);
    CREATE INDEX samples_by_animal ON samples (animal);
    CREATE INDEX samples_by_batch ON samples (batch);
    CREATE INDEX samples_by_retest ON samples (retest_of);

    CREATE TABLE revisions (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        sample INTEGER NOT NULL REFERENCES samples,
        revision INTEGER NOT NULL,
        day TEXT NOT NULL,
        summary TEXT NOT NULL,
        record TEXT NOT NULL,
        UNIQUE (sample, revision)
    );
    CREATE INDEX revisions_by_day ON revisions (day);
    CREATE TRIGGER revisions_stay BEFORE UPDATE ON revisions
        BEGIN SELECT RAISE(ABORT, 'a result is never edited'); END;

    -- An analysis holds from its revision until a later one replaces it.
    CREATE TABLE analyses (
        sample INTEGER NOT NULL REFERENCES samples,
        field INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        measures BLOB NOT NULL,
        PRIMARY KEY (sample, field, revision)
    );
    CREATE TABLE footage (sample INTEGER PRIMARY KEY, bytes INTEGER NOT NULL);

    CREATE TABLE commands (id INTEGER PRIMARY KEY, key TEXT UNIQUE NOT NULL, answer INTEGER);
    CREATE TABLE outbox (channel TEXT PRIMARY KEY, delivered INTEGER NOT NULL);

    CREATE TABLE journal (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        at TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
        operator TEXT NOT NULL, content TEXT NOT NULL
    );
    CREATE INDEX journal_by_name ON journal (kind, name);
    """,
    """
    -- Each stored revision, and each later change of its standing. The outboxes count in it.
    -- A row from version 1 has no standing, and keeps its revision's id, so their places hold.
    CREATE TABLE changes (
        id INTEGER PRIMARY KEY AUTOINCREMENT,
        sample INTEGER NOT NULL REFERENCES samples,
        revision INTEGER NOT NULL,
        standing TEXT
    );
    INSERT INTO changes SELECT id, sample, revision, NULL FROM revisions;
    CREATE INDEX changes_by_revision ON changes (sample, revision);

    -- In place of samples.pool: after a pool is undone, its parts may go into another.
    CREATE TABLE parts (
        sample INTEGER NOT NULL REFERENCES samples,
        pool INTEGER NOT NULL REFERENCES samples,
        PRIMARY KEY (sample, pool)
    ) WITHOUT ROWID;
    INSERT INTO parts SELECT sample, pool FROM samples WHERE pool IS NOT NULL;

    DROP INDEX revisions_by_day;
    CREATE INDEX samples_by_animal_and_day ON samples (animal, day);

    INSERT INTO state SELECT 'standings_untold', '' FROM revisions LIMIT 1;
    INSERT INTO state
        SELECT 'correcting', json_extract(content, '$.record.sample', '$.record.revision')
        FROM state WHERE name = 'bench' AND json_extract(content, '$.record.revision') > 1
    """,
]
