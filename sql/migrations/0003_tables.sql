-- What scoring during a request needs. Within a version, an item goes by its number.

CREATE TABLE version_scoring (
    version integer PRIMARY KEY,
    eligible integer NOT NULL,
    excludes_seen boolean NOT NULL,
    category_cap integer,
    family_cap integer,
    first_visit_weight real NOT NULL
) WITH (vacuum_truncate = false);

CREATE TABLE item_factors (
    version integer NOT NULL,
    number integer NOT NULL,
    item_id {{item_id}} NOT NULL,
    bias real NOT NULL,
    popularity real NOT NULL,
    boost real NOT NULL,
    groups integer[] NOT NULL,
    PRIMARY KEY (version, item_id)
) WITH (vacuum_truncate = false);

-- The number comes first, so that the planner cannot take this index for a search by id in a new version.
CREATE UNIQUE INDEX item_factors_number ON item_factors (number, version);

CREATE TABLE item_weights (
    version integer NOT NULL,
    number integer NOT NULL,
    targets integer[] NOT NULL,
    weights real[] NOT NULL,
    sources integer[] NOT NULL,
    source_weights real[] NOT NULL,
    PRIMARY KEY (version, number)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE item_pairs (
    version integer NOT NULL,
    item_id {{item_id}} NOT NULL,
    item_ids {{item_id}}[] NOT NULL,
    scores real[] NOT NULL,
    baskets integer[] NOT NULL,
    PRIMARY KEY (version, item_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE user_histories (
    version integer NOT NULL,
    user_id {{user_id}} NOT NULL,
    fade real NOT NULL,
    visit_weight real NOT NULL,
    again_unit real NOT NULL,
    audience_factor real NOT NULL,
    items integer[] NOT NULL,
    weights real[] NOT NULL,
    again real[] NOT NULL,
    banned integer[] NOT NULL,
    PRIMARY KEY (version, user_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

ALTER TABLE item_factors ALTER groups SET STATISTICS 0;
ALTER TABLE item_weights ALTER targets SET STATISTICS 0, ALTER weights SET STATISTICS 0,
    ALTER sources SET STATISTICS 0, ALTER source_weights SET STATISTICS 0;
ALTER TABLE item_pairs ALTER item_ids SET STATISTICS 0, ALTER scores SET STATISTICS 0, ALTER baskets SET STATISTICS 0;
ALTER TABLE user_histories ALTER items SET STATISTICS 0, ALTER weights SET STATISTICS 0,
    ALTER again SET STATISTICS 0, ALTER banned SET STATISTICS 0;

ALTER TABLE installation ADD pinned integer[] NOT NULL DEFAULT '{}';

COMMENT ON COLUMN installation.pinned IS 'The versions that do not expire.';

COMMENT ON TABLE version_scoring IS 'Internal: one row for each version that can be scored during a request.';
COMMENT ON COLUMN version_scoring.eligible IS 'The items up to this number may be recommended.';
COMMENT ON COLUMN version_scoring.category_cap IS 'NULL if no category is large enough to break it, as for family_cap.';
COMMENT ON COLUMN version_scoring.first_visit_weight IS 'The weight of a recent item, for a user who has no history.';
COMMENT ON TABLE item_factors IS 'Internal: each item''s number, in the order of bias and then of popularity.';
COMMENT ON COLUMN item_factors.bias IS 'What the item scores whatever the history.';
COMMENT ON COLUMN item_factors.groups IS 'Its categories, above 0, and its family, below 0.';
COMMENT ON TABLE item_weights IS 'Internal: the heaviest weights from each item to targets, and into it from sources.';
COMMENT ON TABLE item_pairs IS 'Internal: read bought_together.';
COMMENT ON TABLE user_histories IS 'Internal: what each user has had.';
COMMENT ON COLUMN user_histories.items IS 'Heaviest first. Those past the end of weights only count as seen.';
COMMENT ON COLUMN user_histories.fade IS 'The factor on the history once the user has been back.';
COMMENT ON COLUMN user_histories.visit_weight IS 'The weight of a recent item.';
COMMENT ON COLUMN user_histories.again IS 'Each item''s chance to be wanted again, times its boost. 0 if a rule leaves it out.';
COMMENT ON COLUMN user_histories.again_unit IS 'What a chance of 1 adds to a score.';
COMMENT ON COLUMN user_histories.audience_factor IS 'Makes this user''s scores comparable with those of others.';
COMMENT ON COLUMN user_histories.banned IS 'Banned by publish.exclude, returned or disliked.';

COMMENT ON COLUMN version_scoring.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN version_scoring.excludes_seen IS 'publish.exclude_seen.';
COMMENT ON COLUMN version_scoring.family_cap IS 'publish.family_cap, or NULL.';
COMMENT ON COLUMN item_factors.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN item_factors.number IS 'The item''s number in this version.';
COMMENT ON COLUMN item_factors.item_id IS 'The item.';
COMMENT ON COLUMN item_factors.popularity IS 'Its score in the popular list.';
COMMENT ON COLUMN item_factors.boost IS 'catalog.boost. The other figures include it.';
COMMENT ON COLUMN item_weights.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN item_weights.number IS 'The item, as item_factors numbers it.';
COMMENT ON COLUMN item_weights.targets IS 'The items whose scores it changes most, heaviest first.';
COMMENT ON COLUMN item_weights.weights IS 'One for each target.';
COMMENT ON COLUMN item_weights.sources IS 'The items that change its score most.';
COMMENT ON COLUMN item_weights.source_weights IS 'One for each source.';
COMMENT ON COLUMN item_pairs.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN item_pairs.item_id IS 'The item.';
COMMENT ON COLUMN item_pairs.item_ids IS 'Those that share its baskets, best first.';
COMMENT ON COLUMN item_pairs.scores IS 'One for each of those.';
COMMENT ON COLUMN item_pairs.baskets IS 'How many baskets held each pair.';
COMMENT ON COLUMN user_histories.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN user_histories.user_id IS 'The user.';
COMMENT ON COLUMN user_histories.weights IS 'How much each item counts in a score.';
