-- One row for each list, and all versions in the same tables. Publishing is an INSERT and an UPDATE of live_version,
-- and retiring is a DELETE. None of these waits for a reader, or hides rows from an older snapshot.
--
-- A column of the type varbit holds whole numbers of one width side by side, which packed_at reads. An item then takes
-- two or three bytes in a list, where its id would take eight or more.
CREATE TABLE personal_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    history bigint NOT NULL,
    user_id {{user_id}} NOT NULL,
    fade real NOT NULL,
    visit_weight real NOT NULL,
    again_unit real NOT NULL,
    audience_factor real NOT NULL,
    top_factor real NOT NULL,
    top_chance real NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    reasons varbit NOT NULL,
    shortfalls varbit NOT NULL,
    chances varbit NOT NULL,
    PRIMARY KEY (version, user_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE shared_histories (
    history bigint PRIMARY KEY,
    items integer[] NOT NULL,
    amounts real[] NOT NULL,
    declined integer[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE similar_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    shown integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, number)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE together_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    baskets integer[] NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, number)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE fallback_lists (
    version integer PRIMARY KEY,
    width integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE weight_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    weights real[] NOT NULL,
    targets varbit NOT NULL,
    source_weights real[] NOT NULL,
    sources varbit NOT NULL,
    PRIMARY KEY (version, number)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE item_terms (
    version integer NOT NULL,
    number integer NOT NULL,
    standing integer NOT NULL,
    bias real NOT NULL,
    popularity real NOT NULL,
    boost real NOT NULL,
    groups integer[] NOT NULL,
    PRIMARY KEY (version, number)
) WITH (vacuum_truncate = false);
-- The standing comes first, so that the planner cannot take this index for a search by number in a new version.
CREATE UNIQUE INDEX item_terms_standing ON item_terms (standing, version);

COMMENT ON TABLE personal_lists IS 'Internal: each user''s list, and the factors on their history that change every night.';
COMMENT ON TABLE shared_histories IS 'Internal: what a user has had. Versions share the row until that changes.';
COMMENT ON TABLE similar_lists IS 'Internal: read similar_items.';
COMMENT ON TABLE together_lists IS 'Internal: read bought_together.';
COMMENT ON TABLE fallback_lists IS 'Internal: read popular_items.';
COMMENT ON TABLE weight_lists IS 'Internal: the heaviest weights from each item to targets, and into it from sources.';
COMMENT ON TABLE item_terms IS 'Internal: what each item of a version scores by itself.';
COMMENT ON COLUMN version_scoring.eligible IS 'The items up to this standing were eligible when the version was made.';

-- A column's name means the same in each of these tables, so it is described once.
DO $body$
DECLARE
    described record;
BEGIN
    FOR described IN
        SELECT attrelid::regclass AS relation, attname, meaning, attndims > 0 OR atttypid = 'varbit'::regtype AS is_long
        FROM pg_attribute JOIN (VALUES
            ('again_unit', 'What a chance of 1 adds to a score.'),
            ('amounts', 'The values of R for the first items, or nothing if they are all 1.'),
            ('audience_factor', 'It makes this user''s scores comparable with those of others.'),
            ('baskets', 'How many baskets held each pair.'),
            ('bias', 'What the item scores whatever the history.'),
            ('boost', 'catalog.boost. The other figures include it.'),
            ('chances', 'For each item that has a weight, its chance to be wanted again as a share of top_chance, in 24 bits.'),
            ('declined', 'The items that the user returned or disliked.'),
            ('fade', 'The factor on the history once the user has been back.'),
            ('groups', 'Its categories, above 0, and its family, below 0.'),
            ('history', 'The key of a row of shared_histories, which is a hash of the user and of its content.'),
            ('items', 'The numbers of items. A list has the best first, and a history those that only count as seen last.'),
            ('number', 'The item, as numbered_items numbers it.'),
            ('popularity', 'Its score in the popular list.'),
            ('reasons', 'The reason for each of the first ten entries, or 0.'),
            ('scores', 'The score of each entry.'),
            ('shortfalls', 'For each item that has a weight, the share by which its factor is below top_factor, in 16 bits.'),
            ('shown', 'The most entries that similar_items shows. Baskets use them all.'),
            ('source_weights', 'One for each source.'),
            ('sources', 'The items that change its score most.'),
            ('standing', 'Its place among the version''s items: eligible ones first, by bias and then by popularity. Below 0, it only has groups.'),
            ('targets', 'The items whose scores it changes most, heaviest first.'),
            ('top_chance', 'The largest chance that one of the user''s items is wanted again, times its boost.'),
            ('top_factor', 'The largest factor that turns an amount of the history into its weight in a score.'),
            ('user_id', 'The user, as in the source.'),
            ('version', 'The version that this row belongs to.'),
            ('visit_weight', 'The weight of a recent item.'),
            ('weights', 'One for each target.'),
            ('width', 'The bits that each item''s number takes in this row.')
        ) AS meanings (name, meaning) ON attname = name
        WHERE attrelid = ANY ('{
            personal_lists, shared_histories, similar_lists, together_lists, fallback_lists, weight_lists, item_terms
        }'::regclass[])
    LOOP
        EXECUTE format('COMMENT ON COLUMN %s.%I IS %L', described.relation, described.attname, described.meaning);
        -- No plan uses statistics on these, which are slow to gather. Compressed, they would be unpacked for each element.
        IF described.is_long THEN
            EXECUTE format('ALTER TABLE %s ALTER %2$I SET STATISTICS 0, ALTER %2$I SET STORAGE EXTERNAL', described.relation, described.attname);
        END IF;
    END LOOP;
END
$body$;
