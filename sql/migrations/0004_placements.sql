-- Placements, segments and the log. Like the stock, they belong to no version, except the last three tables.
CREATE TABLE placement_records (
    name text PRIMARY KEY,
    list text NOT NULL,
    k integer NOT NULL,
    eligible integer,
    has_campaigns boolean NOT NULL,
    has_pairs boolean NOT NULL,
    rest_after integer,
    rest_for interval,
    explore integer NOT NULL,
    given_order float8 NOT NULL,
    timezone text NOT NULL,
    variant text
) WITH (vacuum_truncate = false);

CREATE TABLE placement_items (
    placement text,
    number integer,
    segment text,
    PRIMARY KEY (placement, number, segment)
) WITH (vacuum_truncate = false);

-- The end comes early in the key, so that a request passes over the campaigns that have ended.
CREATE TABLE campaign_items (
    placement text,
    number integer,
    slot integer,
    starts_at timestamptz,
    ends_at timestamptz,
    PRIMARY KEY (placement, ends_at, starts_at, slot, number)
) WITH (vacuum_truncate = false);

CREATE TABLE apart_pairs (
    placement text,
    number integer,
    other integer,
    PRIMARY KEY (placement, number, other)
) WITH (vacuum_truncate = false);

CREATE TABLE explore_items (
    placement text,
    neighbor integer,
    number integer,
    turn integer NOT NULL,
    nearness real NOT NULL,
    PRIMARY KEY (placement, neighbor, number)
) WITH (vacuum_truncate = false);

CREATE TABLE user_segments (user_id {{user_id}} PRIMARY KEY, segment text NOT NULL) WITH (vacuum_truncate = false);

-- Writing must be cheap, so this table holds ids, which need no lookup.
CREATE TABLE showing_records (
    showing bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    shown_at timestamptz NOT NULL,
    user_id {{user_id}},
    placement text NOT NULL,
    item_ids {{item_id}}[] NOT NULL
) WITH (vacuum_truncate = false);
CREATE INDEX showing_records_user ON showing_records (user_id, placement, shown_at);
CREATE INDEX showing_records_time ON showing_records (shown_at);

CREATE TABLE item_showings (item_id {{item_id}} PRIMARY KEY, times bigint NOT NULL) WITH (vacuum_truncate = false);

CREATE TABLE log_progress (counted bigint NOT NULL, basis text);
ALTER TABLE log_progress REPLICA IDENTITY FULL;
INSERT INTO log_progress VALUES (0);

CREATE TABLE segment_lists (
    version integer,
    segment text,
    width integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, segment)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE category_shares (
    version integer,
    category_number integer,
    category text NOT NULL,
    share real NOT NULL,
    PRIMARY KEY (version, category_number)
) WITH (vacuum_truncate = false);
CREATE INDEX category_shares_share ON category_shares (share, version);

CREATE TABLE item_categories (
    version integer,
    number integer,
    categories integer[] NOT NULL,
    PRIMARY KEY (version, number)
) WITH (vacuum_truncate = false);

CREATE TYPE placed_item AS (
    rank integer, item_id {{item_id}}, score real, source text, because_item_id {{item_id}}, version integer, arm text
);
CREATE TYPE recommended_category AS (rank integer, category text, score real, version integer);
CREATE TYPE page_view AS (
    spot placement_records, scoring version_scoring, arm text, user_id {{user_id}}, segment text, visited integer[],
    among {{item_id}}[], left_out {{item_id}}[], resting {{item_id}}[], banned integer[], apart integer[], held integer[]
);

COMMENT ON TABLE placement_records IS 'Internal: each placement, as it was last applied.';
COMMENT ON TABLE placement_items IS 'Internal: the answer of a placement''s eligible_items.';
COMMENT ON TABLE campaign_items IS 'Internal: the answer of a placement''s campaigns.';
COMMENT ON TABLE apart_pairs IS 'Internal: the answer of a placement''s never_together, in both directions.';
COMMENT ON TABLE explore_items IS 'Internal: the items that a placement is trying out, once for each of their neighbours.';
COMMENT ON TABLE user_segments IS 'Internal: the answer of publish.segments.';
COMMENT ON TABLE showing_records IS 'Internal: read showings.';
COMMENT ON TABLE item_showings IS 'Internal: how often each item has been shown.';
COMMENT ON TABLE log_progress IS 'Internal: one row that says how far the log has been worked through.';
COMMENT ON TABLE segment_lists IS 'Internal: the popular list of each segment that differs from everybody.';
COMMENT ON TABLE category_shares IS 'Internal: the categories that had something on offer when a version was made.';
COMMENT ON TABLE item_categories IS 'Internal: which of those categories each item is in.';
COMMENT ON TYPE placed_item IS 'A row of recommend_at.';
COMMENT ON TYPE recommended_category IS 'A row of recommend_categories.';
COMMENT ON TYPE page_view IS 'Internal: one call of recommend_at, with the rules that hold for it.';
COMMENT ON COLUMN placement_records.name IS 'The NAME of [placements.NAME].';
COMMENT ON COLUMN placement_records.eligible IS 'Its number of rows in placement_items, or NULL if it has no such query.';

DO $body$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT attrelid::regclass AS relation, attname, meaning FROM pg_attribute JOIN (VALUES
            ('among', 'The only items that the caller allows, or NULL.'),
            ('apart', 'The items that never_together keeps from the page''s own.'),
            ('arm', 'The user''s arm, while an experiment runs on the placement.'),
            ('banned', 'The user''s bans.'),
            ('basis', 'A digest of the settings that the results were worked out under.'),
            ('because_item_id', 'The item that raised the score most, if it gave a tenth of it.'),
            ('categories', 'The numbers of its categories.'),
            ('category', 'The category, as publish.categories names it.'),
            ('category_number', 'Its number within the version.'),
            ('counted', 'The last showing that has been worked through.'),
            ('ends_at', 'The first moment after it.'),
            ('explore', 'How many slots go to items that have seldom been shown.'),
            ('given_order', 'The weight of the order of among.'),
            ('has_campaigns', 'Whether it has rows in campaign_items.'),
            ('has_pairs', 'Whether it has rows in apart_pairs.'),
            ('held', 'The families in which the page''s own items use up room.'),
            ('item_id', 'The item, as in the source.'),
            ('item_ids', 'The items that were shown, in their order.'),
            ('items', 'The numbers of items, best first.'),
            ('k', 'The length of its list.'),
            ('left_out', 'The items that the caller excludes, and the page''s own.'),
            ('list', 'Which list it starts from.'),
            ('nearness', 'How similar the two are.'),
            ('neighbor', 'An item that is like it, or 0 in the one row that every such item has.'),
            ('number', 'The item, as numbered_items numbers it.'),
            ('other', 'The item that it is kept from.'),
            ('placement', 'The placement''s name.'),
            ('rank', '1 is the first.'),
            ('rest_after', 'After how many showings an item rests.'),
            ('rest_for', 'How long it then rests.'),
            ('resting', 'The items that the user has been shown often enough for now.'),
            ('score', 'Higher is better. It compares only within one list and source.'),
            ('scores', 'The score of each entry.'),
            ('scoring', 'The version that answers.'),
            ('segment', 'A segment''s name. A blank stands for everybody.'),
            ('share', 'Its share of what people have had lately.'),
            ('showing', 'It counts up as rows are written.'),
            ('shown_at', 'When the list was shown.'),
            ('slot', 'Its place in the list, from 1.'),
            ('source', 'Where the entry comes from: personal, popular, campaign or explore.'),
            ('spot', 'The placement.'),
            ('starts_at', 'Its first moment.'),
            ('times', 'In how many lists it was shown.'),
            ('timezone', 'Where its days begin.'),
            ('turn', 'The lower one is tried first.'),
            ('user_id', 'The user, as in the source.'),
            ('variant', 'The variant whose lists it shows, in place of the live ones.'),
            ('version', 'The version''s number.'),
            ('visited', 'Those of the given items that the version knows.'),
            ('width', 'The bits that each item''s number takes in this row.')
        ) AS meanings (name, meaning) ON attname = name
        WHERE attrelid = ANY ('{
            placement_records, placement_items, campaign_items, apart_pairs, explore_items, user_segments, showing_records,
            item_showings, log_progress, segment_lists, category_shares, item_categories, placed_item, recommended_category,
            page_view
        }'::regclass[])
    LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', described.relation, described.attname, described.meaning);
    END LOOP;
END
$body$;
