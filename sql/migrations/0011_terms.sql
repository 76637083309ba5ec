-- Everybody's latest events move the lists.

CREATE TABLE today_state (
    is_on boolean NOT NULL DEFAULT true,
    refused_until float8,
    generation bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = false);
ALTER TABLE today_state REPLICA IDENTITY FULL;
INSERT INTO today_state DEFAULT VALUES;
ANALYZE today_state;

COMMENT ON TABLE today_state IS 'Internal: one row that says which of the latest events may count.';
COMMENT ON COLUMN today_state.is_on IS 'Whether everybody''s events move the lists. People''s own count in any case.';
COMMENT ON COLUMN today_state.refused_until IS 'No event up to this time counts before a night accepts it. It is in seconds since 1970.';
COMMENT ON COLUMN today_state.generation IS 'It counts up whenever a reader must compare all of today_events with their origins again.';

CREATE TABLE today_trend (
    clock float8 NOT NULL,
    read_at timestamptz NOT NULL,
    fast_half_life float8 NOT NULL,
    slow_half_life float8 NOT NULL,
    fast_total float8 NOT NULL,
    slow_total float8 NOT NULL,
    numbers integer[] NOT NULL,
    fast real[] NOT NULL,
    slow real[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE today_trend REPLICA IDENTITY FULL;

COMMENT ON TABLE today_trend IS 'Internal: what is trending now. It has one row while everybody''s events count, and else none.';
COMMENT ON COLUMN today_trend.clock IS 'The time of the newest event, in seconds since 1970.';
COMMENT ON COLUMN today_trend.read_at IS 'When that event was read. From then on, the terms fade by the wall clock.';
COMMENT ON COLUMN today_trend.fast_half_life IS 'The seconds after which an event counts half in the fast terms.';
COMMENT ON COLUMN today_trend.slow_half_life IS 'The same for the slow terms.';
COMMENT ON COLUMN today_trend.fast_total IS 'The sum of fast over all items, also those that are not listed.';
COMMENT ON COLUMN today_trend.slow_total IS 'The same for slow.';
COMMENT ON COLUMN today_trend.numbers IS 'The items, as numbered_items numbers them.';
COMMENT ON COLUMN today_trend.fast IS 'The people behind each item, faded to the clock by the fast half-life.';
COMMENT ON COLUMN today_trend.slow IS 'The same by the slow one.';

CREATE TABLE today_pairs (
    number integer PRIMARY KEY,
    clock float8 NOT NULL,
    fast_total float8 NOT NULL,
    slow_total float8 NOT NULL,
    numbers integer[] NOT NULL,
    fast real[] NOT NULL,
    slow real[] NOT NULL
) WITH (fillfactor = 50, vacuum_truncate = false);
ALTER TABLE today_pairs
    ALTER numbers SET STATISTICS 0,
    ALTER fast SET STATISTICS 0,
    ALTER slow SET STATISTICS 0;

COMMENT ON TABLE today_pairs IS 'Internal: what people have lately gone on to from each item.';
COMMENT ON COLUMN today_pairs.number IS 'The item that they came from, as numbered_items numbers it.';
COMMENT ON COLUMN today_pairs.clock IS 'The time of its newest pair, in seconds since 1970.';
COMMENT ON COLUMN today_pairs.fast_total IS 'As in today_trend.';
COMMENT ON COLUMN today_pairs.slow_total IS 'As in today_trend.';
COMMENT ON COLUMN today_pairs.numbers IS 'The items that they went on to.';
COMMENT ON COLUMN today_pairs.fast IS 'As in today_trend.';
COMMENT ON COLUMN today_pairs.slow IS 'As in today_trend.';

ALTER TABLE version_scoring
    ADD night_clock float8,
    ADD today_gains float8[];

COMMENT ON COLUMN version_scoring.night_clock IS 'The newest time among the rows that the version rests on, in seconds since 1970.';
COMMENT ON COLUMN version_scoring.today_gains IS 'The factors on today''s terms, as scoring/today/values.py orders them. NULL if those do not count.';

ALTER TYPE asker_facts ADD ATTRIBUTE latest integer[];

COMMENT ON COLUMN asker_facts.latest IS 'The items of their events since the night, newest first and each once, or NULL. None is declined.';
