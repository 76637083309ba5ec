-- The latest events, and how far each table has been read.

CREATE TABLE today_events (
    seconds float8 NOT NULL,
    row_hash bigint NOT NULL DEFAULT 0,
    visitor bigint,
    guest bigint,
    vagueness real NOT NULL DEFAULT 0,
    is_logged boolean NOT NULL,
    user_id {{user_id}},
    item_id {{item_id}},
    kind text NOT NULL,
    origin text NOT NULL DEFAULT ''
) WITH (vacuum_truncate = false);
ALTER TABLE today_events REPLICA IDENTITY FULL;
CREATE INDEX today_events_origin ON today_events (origin, seconds);

COMMENT ON TABLE today_events IS 'Internal: the latest rows of the source and of each kind of event.';
COMMENT ON COLUMN today_events.seconds IS 'When it happened, in seconds since 1970.';
COMMENT ON COLUMN today_events.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN today_events.is_logged IS 'Whether log_event wrote it. Requests find those in event_records.';
COMMENT ON COLUMN today_events.user_id IS 'The user, in their comparable form.';
COMMENT ON COLUMN today_events.item_id IS 'The item, as in the source, or NULL for a login.';
COMMENT ON COLUMN today_events.kind IS 'The kind of event. A blank stands for the goal.';
COMMENT ON COLUMN today_events.row_hash IS 'A hash of the row as its origin has it.';
COMMENT ON COLUMN today_events.guest IS 'The value of source.anonymous_user, as visitor_key gives it.';
COMMENT ON COLUMN today_events.origin IS 'Where the row was read, as today_cursors names it.';

CREATE TABLE today_cursors (
    origin text PRIMARY KEY,
    basis text NOT NULL,
    oldest float8 NOT NULL,
    crowded_until float8 NOT NULL,
    newest float8 NOT NULL,
    newest_rows bigint NOT NULL,
    vagueness float8 NOT NULL,
    pause float8 NOT NULL,
    written_at timestamptz NOT NULL DEFAULT now()
) WITH (vacuum_truncate = false);

COMMENT ON TABLE today_cursors IS 'Internal: how far each origin has been read. Its times are in seconds since 1970.';
COMMENT ON COLUMN today_cursors.origin IS 'A name such as source or events.view.';
COMMENT ON COLUMN today_cursors.basis IS 'A digest of the generation, the live version and the SQL that it rests on.';
COMMENT ON COLUMN today_cursors.oldest IS 'The rows after this time have been compared with the origin.';
COMMENT ON COLUMN today_cursors.crowded_until IS 'The rows up to this time have had to make room for newer ones.';
COMMENT ON COLUMN today_cursors.newest IS 'The newest trusted time that has been read.';
COMMENT ON COLUMN today_cursors.newest_rows IS 'How many of the rows that were read may be from that time or later.';
COMMENT ON COLUMN today_cursors.vagueness IS 'As in today_events.';
COMMENT ON COLUMN today_cursors.pause IS 'The seconds between two readings of the origin.';
COMMENT ON COLUMN today_cursors.written_at IS 'When this row last changed.';

ALTER TABLE today_state
    ADD writes bigint NOT NULL DEFAULT 0,
    ADD settled_generation bigint,
    ADD churn bigint NOT NULL DEFAULT 0;

COMMENT ON COLUMN today_state.writes IS 'It counts the readers'' transactions, so that each notices the others''.';
COMMENT ON COLUMN today_state.settled_generation IS 'The generation whose terms agree with today_events, or NULL.';
COMMENT ON COLUMN today_state.churn IS 'How many rows of today_events have come or gone since a reader vacuumed it.';
