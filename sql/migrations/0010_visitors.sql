-- Visitors get no list from the night. A request works theirs out from these tables, which belong to no version.
CREATE TABLE visitor_events (
    visitor bigint NOT NULL,
    day integer NOT NULL,
    kind text NOT NULL,
    item_ids {{item_id}}[] NOT NULL,
    seconds float8[] NOT NULL
) WITH (vacuum_truncate = false);

ALTER TABLE visitor_events
    REPLICA IDENTITY FULL,
    ALTER item_ids SET STATISTICS 0,
    ALTER seconds SET STATISTICS 0;

CREATE INDEX visitor_events_visitor ON visitor_events (visitor);
CREATE INDEX visitor_events_day ON visitor_events (day, kind);

COMMENT ON TABLE visitor_events IS 'Internal: the accepted events that have a visitor and no user, by kind and day.';
COMMENT ON COLUMN visitor_events.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN visitor_events.day IS 'The days since 1970, in UTC.';
COMMENT ON COLUMN visitor_events.kind IS 'The kind of event. A blank stands for the goal.';
COMMENT ON COLUMN visitor_events.item_ids IS 'The item of each event, as in the source.';
COMMENT ON COLUMN visitor_events.seconds IS 'The time of each event, in seconds since 1970.';

CREATE TABLE visitor_days (
    kind text NOT NULL,
    day integer NOT NULL,
    mark text NOT NULL,
    PRIMARY KEY (kind, day)
) WITH (vacuum_truncate = false);

COMMENT ON TABLE visitor_days IS 'Internal: the days that visitor_events holds, so that only changed ones are written.';
COMMENT ON COLUMN visitor_days.kind IS 'The kind of event. A blank stands for the goal.';
COMMENT ON COLUMN visitor_days.day IS 'The days since 1970, in UTC.';
COMMENT ON COLUMN visitor_days.mark IS 'A checksum of that day''s events.';

CREATE TABLE visitor_links (
    visitor bigint NOT NULL,
    user_id {{user_id}} NOT NULL,
    last_at timestamptz NOT NULL,
    first_at timestamptz NOT NULL DEFAULT 'epoch',
    has_joined boolean NOT NULL DEFAULT false,
    PRIMARY KEY (visitor, user_id)
) WITH (vacuum_truncate = false);

CREATE INDEX visitor_links_user ON visitor_links (user_id);

COMMENT ON TABLE visitor_links IS 'Internal: each visitor and user that an accepted row has had together.';
COMMENT ON COLUMN visitor_links.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN visitor_links.user_id IS 'The user, in their comparable form.';
COMMENT ON COLUMN visitor_links.last_at IS 'The time of the latest such row.';
COMMENT ON COLUMN visitor_links.first_at IS 'The time of the earliest.';
COMMENT ON COLUMN visitor_links.has_joined IS 'Whether rows that had only this visitor have been given to the user.';

CREATE TABLE version_links (
    visitor bigint NOT NULL,
    user_id {{user_id}} NOT NULL,
    first_version integer NOT NULL,
    last_version integer NOT NULL,
    last_at timestamptz NOT NULL,
    has_joined boolean NOT NULL,
    PRIMARY KEY (visitor, user_id, first_version, last_version)
) WITH (vacuum_truncate = false);

COMMENT ON TABLE version_links IS 'Internal: links that a kept version may rest on, and that visitor_links lacks.';
COMMENT ON COLUMN version_links.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN version_links.user_id IS 'The user, in their comparable form.';
COMMENT ON COLUMN version_links.first_version IS 'The oldest version that may have been trained with the link.';
COMMENT ON COLUMN version_links.last_version IS 'The newest.';
COMMENT ON COLUMN version_links.last_at IS 'The time of the latest row that had both.';
COMMENT ON COLUMN version_links.has_joined IS 'Whether rows that had only this visitor have been given to the user.';

CREATE TABLE erased_visitors (
    visitor bigint PRIMARY KEY
);

COMMENT ON TABLE erased_visitors IS 'Internal: visitors that every run must leave out.';
COMMENT ON COLUMN erased_visitors.visitor IS 'The visitor, as visitor_key gives it.';

CREATE TABLE users_to_rebuild (
    user_id {{user_id}} PRIMARY KEY
);

COMMENT ON TABLE users_to_rebuild IS 'Internal: users whom the artifacts may hold with an erased visitor''s rows.';
COMMENT ON COLUMN users_to_rebuild.user_id IS 'The user, in their comparable form.';

ALTER TABLE installation ADD erases_only_visitors boolean NOT NULL DEFAULT false;

COMMENT ON COLUMN installation.erases_only_visitors IS 'Whether the latest erasure lets the interaction store stay.';
