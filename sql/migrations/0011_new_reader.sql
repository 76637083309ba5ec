-- The latest events, and how far each table has been read.

CREATE TABLE today_events (
    seconds float8 NOT NULL,
    visitor bigint,
    is_logged boolean NOT NULL,
    user_id {{user_id}},
    item_id {{item_id}},
    kind text NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE today_events REPLICA IDENTITY FULL;
CREATE INDEX today_events_user ON today_events (user_id, seconds) WHERE user_id IS NOT NULL AND NOT is_logged;
CREATE INDEX today_events_visitor ON today_events (visitor, seconds) WHERE visitor IS NOT NULL AND NOT is_logged;

COMMENT ON TABLE today_events IS 'Internal: the latest rows of the source and of each kind of event.';
COMMENT ON COLUMN today_events.seconds IS 'When it happened, in seconds since 1970.';
COMMENT ON COLUMN today_events.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN today_events.is_logged IS 'Whether log_event wrote it. Requests find those in event_records.';
COMMENT ON COLUMN today_events.user_id IS 'The user, in their comparable form.';
COMMENT ON COLUMN today_events.item_id IS 'The item, as in the source, or NULL for a login.';
COMMENT ON COLUMN today_events.kind IS 'The kind of event. A blank stands for the goal.';
