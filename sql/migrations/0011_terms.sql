-- Everybody's latest events move the lists.

CREATE TABLE today_state (
    is_on boolean NOT NULL DEFAULT true,
    refused_until float8,
    generation bigint NOT NULL DEFAULT 0,
    clock float8,
    read_at timestamptz
) WITH (vacuum_truncate = false);
ALTER TABLE today_state REPLICA IDENTITY FULL;
INSERT INTO today_state DEFAULT VALUES;
ANALYZE today_state;

COMMENT ON TABLE today_state IS 'Internal: one row that says which of the latest events may count.';
COMMENT ON COLUMN today_state.is_on IS 'Whether everybody''s events move the lists. People''s own count in any case.';
COMMENT ON COLUMN today_state.refused_until IS 'No event up to this time counts before a night accepts it. It is in seconds since 1970.';
COMMENT ON COLUMN today_state.generation IS 'It counts up whenever a reader must compare all of today_events with their origins again.';
COMMENT ON COLUMN today_state.clock IS 'As today_trend last had it.';
COMMENT ON COLUMN today_state.read_at IS 'The same. It is kept here so that terms which are written anew are no fresher for it.';

CREATE TABLE today_trend (
    clock float8 NOT NULL,
    read_at timestamptz NOT NULL,
    fast_half_life float8 NOT NULL,
    slow_half_life float8 NOT NULL,
    total float8 NOT NULL,
    numbers integer[] NOT NULL,
    people real[] NOT NULL,
    arriving_total float8 NOT NULL,
    arriving real[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE today_trend REPLICA IDENTITY FULL;

COMMENT ON TABLE today_trend IS 'Internal: what is trending now. It has one row while everybody''s events count, and else none.';
COMMENT ON COLUMN today_trend.clock IS 'The time of the newest event, in seconds since 1970.';
COMMENT ON COLUMN today_trend.read_at IS 'When that event was read. From then on, the terms fade by the wall clock.';
COMMENT ON COLUMN today_trend.fast_half_life IS 'The seconds after which an event counts half in the trend and in the fast pairs.';
COMMENT ON COLUMN today_trend.slow_half_life IS 'The same for the slow pairs.';
COMMENT ON COLUMN today_trend.total IS 'The sum of people over all items, also those that are not listed.';
COMMENT ON COLUMN today_trend.numbers IS 'The items, as numbered_items numbers them.';
COMMENT ON COLUMN today_trend.people IS 'The people behind each item, faded to the clock by the fast half-life.';
COMMENT ON COLUMN today_trend.arriving_total IS 'As total, for arriving.';
COMMENT ON COLUMN today_trend.arriving IS 'As people, for somebody who is just arriving. What others began their visits with counts most.';

CREATE TABLE today_pairs (
    number integer PRIMARY KEY,
    clock float8 NOT NULL,
    fast_total float8 NOT NULL,
    slow_total float8 NOT NULL,
    numbers integer[] NOT NULL,
    fast real[] NOT NULL,
    slow real[] NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE today_pairs
    ALTER numbers SET STATISTICS 0,
    ALTER fast SET STATISTICS 0,
    ALTER slow SET STATISTICS 0;

COMMENT ON TABLE today_pairs IS 'Internal: what people have lately gone on to from each item.';
COMMENT ON COLUMN today_pairs.number IS 'The item that they came from, as numbered_items numbers it.';
COMMENT ON COLUMN today_pairs.clock IS 'The time of its newest pair, in seconds since 1970.';
COMMENT ON COLUMN today_pairs.fast_total IS 'The sum of fast over all its pairs, also those that are not listed.';
COMMENT ON COLUMN today_pairs.slow_total IS 'The same for slow.';
COMMENT ON COLUMN today_pairs.numbers IS 'The items that they went on to.';
COMMENT ON COLUMN today_pairs.fast IS 'The weight of each pair, faded to the clock by the fast half-life.';
COMMENT ON COLUMN today_pairs.slow IS 'The same by the slow one.';

ALTER TABLE version_scoring
    ADD night_clock float8,
    ADD trend_gain float8,
    ADD known_trend_gain float8,
    ADD fast_pair_gain float8,
    ADD slow_pair_gain float8,
    ADD popular_unit float8,
    ADD visit_unit float8,
    ADD usual_unit float8;

COMMENT ON COLUMN version_scoring.night_clock IS 'The newest time among the rows that the version rests on, in seconds since 1970.';
COMMENT ON COLUMN version_scoring.trend_gain IS 'The factor on what is trending now. It and the next six are NULL if everybody''s latest events do not count.';
COMMENT ON COLUMN version_scoring.known_trend_gain IS 'The same for a user who has a history.';
COMMENT ON COLUMN version_scoring.fast_pair_gain IS 'The factor on what people have just gone on to.';
COMMENT ON COLUMN version_scoring.slow_pair_gain IS 'The factor on what they have gone on to lately.';
COMMENT ON COLUMN version_scoring.popular_unit IS 'What those gains are multiplied by for a stranger: the most popular item''s score.';
COMMENT ON COLUMN version_scoring.visit_unit IS 'The same in a stranger''s visit.';
COMMENT ON COLUMN version_scoring.usual_unit IS 'The same for anybody else who has no list: a typical user''s best score.';

ALTER TYPE asker_facts
    ADD ATTRIBUTE latest integer[],
    ADD ATTRIBUTE latest_times float8[];

COMMENT ON COLUMN asker_facts.latest IS 'The items of their events since the night, newest first and each once, or NULL. None is declined.';
COMMENT ON COLUMN asker_facts.latest_times IS 'The time of each one''s newest event, in seconds since 1970.';

ALTER TYPE list_request ADD ATTRIBUTE trend today_trend;

COMMENT ON COLUMN list_request.trend IS 'What is trending now, or NULL if everybody''s latest events do not count.';

CREATE TYPE today_inputs AS (
    trend today_trend,
    trend_factor float8,
    now float8,
    origins integer[],
    fast_gains float8[],
    slow_gains float8[],
    places integer[]
);

COMMENT ON TYPE today_inputs IS 'Internal: what today''s terms start from.';
COMMENT ON COLUMN today_inputs.trend IS 'What is trending now.';
COMMENT ON COLUMN today_inputs.trend_factor IS 'What one person behind a trending item adds to its score.';
COMMENT ON COLUMN today_inputs.now IS 'The present by the data''s clock, in seconds since 1970.';
COMMENT ON COLUMN today_inputs.origins IS 'The asker''s latest items, newest first.';
COMMENT ON COLUMN today_inputs.fast_gains IS 'The factor on each origin''s fast pairs.';
COMMENT ON COLUMN today_inputs.slow_gains IS 'The factor on its slow ones.';
COMMENT ON COLUMN today_inputs.places IS 'Its place in score_inputs.reasons, or NULL if it must not be named as a reason.';

ALTER TYPE score_inputs ADD ATTRIBUTE today today_inputs;

COMMENT ON COLUMN score_inputs.today IS 'What today''s terms start from, or NULL if they do not count.';
