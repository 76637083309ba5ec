-- These are today's tables and types. A new schema is made from this file, and an older one gets here through migrations/.
-- A change needs both, and a test holds them equal.
--
-- A table that a publication covers can be updated only if it has a replica identity. So each one that has no primary key
-- is given REPLICA IDENTITY FULL.


-- The schema's own records
-- ------------------------

-- Alembic keeps this table.
CREATE TABLE ease_schema_version (
    version_num varchar(32) NOT NULL,
    CONSTRAINT ease_schema_version_pkc PRIMARY KEY (version_num)
);
COMMENT ON TABLE ease_schema_version IS 'Internal: the last migration applied.';
COMMENT ON COLUMN ease_schema_version.version_num IS 'The migration''s number.';

CREATE TABLE definition_records (
    digest text,
    names text[] NOT NULL
);
ALTER TABLE definition_records REPLICA IDENTITY FULL;
INSERT INTO definition_records (names) VALUES ('{}');
COMMENT ON TABLE definition_records IS 'Internal: one row that says which views and functions the schema has.';
COMMENT ON COLUMN definition_records.digest IS 'A digest of their definitions.';
COMMENT ON COLUMN definition_records.names IS 'Their names. Any other object of such a name is somebody else''s.';

CREATE TABLE installation (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_type text NOT NULL,
    item_type text NOT NULL,
    home jsonb,
    inherited text[] NOT NULL DEFAULT '{}',
    adopted text[] NOT NULL DEFAULT '{}',
    comparisons jsonb NOT NULL DEFAULT '{}',
    pinned integer[] NOT NULL DEFAULT '{}',
    begun_artifacts text[] NOT NULL DEFAULT '{}',
    may_clear_folders boolean NOT NULL DEFAULT true,
    freshness jsonb,
    sent_warnings text[] NOT NULL DEFAULT '{}',
    pending_upgrades text[] NOT NULL DEFAULT '{}',
    undone integer[] NOT NULL DEFAULT '{}',
    has_unfinished_erasure boolean NOT NULL DEFAULT false,
    earlier_live integer[] NOT NULL DEFAULT '{}',
    source_marks text[] NOT NULL DEFAULT '{}',
    kind_troubles jsonb NOT NULL DEFAULT '{}',
    erases_only_visitors boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE installation IS 'Internal: this schema''s identity and id types.';
COMMENT ON COLUMN installation.id IS 'Keeps this schema''s artifacts apart from another''s.';
COMMENT ON COLUMN installation.user_type IS 'The SQL type of user ids.';
COMMENT ON COLUMN installation.item_type IS 'The SQL type of item ids.';
COMMENT ON COLUMN installation.home IS 'The database in which this identity is valid. A copy takes a new one.';
COMMENT ON COLUMN installation.inherited IS 'The identities that this schema was copied from. Their files are only read.';
COMMENT ON COLUMN installation.adopted IS 'Earlier identities whose files are now this schema''s own.';
COMMENT ON COLUMN installation.comparisons IS 'How the source compares ids, where it is not by their spelling.';
COMMENT ON COLUMN installation.pinned IS 'The versions that do not expire.';
COMMENT ON COLUMN installation.begun_artifacts IS 'The names of the latest artifacts that a run began to write.';
COMMENT ON COLUMN installation.may_clear_folders IS 'Whether unknown artifacts in its folders are a predecessor''s.';
COMMENT ON COLUMN installation.freshness IS 'The check fresh_source, as the last run found it.';
COMMENT ON COLUMN installation.sent_warnings IS 'The standing warnings that the webhook has been told of.';
COMMENT ON COLUMN installation.pending_upgrades IS 'The steps that an upgrade from an earlier release has yet to take.';
COMMENT ON COLUMN installation.undone IS 'The rolled-back versions whose changes no night may publish again.';
COMMENT ON COLUMN installation.has_unfinished_erasure IS 'Whether the store may still hold users who were erased during a run.';
COMMENT ON COLUMN installation.earlier_live IS 'The versions that were live before this one, oldest first. A rollback goes back along them.';
COMMENT ON COLUMN installation.source_marks IS 'Digests of the tables and columns that the users come from.';
COMMENT ON COLUMN installation.kind_troubles IS 'What the last run found to be wrong with each kind of event, by its name.';
COMMENT ON COLUMN installation.erases_only_visitors IS 'Whether the latest erasure lets the interaction store stay.';

-- It is unlogged, so that it reaches no replica and no subscriber. It has no index, so emptying it needs no room.
CREATE UNLOGGED TABLE spare_room (
    filler integer NOT NULL
) WITH (fillfactor = 10);
ALTER TABLE spare_room REPLICA IDENTITY FULL;
COMMENT ON TABLE spare_room IS 'Internal: 2 MiB that are given up when the disk is full, since even making room takes some.';
COMMENT ON COLUMN spare_room.filler IS 'Zeros.';

CREATE TABLE erased_users (
    id_digest text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);
COMMENT ON TABLE erased_users IS 'Internal: users that every run must leave out.';
COMMENT ON COLUMN erased_users.id_digest IS 'SHA-256 of the erased id''s text.';
COMMENT ON COLUMN erased_users.created_at IS 'When this row was written.';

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


-- Versions and runs
-- -----------------

CREATE TABLE version_records (
    version integer PRIMARY KEY,
    status text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    trained_at timestamptz NOT NULL,
    trained_as integer NOT NULL,
    is_kept boolean NOT NULL DEFAULT true,
    has_lists boolean NOT NULL,
    was_promoted boolean NOT NULL DEFAULT false,
    was_rolled_back boolean NOT NULL DEFAULT false,
    predates_erasure boolean NOT NULL,
    users bigint NOT NULL,
    items bigint NOT NULL,
    interactions bigint NOT NULL,
    source_rows bigint NOT NULL,
    settings jsonb NOT NULL,
    choices jsonb NOT NULL,
    training jsonb NOT NULL,
    metrics jsonb NOT NULL,
    intervals jsonb NOT NULL,
    artifact text NOT NULL,
    digests jsonb NOT NULL,
    profile jsonb,
    quality jsonb,
    variant text NOT NULL DEFAULT '',
    follows integer,
    is_dry_run boolean NOT NULL DEFAULT false,
    refused_days_until float8,
    CHECK (status IN ('published', 'rejected', 'withheld'))
);
CREATE INDEX version_records_needed ON version_records (version) WHERE is_kept OR profile IS NOT NULL;
CREATE INDEX version_records_trained ON version_records (version) WHERE trained_as = version;
CREATE INDEX version_records_variant ON version_records (variant, version) WHERE is_kept;
COMMENT ON TABLE version_records IS 'Internal: read model_versions.';
COMMENT ON COLUMN version_records.version IS 'The version''s number.';
COMMENT ON COLUMN version_records.status IS 'published, rejected or withheld; a run may also be unchanged, done or failed.';
COMMENT ON COLUMN version_records.created_at IS 'When this row was written.';
COMMENT ON COLUMN version_records.trained_at IS 'When the model was trained.';
COMMENT ON COLUMN version_records.trained_as IS 'The version whose model this is: itself, unless it is a refresh.';
COMMENT ON COLUMN version_records.is_kept IS 'Whether the lists and the artifact still exist.';
COMMENT ON COLUMN version_records.has_lists IS 'False if the weights were unfit to score with.';
COMMENT ON COLUMN version_records.was_promoted IS 'Whether a person published it on purpose.';
COMMENT ON COLUMN version_records.was_rolled_back IS 'Whether a rollback took it from readers.';
COMMENT ON COLUMN version_records.predates_erasure IS 'Whether the weights were trained before the latest erasure.';
COMMENT ON COLUMN version_records.users IS 'The number of users in R, or in live_metrics the number judged.';
COMMENT ON COLUMN version_records.items IS 'The number of items in R.';
COMMENT ON COLUMN version_records.interactions IS 'The number of non-zero entries in R.';
COMMENT ON COLUMN version_records.source_rows IS 'The number of source rows that R was built from.';
COMMENT ON COLUMN version_records.settings IS 'The settings that the version was made with.';
COMMENT ON COLUMN version_records.choices IS 'The values of lambda, recency, trend and blend. Half-lives are in days.';
COMMENT ON COLUMN version_records.training IS 'How the model was computed: kind, solver, precision, and update or refit.';
COMMENT ON COLUMN version_records.metrics IS 'Ranking metrics, by model and then by name.';
COMMENT ON COLUMN version_records.intervals IS '95% bootstrap intervals of the metrics.';
COMMENT ON COLUMN version_records.artifact IS 'The folder or URL of the stored model; NULL in model_versions once it has expired.';
COMMENT ON COLUMN version_records.digests IS 'Fingerprints of the data, settings and rules that the version came from.';
COMMENT ON COLUMN version_records.profile IS 'What the gate needs in order to judge a successor.';
COMMENT ON COLUMN version_records.quality IS 'How lists that are made as its own did on held-out rows, beside trending items.';
COMMENT ON COLUMN version_records.variant IS 'The NAME of [variants.NAME], or a blank for a version of the main settings.';
COMMENT ON COLUMN version_records.follows IS 'For a variant, the version that was live when this one was made.';
COMMENT ON COLUMN version_records.is_dry_run IS 'Whether a dry run made it.';
COMMENT ON COLUMN version_records.refused_days_until IS 'How far its night has read the last day that it refused for a kind of event, in seconds since 1970.';

CREATE TABLE live_version (
    version integer,
    is_held boolean NOT NULL DEFAULT false,
    FOREIGN KEY (version) REFERENCES version_records
);
ALTER TABLE live_version REPLICA IDENTITY FULL;
INSERT INTO live_version DEFAULT VALUES;
ANALYZE live_version;
COMMENT ON TABLE live_version IS 'Internal: the one row that says which version readers get.';
COMMENT ON COLUMN live_version.version IS 'The version''s number.';
COMMENT ON COLUMN live_version.is_held IS 'Whether new versions are withheld until a promotion.';

CREATE TABLE check_records (
    version integer NOT NULL,
    position integer NOT NULL,
    name text NOT NULL,
    outcome text NOT NULL,
    value float8,
    limit_value float8,
    detail text NOT NULL,
    finding text NOT NULL DEFAULT '',
    PRIMARY KEY (version, "position"),
    CHECK (outcome IN ('passed', 'warned', 'failed', 'skipped')),
    FOREIGN KEY (version) REFERENCES version_records
);
COMMENT ON TABLE check_records IS 'Internal: read checks.';
COMMENT ON COLUMN check_records.version IS 'The version''s number.';
COMMENT ON COLUMN check_records.position IS 'The order in which checks are shown.';
COMMENT ON COLUMN check_records.name IS 'The check.';
COMMENT ON COLUMN check_records.outcome IS 'passed, warned, failed or skipped.';
COMMENT ON COLUMN check_records.value IS 'What the check measured.';
COMMENT ON COLUMN check_records.limit_value IS 'What the value was held against.';
COMMENT ON COLUMN check_records.detail IS 'What was found, in words.';
COMMENT ON COLUMN check_records.finding IS 'What was found, without the advice.';

CREATE TABLE run_records (
    run bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME run_records_run_seq) PRIMARY KEY,
    command text NOT NULL,
    status text NOT NULL,
    version integer,
    finished_at timestamptz NOT NULL DEFAULT now(),
    rows_read bigint,
    seconds jsonb NOT NULL,
    detail text NOT NULL
);
COMMENT ON TABLE run_records IS 'Internal: read run_history.';
COMMENT ON COLUMN run_records.run IS 'The run''s number.';
COMMENT ON COLUMN run_records.command IS 'run, dry-run, tune, refresh, rollback, promote or forget.';
COMMENT ON COLUMN run_records.status IS 'published, rejected or withheld; a run may also be unchanged, done or failed.';
COMMENT ON COLUMN run_records.version IS 'The version''s number.';
COMMENT ON COLUMN run_records.finished_at IS 'When the run ended.';
COMMENT ON COLUMN run_records.rows_read IS 'Source rows that crossed the wire.';
COMMENT ON COLUMN run_records.seconds IS 'The time of each stage.';
COMMENT ON COLUMN run_records.detail IS 'What was found, in words.';

CREATE TABLE tuning_records (
    settings_digest text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    data_clock float8,
    choices jsonb NOT NULL,
    detail text NOT NULL,
    version integer,
    PRIMARY KEY (settings_digest, created_at)
);
CREATE INDEX tuning_records_created_at ON tuning_records (created_at);
COMMENT ON TABLE tuning_records IS 'Internal: tuned values, for later nights to reuse.';
COMMENT ON COLUMN tuning_records.settings_digest IS 'A fingerprint of the settings that were tuned for.';
COMMENT ON COLUMN tuning_records.created_at IS 'When this row was written.';
COMMENT ON COLUMN tuning_records.data_clock IS 'The newest time in the data, in seconds since 1970.';
COMMENT ON COLUMN tuning_records.choices IS 'The values of lambda, recency, trend and blend. Half-lives are in days.';
COMMENT ON COLUMN tuning_records.detail IS 'What was found, in words.';
COMMENT ON COLUMN tuning_records.version IS 'The version that it was made for. It is in force once that has been published.';

CREATE TABLE live_metric_records (
    version integer NOT NULL,
    measured_at timestamptz NOT NULL DEFAULT now(),
    users bigint NOT NULL,
    metrics jsonb NOT NULL,
    PRIMARY KEY (version, measured_at),
    FOREIGN KEY (version) REFERENCES version_records
);
COMMENT ON TABLE live_metric_records IS 'Internal: read live_metrics.';
COMMENT ON COLUMN live_metric_records.version IS 'The version''s number.';
COMMENT ON COLUMN live_metric_records.measured_at IS 'When the lists were scored.';
COMMENT ON COLUMN live_metric_records.users IS 'The number of users in R, or in live_metrics the number judged.';
COMMENT ON COLUMN live_metric_records.metrics IS 'Ranking metrics, by model and then by name.';

CREATE TABLE variant_records (
    name text PRIMARY KEY,
    trouble text,
    stale_days date[] NOT NULL DEFAULT '{}'
);
COMMENT ON TABLE variant_records IS 'Internal: how each variant has fared.';
COMMENT ON COLUMN variant_records.name IS 'Its name in the settings.';
COMMENT ON COLUMN variant_records.trouble IS 'Why it is stale now.';
COMMENT ON COLUMN variant_records.stale_days IS 'The days on which its lists were older than the live ones.';


-- The stock and the bans
-- ----------------------
-- These say what may be shown now. They belong to no version, and they only ever take entries away.

CREATE TABLE numbered_items (
    number integer PRIMARY KEY,
    item_id {{item_id}} NOT NULL,
    is_offered boolean NOT NULL,
    UNIQUE (item_id)
) WITH (vacuum_truncate = false);
-- Every entry of every list is looked up here, so the index alone gives the answer.
CREATE UNIQUE INDEX numbered_items_offered ON numbered_items (number) INCLUDE (item_id) WHERE is_offered;
COMMENT ON TABLE numbered_items IS 'Internal: the items that a version or a rule names.';
COMMENT ON COLUMN numbered_items.number IS 'What all other tables call the item. It is the same in every version.';
COMMENT ON COLUMN numbered_items.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN numbered_items.is_offered IS 'Whether it is in the catalogue, is eligible, and has a boost above 0.';

-- Most shops count their items from 1, and such an id serves as its own number. While it is on offer, the lists that are
-- read most need not look it up.
CREATE TABLE item_filter (
    needs_lookup varbit NOT NULL,
    exact_below integer NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE item_filter
    REPLICA IDENTITY FULL,
    ALTER needs_lookup SET STATISTICS 0,
    ALTER needs_lookup SET STORAGE PLAIN;
INSERT INTO item_filter VALUES ('1', 0);
ANALYZE item_filter;
COMMENT ON TABLE item_filter IS 'Internal: one row that spares most lookups in numbered_items.';
COMMENT ON COLUMN item_filter.needs_lookup IS 'If the bit at a number modulo the length is 0, that item is on offer, and the number is its id.';
COMMENT ON COLUMN item_filter.exact_below IS 'For a smaller number, a bit of 1 can only mean that the item is not on offer.';

CREATE TABLE banned_pairs (
    user_id {{user_id}} NOT NULL,
    number integer NOT NULL,
    PRIMARY KEY (user_id, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE banned_pairs IS 'Internal: the answer of publish.exclude.';
COMMENT ON COLUMN banned_pairs.user_id IS 'The user, as that query spells them.';
COMMENT ON COLUMN banned_pairs.number IS 'The item that they must not get.';

CREATE TABLE erased_bans (
    id_digest text NOT NULL,
    number integer NOT NULL,
    PRIMARY KEY (id_digest, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE erased_bans IS 'Internal: the bans of erased users, whom no table may name.';
COMMENT ON COLUMN erased_bans.id_digest IS 'The digest of the user, as in erased_users.';
COMMENT ON COLUMN erased_bans.number IS 'The item, as numbered_items numbers it.';

CREATE TABLE stock_changes (
    number integer PRIMARY KEY,
    is_arrival boolean NOT NULL,
    changed_at timestamptz NOT NULL,
    is_forced boolean NOT NULL DEFAULT false
);
COMMENT ON TABLE stock_changes IS 'Internal: the items that came or left within a day of the stock''s last change.';
COMMENT ON COLUMN stock_changes.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN stock_changes.is_arrival IS 'Whether it came for the first time. Otherwise it left.';
COMMENT ON COLUMN stock_changes.changed_at IS 'When that was.';
COMMENT ON COLUMN stock_changes.is_forced IS 'Whether somebody has accepted it with --force.';

CREATE TABLE arrival_dates (
    number integer PRIMARY KEY,
    item_id {{item_id}} NOT NULL,
    first_event_at timestamptz,
    noticed_at timestamptz,
    is_from_stock boolean NOT NULL DEFAULT false,
    was_there_at_first boolean NOT NULL DEFAULT false,
    arrived_at timestamptz NOT NULL DEFAULT '-infinity'
) WITH (vacuum_truncate = false);
CREATE INDEX arrival_dates_newest ON arrival_dates (arrived_at DESC, item_id) INCLUDE (number);
COMMENT ON TABLE arrival_dates IS 'Internal: when each item arrived, for the list new.';
COMMENT ON COLUMN arrival_dates.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN arrival_dates.item_id IS 'Its id, which orders the items that arrived together.';
COMMENT ON COLUMN arrival_dates.first_event_at IS 'The time of its earliest row or sign of interest in any accepted night.';
COMMENT ON COLUMN arrival_dates.noticed_at IS 'When it was first found on offer.';
COMMENT ON COLUMN arrival_dates.is_from_stock IS 'Whether a stock or a catalogue was set then.';
COMMENT ON COLUMN arrival_dates.was_there_at_first IS 'Whether that was the first look at the items, so that it may be much older.';
COMMENT ON COLUMN arrival_dates.arrived_at IS 'The earlier of the two times, or -infinity if its arrival is unknown.';

CREATE TABLE rule_records (
    name text PRIMARY KEY,
    fingerprint text,
    is_set boolean NOT NULL DEFAULT false,
    read_at timestamptz,
    changed_at timestamptz,
    trouble text,
    figures jsonb NOT NULL DEFAULT '{}',
    refused jsonb NOT NULL DEFAULT '{}',
    asked jsonb NOT NULL DEFAULT '{}'
);
INSERT INTO rule_records (name) VALUES ('stock'), ('bans');
COMMENT ON TABLE rule_records IS 'Internal: how each rule was last read and applied.';
COMMENT ON COLUMN rule_records.name IS 'stock, bans, or the key of the query in the settings.';
COMMENT ON COLUMN rule_records.fingerprint IS 'That of the answer that readers get, or NULL if they get only part of one.';
COMMENT ON COLUMN rule_records.is_set IS 'Whether a query gave that answer. Without one, every item is on offer.';
COMMENT ON COLUMN rule_records.read_at IS 'When the latest reading began.';
COMMENT ON COLUMN rule_records.changed_at IS 'When a reading last changed what readers get.';
COMMENT ON COLUMN rule_records.trouble IS 'Why the latest reading was refused, or failed.';
COMMENT ON COLUMN rule_records.figures IS 'For each check, the largest change that was accepted on each recent day.';
COMMENT ON COLUMN rule_records.refused IS 'The value of each measure for which its last change was refused.';
COMMENT ON COLUMN rule_records.asked IS 'A digest of each key of the settings that was set when its answer was last applied.';


-- The lists of each version
-- -------------------------
-- Each list is one row, and all versions are in the same tables. Publishing is an INSERT and an UPDATE of live_version,
-- and retiring is a DELETE. None of these waits for a reader, or hides rows from an older snapshot.
--
-- A column of the type varbit holds whole numbers of one width side by side, which packed_at reads. An item then takes
-- two or three bytes in a list, where its id would take eight or more.
--
-- The long columns have no statistics, which are slow to gather and which no plan uses. They are not compressed either,
-- since they would be unpacked for each element.

CREATE TABLE version_scoring (
    version integer PRIMARY KEY,
    eligible integer NOT NULL,
    excludes_seen boolean NOT NULL,
    category_cap integer,
    family_cap integer,
    first_visit_weight real NOT NULL,
    new_item_cap integer,
    longest_list integer,
    ranked integer,
    weights_gain float8,
    similar_gain float8,
    together_gain float8,
    popular_gain float8,
    has_histories boolean NOT NULL DEFAULT true,
    reminder_cap integer,
    signs_clock float8,
    kinds text[],
    kind_weights float8[],
    kind_scores float8[],
    kind_half_lives float8[],
    sign_pairs bigint,
    night_clock float8,
    trend_gain float8,
    known_trend_gain float8,
    fast_pair_gain float8,
    slow_pair_gain float8,
    popular_unit float8,
    visit_unit float8,
    usual_unit float8,
    late_since float8,
    untuned_weight float8,
    untuned_score float8,
    untuned_half_life float8,
    kind_factors jsonb,
    most_reminders integer,
    items_are_users boolean,
    catalog_keys text,
    arrivals_digest text,
    cart_together_gain float8,
    cart_weights_gain float8
) WITH (vacuum_truncate = false);
COMMENT ON TABLE version_scoring IS 'Internal: one row for each version that can be scored during a request.';
COMMENT ON COLUMN version_scoring.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN version_scoring.eligible IS 'The items up to this standing were eligible when the version was made.';
COMMENT ON COLUMN version_scoring.excludes_seen IS 'publish.exclude_seen.';
COMMENT ON COLUMN version_scoring.category_cap IS 'NULL if no category is large enough to break it, as for family_cap.';
COMMENT ON COLUMN version_scoring.family_cap IS 'publish.family_cap, or NULL.';
COMMENT ON COLUMN version_scoring.first_visit_weight IS 'The weight of a recent item, for a user who has no history.';
COMMENT ON COLUMN version_scoring.new_item_cap IS 'The most items without rows that a list holds, while there are enough others.';
COMMENT ON COLUMN version_scoring.longest_list IS 'Under the caps, no list of the items that were eligible is longer.';
COMMENT ON COLUMN version_scoring.ranked IS 'The items up to this standing have terms, though only the first `eligible` were on offer then.';
COMMENT ON COLUMN version_scoring.weights_gain IS 'The factor on the weights of a visit''s items. The four gains are NULL for plain scores.';
COMMENT ON COLUMN version_scoring.similar_gain IS 'The factor on their similar items.';
COMMENT ON COLUMN version_scoring.together_gain IS 'The factor on what is bought with them.';
COMMENT ON COLUMN version_scoring.popular_gain IS 'The factor on popularity, in a stranger''s visit.';
COMMENT ON COLUMN version_scoring.has_histories IS 'Whether it knows all that each user has had.';
COMMENT ON COLUMN version_scoring.reminder_cap IS 'publish.reminders, or NULL if no sign of interest counts in a score.';
COMMENT ON COLUMN version_scoring.signs_clock IS 'The ages of events count back from this time, in seconds since 1970. NULL if there are none.';
COMMENT ON COLUMN version_scoring.kinds IS 'The kinds of event that count in a score.';
COMMENT ON COLUMN version_scoring.kind_weights IS 'For each kind, the factor on the weights of an item that has one fresh event.';
COMMENT ON COLUMN version_scoring.kind_scores IS 'For each kind, what one fresh event adds to its own item, before the item''s boost and appeal.';
COMMENT ON COLUMN version_scoring.kind_half_lives IS 'For each kind, the age in seconds at which an event counts half.';
COMMENT ON COLUMN version_scoring.sign_pairs IS 'How many pairs of a person and an item its links between viewed items rest on.';
COMMENT ON COLUMN version_scoring.night_clock IS 'The newest time among the rows that the version rests on, in seconds since 1970.';
COMMENT ON COLUMN version_scoring.trend_gain IS 'The factor on what is trending now. It and the next six are NULL if everybody''s latest events do not count.';
COMMENT ON COLUMN version_scoring.known_trend_gain IS 'The same for a user who has a history.';
COMMENT ON COLUMN version_scoring.fast_pair_gain IS 'The factor on what people have just gone on to.';
COMMENT ON COLUMN version_scoring.slow_pair_gain IS 'The factor on what they have gone on to lately.';
COMMENT ON COLUMN version_scoring.popular_unit IS 'What those gains are multiplied by for a stranger: the most popular item''s score.';
COMMENT ON COLUMN version_scoring.visit_unit IS 'The same in a stranger''s visit.';
COMMENT ON COLUMN version_scoring.usual_unit IS 'The same for anybody else who has no list: a typical user''s best score.';
COMMENT ON COLUMN version_scoring.late_since IS 'An event between this time and night_clock counts in a request if the night missed it.';
COMMENT ON COLUMN version_scoring.untuned_weight IS 'As kind_weights, for a kind that is not among kinds. NULL if signs change no score.';
COMMENT ON COLUMN version_scoring.untuned_score IS 'As kind_scores, for such a kind.';
COMMENT ON COLUMN version_scoring.untuned_half_life IS 'As kind_half_lives, for such a kind.';
COMMENT ON COLUMN version_scoring.kind_factors IS 'The factor on the untuned weight and score, for each kind whose worth is known. It is 0 for a worthless one.';
COMMENT ON COLUMN version_scoring.most_reminders IS 'What stands in for reminder_cap once the asker has a sign, where the night had none.';
COMMENT ON COLUMN version_scoring.items_are_users IS 'Whether users and items are the same things, so that nobody may be offered themselves.';
COMMENT ON COLUMN version_scoring.catalog_keys IS 'A digest of the keys that gave its items their boosts and caps.';
COMMENT ON COLUMN version_scoring.arrivals_digest IS 'A digest of the answers from which items that came later last got their rows in item_terms.';
COMMENT ON COLUMN version_scoring.cart_together_gain IS 'In the list basket, the factor on what is bought together.';
COMMENT ON COLUMN version_scoring.cart_weights_gain IS 'In the list basket, the factor on the weights.';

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
    reminders integer[],
    PRIMARY KEY (version, user_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE personal_lists
    ALTER scores SET STATISTICS 0,
    ALTER scores SET STORAGE EXTERNAL,
    ALTER items SET STATISTICS 0,
    ALTER items SET STORAGE EXTERNAL,
    ALTER reasons SET STATISTICS 0,
    ALTER reasons SET STORAGE EXTERNAL,
    ALTER shortfalls SET STATISTICS 0,
    ALTER shortfalls SET STORAGE EXTERNAL,
    ALTER chances SET STATISTICS 0,
    ALTER chances SET STORAGE EXTERNAL;
COMMENT ON TABLE personal_lists IS 'Internal: each user''s list, and the factors on their history that change every night.';
COMMENT ON COLUMN personal_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN personal_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN personal_lists.history IS 'The key of a row of shared_histories, which is a hash of the user and of its content.';
COMMENT ON COLUMN personal_lists.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN personal_lists.fade IS 'The factor on the history once the user has been back.';
COMMENT ON COLUMN personal_lists.visit_weight IS 'The weight of a recent item.';
COMMENT ON COLUMN personal_lists.again_unit IS 'What a chance of 1 adds to a score.';
COMMENT ON COLUMN personal_lists.audience_factor IS 'It makes this user''s scores comparable with those of others.';
COMMENT ON COLUMN personal_lists.top_factor IS 'The largest factor that turns an amount of the history into its weight in a score.';
COMMENT ON COLUMN personal_lists.top_chance IS 'The largest chance that one of the user''s items is wanted again, times its boost.';
COMMENT ON COLUMN personal_lists.scores IS 'The score of each entry.';
COMMENT ON COLUMN personal_lists.items IS 'The numbers of items. A list has the best first, and a history those that only count as seen last.';
COMMENT ON COLUMN personal_lists.reasons IS 'The reason for each of the first ten entries, or 0.';
COMMENT ON COLUMN personal_lists.shortfalls IS 'For each item that has a weight, the share by which its factor is below top_factor, in 16 bits.';
COMMENT ON COLUMN personal_lists.chances IS 'For each item that has a weight, its chance to be wanted again as a share of top_chance, in 24 bits.';
COMMENT ON COLUMN personal_lists.reminders IS 'The numbers of the entries that the user has viewed or saved, and not had.';

CREATE TABLE shared_histories (
    history bigint PRIMARY KEY,
    items integer[] NOT NULL,
    amounts real[] NOT NULL,
    declined integer[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE shared_histories
    ALTER items SET STATISTICS 0,
    ALTER items SET STORAGE EXTERNAL,
    ALTER amounts SET STATISTICS 0,
    ALTER amounts SET STORAGE EXTERNAL,
    ALTER declined SET STATISTICS 0,
    ALTER declined SET STORAGE EXTERNAL;
COMMENT ON TABLE shared_histories IS 'Internal: what a user has had. Versions share the row until that changes.';
COMMENT ON COLUMN shared_histories.history IS 'The key of a row of shared_histories, which is a hash of the user and of its content.';
COMMENT ON COLUMN shared_histories.items IS 'The numbers of items. A list has the best first, and a history those that only count as seen last.';
COMMENT ON COLUMN shared_histories.amounts IS 'The values of R for the first items, or nothing if they are all 1.';
COMMENT ON COLUMN shared_histories.declined IS 'The items that the user returned or disliked.';

CREATE TABLE interest_lists (
    version integer NOT NULL,
    user_id {{user_id}} NOT NULL,
    viewed integer[] NOT NULL,
    strongest integer[] NOT NULL,
    weights real[] NOT NULL,
    scores real[] NOT NULL,
    PRIMARY KEY (version, user_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

ALTER TABLE interest_lists
    ALTER viewed SET STATISTICS 0,
    ALTER viewed SET STORAGE EXTERNAL,
    ALTER strongest SET STATISTICS 0,
    ALTER weights SET STATISTICS 0,
    ALTER scores SET STATISTICS 0;

COMMENT ON TABLE interest_lists IS 'Internal: what each user has viewed or saved lately, and not had.';
COMMENT ON COLUMN interest_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN interest_lists.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN interest_lists.viewed IS 'The numbers of those items, newest first.';
COMMENT ON COLUMN interest_lists.strongest IS 'The numbers of those that count in a score, strongest first.';
COMMENT ON COLUMN interest_lists.weights IS 'For each of the strongest, the factor on its weights.';
COMMENT ON COLUMN interest_lists.scores IS 'For each of the strongest, what it adds to its own score, boost and appeal included.';

CREATE TABLE similar_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    shown integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, number)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE similar_lists
    ALTER scores SET STATISTICS 0,
    ALTER scores SET STORAGE EXTERNAL,
    ALTER items SET STATISTICS 0,
    ALTER items SET STORAGE EXTERNAL;
COMMENT ON TABLE similar_lists IS 'Internal: read similar_items.';
COMMENT ON COLUMN similar_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN similar_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN similar_lists.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN similar_lists.shown IS 'The most entries that similar_items shows. Baskets use them all.';
COMMENT ON COLUMN similar_lists.scores IS 'The score of each entry.';
COMMENT ON COLUMN similar_lists.items IS 'The numbers of items. A list has the best first, and a history those that only count as seen last.';

CREATE TABLE together_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    baskets integer[] NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    viewed_scores real[] NOT NULL DEFAULT '{}',
    viewed_items varbit NOT NULL DEFAULT B'',
    PRIMARY KEY (version, number)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE together_lists
    ALTER baskets SET STATISTICS 0,
    ALTER baskets SET STORAGE EXTERNAL,
    ALTER scores SET STATISTICS 0,
    ALTER scores SET STORAGE EXTERNAL,
    ALTER items SET STATISTICS 0,
    ALTER items SET STORAGE EXTERNAL,
    ALTER viewed_scores SET STATISTICS 0,
    ALTER viewed_items SET STATISTICS 0;
COMMENT ON TABLE together_lists IS 'Internal: read bought_together.';
COMMENT ON COLUMN together_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN together_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN together_lists.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN together_lists.baskets IS 'How many baskets held each pair, for items and then for viewed_items.';
COMMENT ON COLUMN together_lists.scores IS 'The score of each entry.';
COMMENT ON COLUMN together_lists.items IS 'The numbers of items. A list has the best first, and a history those that only count as seen last.';
COMMENT ON COLUMN together_lists.viewed_scores IS 'The score of each of viewed_items.';
COMMENT ON COLUMN together_lists.viewed_items IS 'The numbers of the items that fill a short list up, because the same people view them.';

CREATE TABLE substitute_lists (
    version integer NOT NULL,
    width integer NOT NULL,
    number integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, number)
) WITH (vacuum_truncate = false);
ALTER TABLE substitute_lists
    ALTER scores SET STATISTICS 0,
    ALTER items SET STATISTICS 0;
COMMENT ON TABLE substitute_lists IS 'Internal: the items that could stand in for each item, which the list basket holds back.';
COMMENT ON COLUMN substitute_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN substitute_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN substitute_lists.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN substitute_lists.scores IS 'The doubt about each entry. A larger one holds it back further.';
COMMENT ON COLUMN substitute_lists.items IS 'The numbers of the items, with the most alike first.';

CREATE TABLE fallback_lists (
    version integer PRIMARY KEY,
    width integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
ALTER TABLE fallback_lists
    ALTER scores SET STATISTICS 0,
    ALTER scores SET STORAGE EXTERNAL,
    ALTER items SET STATISTICS 0,
    ALTER items SET STORAGE EXTERNAL;
COMMENT ON TABLE fallback_lists IS 'Internal: read popular_items.';
COMMENT ON COLUMN fallback_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN fallback_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN fallback_lists.scores IS 'The score of each entry.';
COMMENT ON COLUMN fallback_lists.items IS 'The numbers of items. A list has the best first, and a history those that only count as seen last.';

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
ALTER TABLE weight_lists
    ALTER weights SET STATISTICS 0,
    ALTER weights SET STORAGE EXTERNAL,
    ALTER targets SET STATISTICS 0,
    ALTER targets SET STORAGE EXTERNAL,
    ALTER source_weights SET STATISTICS 0,
    ALTER source_weights SET STORAGE EXTERNAL,
    ALTER sources SET STATISTICS 0,
    ALTER sources SET STORAGE EXTERNAL;
COMMENT ON TABLE weight_lists IS 'Internal: the heaviest weights from each item to targets, and into it from sources.';
COMMENT ON COLUMN weight_lists.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN weight_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN weight_lists.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN weight_lists.weights IS 'One for each target.';
COMMENT ON COLUMN weight_lists.targets IS 'The items whose scores it changes most, heaviest first.';
COMMENT ON COLUMN weight_lists.source_weights IS 'One for each source.';
COMMENT ON COLUMN weight_lists.sources IS 'The items that change its score most.';

CREATE TABLE item_terms (
    version integer NOT NULL,
    number integer NOT NULL,
    standing integer NOT NULL,
    bias real NOT NULL,
    popularity real NOT NULL,
    boost real NOT NULL,
    groups integer[] NOT NULL,
    appeal real,
    PRIMARY KEY (version, number)
) WITH (vacuum_truncate = false);
ALTER TABLE item_terms
    ALTER groups SET STATISTICS 0,
    ALTER groups SET STORAGE EXTERNAL;
-- The standing comes first, so that the planner cannot take this index for a search by number in a new version.
CREATE UNIQUE INDEX item_terms_standing ON item_terms (standing, version);
COMMENT ON TABLE item_terms IS 'Internal: what each item of a version scores by itself.';
COMMENT ON COLUMN item_terms.version IS 'The version that this row belongs to.';
COMMENT ON COLUMN item_terms.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_terms.standing IS 'Its place among the version''s items: eligible ones first, by bias and then by popularity. Below 0, it only has groups.';
COMMENT ON COLUMN item_terms.bias IS 'What the item scores whatever the history.';
COMMENT ON COLUMN item_terms.popularity IS 'Its score in the popular list.';
COMMENT ON COLUMN item_terms.boost IS 'catalog.boost. The other figures include it.';
COMMENT ON COLUMN item_terms.groups IS 'Its categories, above 0, and its family, below 0.';
COMMENT ON COLUMN item_terms.appeal IS 'The factor on what its own events add to its score. NULL counts as 1.';

CREATE TABLE segment_lists (
    version integer NOT NULL,
    segment text NOT NULL,
    width integer NOT NULL,
    scores real[] NOT NULL,
    items varbit NOT NULL,
    PRIMARY KEY (version, segment)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
COMMENT ON TABLE segment_lists IS 'Internal: the popular list of each segment that differs from everybody.';
COMMENT ON COLUMN segment_lists.version IS 'The version''s number.';
COMMENT ON COLUMN segment_lists.segment IS 'A segment''s name. A blank stands for everybody.';
COMMENT ON COLUMN segment_lists.width IS 'The bits that each item''s number takes in this row.';
COMMENT ON COLUMN segment_lists.scores IS 'The score of each entry.';
COMMENT ON COLUMN segment_lists.items IS 'The numbers of items, best first.';

CREATE TABLE category_shares (
    version integer NOT NULL,
    category_number integer NOT NULL,
    category text NOT NULL,
    share real NOT NULL,
    PRIMARY KEY (version, category_number)
) WITH (vacuum_truncate = false);
CREATE INDEX category_shares_share ON category_shares (share, version);
COMMENT ON TABLE category_shares IS 'Internal: the categories that had something on offer when a version was made.';
COMMENT ON COLUMN category_shares.version IS 'The version''s number.';
COMMENT ON COLUMN category_shares.category_number IS 'Its number within the version.';
COMMENT ON COLUMN category_shares.category IS 'The category, as publish.categories names it.';
COMMENT ON COLUMN category_shares.share IS 'Its share of what people have had lately.';

CREATE TABLE item_categories (
    version integer NOT NULL,
    number integer NOT NULL,
    categories integer[] NOT NULL,
    PRIMARY KEY (version, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE item_categories IS 'Internal: which of those categories each item is in.';
COMMENT ON COLUMN item_categories.version IS 'The version''s number.';
COMMENT ON COLUMN item_categories.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_categories.categories IS 'The numbers of its categories.';


-- Placements and segments
-- -----------------------
-- Like the stock, they belong to no version.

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
    variant text,
    further_keys jsonb NOT NULL DEFAULT '{}',
    has_picks boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);
COMMENT ON TABLE placement_records IS 'Internal: each placement, as it was last applied.';
COMMENT ON COLUMN placement_records.name IS 'The NAME of [placements.NAME].';
COMMENT ON COLUMN placement_records.list IS 'Which list it starts from.';
COMMENT ON COLUMN placement_records.k IS 'The length of its list.';
COMMENT ON COLUMN placement_records.eligible IS 'Its number of rows in placement_items, or NULL if it has no such query.';
COMMENT ON COLUMN placement_records.has_campaigns IS 'Whether it has rows in campaign_items.';
COMMENT ON COLUMN placement_records.has_pairs IS 'Whether it has rows in apart_pairs.';
COMMENT ON COLUMN placement_records.rest_after IS 'After how many showings an item rests.';
COMMENT ON COLUMN placement_records.rest_for IS 'How long it then rests.';
COMMENT ON COLUMN placement_records.explore IS 'How many slots go to items that have seldom been shown.';
COMMENT ON COLUMN placement_records.given_order IS 'The weight of the order of among.';
COMMENT ON COLUMN placement_records.timezone IS 'Where its days begin.';
COMMENT ON COLUMN placement_records.variant IS 'The variant whose lists it shows, in place of the live ones.';
COMMENT ON COLUMN placement_records.further_keys IS 'Those of its keys that are set, are no query, and have no column of their own.';
COMMENT ON COLUMN placement_records.has_picks IS 'Whether it has rows in picked_items.';

CREATE TABLE placement_items (
    placement text NOT NULL,
    number integer NOT NULL,
    segment text NOT NULL,
    PRIMARY KEY (placement, number, segment)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE placement_items IS 'Internal: the answer of a placement''s eligible_items.';
COMMENT ON COLUMN placement_items.placement IS 'The placement''s name.';
COMMENT ON COLUMN placement_items.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN placement_items.segment IS 'A segment''s name. A blank stands for everybody.';

-- The end comes early in the key, so that a request passes over the campaigns that have ended.
CREATE TABLE campaign_items (
    placement text NOT NULL,
    number integer NOT NULL,
    slot integer NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    PRIMARY KEY (placement, ends_at, starts_at, slot, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE campaign_items IS 'Internal: the answer of a placement''s campaigns.';
COMMENT ON COLUMN campaign_items.placement IS 'The placement''s name.';
COMMENT ON COLUMN campaign_items.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN campaign_items.slot IS 'Its place in the list, from 1.';
COMMENT ON COLUMN campaign_items.starts_at IS 'Its first moment.';
COMMENT ON COLUMN campaign_items.ends_at IS 'The first moment after it.';

CREATE TABLE picked_items (
    placement text NOT NULL,
    page_number integer NOT NULL,
    number integer NOT NULL,
    place integer NOT NULL,
    PRIMARY KEY (placement, page_number, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE picked_items IS 'Internal: the answer of a placement''s picks.';
COMMENT ON COLUMN picked_items.placement IS 'The placement''s name.';
COMMENT ON COLUMN picked_items.page_number IS 'The page''s item, as numbered_items numbers it.';
COMMENT ON COLUMN picked_items.number IS 'The item to show there.';
COMMENT ON COLUMN picked_items.place IS 'The first row of the answer that has this pair.';

CREATE TABLE apart_pairs (
    placement text NOT NULL,
    number integer NOT NULL,
    other integer NOT NULL,
    PRIMARY KEY (placement, number, other)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE apart_pairs IS 'Internal: the answer of a placement''s never_together, in both directions.';
COMMENT ON COLUMN apart_pairs.placement IS 'The placement''s name.';
COMMENT ON COLUMN apart_pairs.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN apart_pairs.other IS 'The item that it is kept from.';

CREATE TABLE item_attributes (
    number integer PRIMARY KEY,
    attributes jsonb NOT NULL,
    digest bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = false);
COMMENT ON TABLE item_attributes IS 'Internal: our copy of the columns that catalog.attributes names.';
COMMENT ON COLUMN item_attributes.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_attributes.attributes IS 'Its value of each attribute that is not NULL. Dates and times are seconds.';
COMMENT ON COLUMN item_attributes.digest IS 'A hash of the row that this was copied from, by which a change is found.';

CREATE TABLE item_labels (
    number integer PRIMARY KEY,
    attributes jsonb NOT NULL,
    digest bigint NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE item_labels IS 'Internal: our copy of the catalogue''s columns that `ease api` gives to anybody.';
COMMENT ON COLUMN item_labels.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_labels.attributes IS 'Its name, its picture and each of api.fields, as text. Blanks are left out.';
COMMENT ON COLUMN item_labels.digest IS 'A hash of the row that this was copied from, by which a change is found.';

CREATE TABLE attribute_layout (
    types jsonb NOT NULL,
    timezone text NOT NULL
) WITH (vacuum_truncate = false);
ALTER TABLE attribute_layout REPLICA IDENTITY FULL;
INSERT INTO attribute_layout VALUES ('{}', 'UTC');
COMMENT ON TABLE attribute_layout IS 'Internal: one row that says what item_attributes holds.';
COMMENT ON COLUMN attribute_layout.types IS 'The type of each attribute, by its name.';
COMMENT ON COLUMN attribute_layout.timezone IS 'The zone on whose clock the times are kept.';

CREATE TABLE attribute_rules (
    placement text PRIMARY KEY,
    where_text text,
    where_sql text,
    where_reads_page boolean NOT NULL,
    boost_text text,
    boost_sql text,
    boost_reads_page boolean NOT NULL,
    max_per jsonb NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE attribute_rules IS 'Internal: the last good where, boost and max_per of each placement that has any.';
COMMENT ON COLUMN attribute_rules.placement IS 'The NAME of [placements.NAME].';
COMMENT ON COLUMN attribute_rules.where_text IS 'The condition, as the settings have it.';
COMMENT ON COLUMN attribute_rules.where_sql IS 'The same, compiled.';
COMMENT ON COLUMN attribute_rules.where_reads_page IS 'Whether it names an attribute of the page''s items.';
COMMENT ON COLUMN attribute_rules.boost_text IS 'The factor on a score, as the settings have it.';
COMMENT ON COLUMN attribute_rules.boost_sql IS 'The same, compiled.';
COMMENT ON COLUMN attribute_rules.boost_reads_page IS 'Whether it names an attribute of the page''s items.';
COMMENT ON COLUMN attribute_rules.max_per IS 'The most entries that may share a value, by the attribute''s name.';

CREATE TABLE explore_items (
    placement text NOT NULL,
    neighbor integer NOT NULL,
    number integer NOT NULL,
    turn integer NOT NULL,
    nearness real NOT NULL,
    PRIMARY KEY (placement, neighbor, number)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE explore_items IS 'Internal: the items that a placement is trying out, once for each of their neighbours.';
COMMENT ON COLUMN explore_items.placement IS 'The placement''s name.';
COMMENT ON COLUMN explore_items.neighbor IS 'An item that is like it, or 0 in the one row that every such item has.';
COMMENT ON COLUMN explore_items.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN explore_items.turn IS 'The lower one is tried first.';
COMMENT ON COLUMN explore_items.nearness IS 'How similar the two are.';

CREATE TABLE user_segments (
    user_id {{user_id}} PRIMARY KEY,
    segment text NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE user_segments IS 'Internal: the answer of publish.segments.';
COMMENT ON COLUMN user_segments.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN user_segments.segment IS 'A segment''s name. A blank stands for everybody.';


-- Visitors
-- --------
-- They get no list from the night. A request works theirs out from these tables, which belong to no version.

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

-- These join nothing and earn no credit. They are kept for requests' privacy and for erasures.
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

CREATE TABLE shared_users (
    id_digest text PRIMARY KEY
);

COMMENT ON TABLE shared_users IS 'Internal: the user ids that the last night took for many people.';
COMMENT ON COLUMN shared_users.id_digest IS 'The id, as user_digest gives it.';

CREATE TABLE shared_visitors (
    visitor bigint PRIMARY KEY
);

COMMENT ON TABLE shared_visitors IS 'Internal: the visitors that the last night took for many people, or for crawlers.';
COMMENT ON COLUMN shared_visitors.visitor IS 'The visitor, as visitor_key gives it.';


-- Today
-- -----
-- These tables hold what has happened lately. They belong to no version, and can be made again from the user's tables.

CREATE TABLE today_state (
    is_on boolean NOT NULL DEFAULT true,
    refused_until float8,
    generation bigint NOT NULL DEFAULT 0,
    clock float8,
    read_at timestamptz,
    refused_version integer,
    refused_days_until float8,
    writes bigint NOT NULL DEFAULT 0,
    settled_generation bigint,
    churn bigint NOT NULL DEFAULT 0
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
COMMENT ON COLUMN today_state.refused_version IS 'The newest trained version whose rows are refused. They count again once it or a later one is live.';
COMMENT ON COLUMN today_state.refused_days_until IS 'How far a night has read the last day that is refused for a kind of event. No promotion lets those rows count.';
COMMENT ON COLUMN today_state.writes IS 'It counts the readers'' transactions, so that each notices the others''.';
COMMENT ON COLUMN today_state.settled_generation IS 'The generation whose terms agree with today_events, or NULL.';
COMMENT ON COLUMN today_state.churn IS 'How many rows of today_events have come or gone since a reader vacuumed it.';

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
-- Each index leads to the newest few rows of a person and a kind, however many they have.
CREATE INDEX today_events_had ON today_events (user_id, seconds)
WHERE user_id IS NOT NULL AND item_id IS NOT NULL AND kind IN ('', '(declined)', '(seen)');
CREATE INDEX today_events_signs ON today_events (user_id, kind, seconds)
WHERE user_id IS NOT NULL AND item_id IS NOT NULL AND kind NOT IN ('', '(declined)', '(seen)') AND NOT is_logged;
CREATE INDEX today_events_logged_out ON today_events (visitor, kind, seconds)
WHERE visitor IS NOT NULL AND user_id IS NULL AND NOT is_logged;
-- These lead to each account that has been seen at a browser, and to its latest row there.
CREATE INDEX today_events_logins ON today_events (visitor, user_id, (seconds + vagueness))
WHERE visitor IS NOT NULL AND user_id IS NOT NULL AND NOT is_logged;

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
COMMENT ON COLUMN today_events.vagueness IS 'How many seconds after its time it may have happened. For a date, that is a day.';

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

CREATE TABLE today_troubles (
    name text PRIMARY KEY,
    detail text NOT NULL,
    found_at timestamptz NOT NULL DEFAULT now(),
    is_sent boolean NOT NULL DEFAULT false,
    has_passed boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);

COMMENT ON TABLE today_troubles IS 'Internal: what is wrong with the reading of today''s events.';
COMMENT ON COLUMN today_troubles.name IS 'Its name among the warnings.';
COMMENT ON COLUMN today_troubles.detail IS 'What a person is told.';
COMMENT ON COLUMN today_troubles.found_at IS 'When it was first recorded.';
COMMENT ON COLUMN today_troubles.is_sent IS 'Whether the webhook has been told of it.';
COMMENT ON COLUMN today_troubles.has_passed IS 'Whether it is over. The row then stays until the webhook has been told that too.';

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


-- The log, and what the showings earned
-- -------------------------------------

-- Writing must be cheap, so this table holds ids, which need no lookup.
CREATE TABLE showing_records (
    showing bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME showing_records_showing_seq) PRIMARY KEY,
    shown_at timestamptz NOT NULL,
    user_id {{user_id}},
    placement text NOT NULL,
    item_ids {{item_id}}[] NOT NULL,
    visitor text
) WITH (vacuum_truncate = false);
CREATE INDEX showing_records_user ON showing_records (user_id, placement, shown_at);
CREATE INDEX showing_records_time ON showing_records (shown_at);
-- The expression is the body of visitor_key, since the ledger and an erasure know a visitor only by that.
CREATE INDEX showing_records_visitor
ON showing_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), placement, shown_at)
WHERE hashtextextended(nullif(visitor COLLATE "C", ''), 0) IS NOT NULL;
CREATE INDEX showing_records_logins
ON showing_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), user_id, shown_at)
WHERE visitor IS NOT NULL AND user_id IS NOT NULL;

COMMENT ON TABLE showing_records IS 'Internal: read showings.';
COMMENT ON COLUMN showing_records.showing IS 'It counts up as rows are written.';
COMMENT ON COLUMN showing_records.shown_at IS 'When the list was shown.';
COMMENT ON COLUMN showing_records.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN showing_records.placement IS 'The placement''s name.';
COMMENT ON COLUMN showing_records.item_ids IS 'The items that were shown, in their order.';
COMMENT ON COLUMN showing_records.visitor IS 'The browser or the device, as the application names it.';

CREATE TABLE event_records (
    event_number bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME event_records_event_number_seq) PRIMARY KEY,
    happened_at timestamptz NOT NULL,
    kind text NOT NULL,
    user_id {{user_id}},
    visitor text,
    item_id {{item_id}} NOT NULL,
    placement text
) WITH (vacuum_truncate = false);

CREATE INDEX event_records_time ON event_records (happened_at);
CREATE INDEX event_records_user ON event_records (user_id, kind, happened_at) WHERE user_id IS NOT NULL;
-- The expression is the body of visitor_key.
CREATE INDEX event_records_logged_out
ON event_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), kind, happened_at)
WHERE visitor IS NOT NULL AND user_id IS NULL;
CREATE INDEX event_records_logins
ON event_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), user_id, happened_at)
WHERE visitor IS NOT NULL AND user_id IS NOT NULL;

COMMENT ON TABLE event_records IS 'Internal: what log_event wrote.';
COMMENT ON COLUMN event_records.event_number IS 'It counts up as rows are written.';
COMMENT ON COLUMN event_records.happened_at IS 'When it happened.';
COMMENT ON COLUMN event_records.kind IS 'The NAME of [events.NAME].';
COMMENT ON COLUMN event_records.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN event_records.visitor IS 'The browser or the device, as the application names it.';
COMMENT ON COLUMN event_records.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN event_records.placement IS 'The placement on whose list it was a click.';

CREATE TABLE log_receipts (
    receipt uuid PRIMARY KEY,
    expires_at timestamptz NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE log_receipts IS 'Internal: what `ease api` has logged lately, so that a call which is sent again adds nothing.';
COMMENT ON COLUMN log_receipts.receipt IS 'A hash of one event or showing.';
COMMENT ON COLUMN log_receipts.expires_at IS 'After this, an equal one counts again.';

CREATE TABLE loggable_kinds (
    name text PRIMARY KEY,
    has_table boolean NOT NULL,
    keep_seconds float8 NOT NULL,
    is_open boolean NOT NULL,
    closed_at timestamptz
);

COMMENT ON TABLE loggable_kinds IS 'Internal: each kind of event as it was last applied, and each that has left rows.';
COMMENT ON COLUMN loggable_kinds.name IS 'The NAME of [events.NAME].';
COMMENT ON COLUMN loggable_kinds.has_table IS 'Whether it is read from a table or a query.';
COMMENT ON COLUMN loggable_kinds.keep_seconds IS 'How far back its events count.';
COMMENT ON COLUMN loggable_kinds.is_open IS 'Whether log_event takes it.';
COMMENT ON COLUMN loggable_kinds.closed_at IS 'When log_event ceased to take it. It is NULL once its rows are gone.';

CREATE TABLE click_records (
    clicked_at timestamptz NOT NULL,
    user_id {{user_id}},
    visitor text,
    placement text NOT NULL
) WITH (vacuum_truncate = false);

ALTER TABLE click_records REPLICA IDENTITY FULL;

CREATE INDEX click_records_time ON click_records (clicked_at);

COMMENT ON TABLE click_records IS 'Internal: the clicks that count. They stay as long as the showings do.';
COMMENT ON COLUMN click_records.clicked_at IS 'When it happened.';
COMMENT ON COLUMN click_records.user_id IS 'The user, as in the source.';
COMMENT ON COLUMN click_records.visitor IS 'The browser or the device, as the application names it.';
COMMENT ON COLUMN click_records.placement IS 'The placement''s name.';

CREATE TABLE log_links (
    link bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME log_links_link_seq) PRIMARY KEY,
    visitor bigint NOT NULL,
    known_at timestamptz NOT NULL,
    user_id {{user_id}},
    UNIQUE (visitor, user_id)
) WITH (vacuum_truncate = false);

CREATE INDEX log_links_user ON log_links (user_id);

COMMENT ON TABLE log_links IS 'Internal: the users whom each visitor has logged in as, for credit and experiments.';
COMMENT ON COLUMN log_links.link IS 'It counts up as links are learned.';
COMMENT ON COLUMN log_links.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN log_links.known_at IS 'A time by which they had certainly logged in.';
COMMENT ON COLUMN log_links.user_id IS 'The user, in their comparable form, or NULL once they have been erased.';

CREATE TABLE item_showings (
    item_id {{item_id}} PRIMARY KEY,
    times bigint NOT NULL
) WITH (vacuum_truncate = false);
COMMENT ON TABLE item_showings IS 'Internal: how often each item has been shown.';
COMMENT ON COLUMN item_showings.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN item_showings.times IS 'In how many lists it was shown.';

CREATE TABLE log_progress (
    counted bigint NOT NULL,
    basis text,
    purged_until timestamptz,
    most_rows jsonb NOT NULL DEFAULT '{}',
    rows_basis text,
    night_basis text,
    trouble text,
    credit_window float8,
    counted_event bigint NOT NULL DEFAULT 0
);
ALTER TABLE log_progress REPLICA IDENTITY FULL;
INSERT INTO log_progress (counted) VALUES (0);
COMMENT ON TABLE log_progress IS 'Internal: one row that says how far the log has been worked through.';
COMMENT ON COLUMN log_progress.counted IS 'The last showing that has been worked through.';
COMMENT ON COLUMN log_progress.basis IS 'A digest of the settings under which the ledger read the source, or NULL if it never has.';
COMMENT ON COLUMN log_progress.purged_until IS 'The source has dropped its rows up to this time because they were old.';
COMMENT ON COLUMN log_progress.most_rows IS 'The most rows that the source has had of each later day, which counts from 1970.';
COMMENT ON COLUMN log_progress.rows_basis IS 'A digest of the settings under which those rows were counted.';
COMMENT ON COLUMN log_progress.night_basis IS 'A digest of the settings that shaped the figures in the last night.';
COMMENT ON COLUMN log_progress.trouble IS 'Why the ledger takes in no rows.';
COMMENT ON COLUMN log_progress.credit_window IS 'The seconds of impact.window under which the open days were credited.';
COMMENT ON COLUMN log_progress.counted_event IS 'The last event that has been worked through.';

CREATE TABLE days_to_count (
    shown_at timestamptz NOT NULL
);
ALTER TABLE days_to_count REPLICA IDENTITY FULL;
COMMENT ON TABLE days_to_count IS 'Internal: moments whose days must be counted again in placement_days.';
COMMENT ON COLUMN days_to_count.shown_at IS 'The time of the showing.';

CREATE TABLE counted_days (
    day date NOT NULL,
    placement text NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    has_credit boolean NOT NULL DEFAULT false,
    has_revenue boolean NOT NULL DEFAULT false,
    last_showing bigint,
    is_dropped boolean NOT NULL DEFAULT false,
    last_link bigint,
    PRIMARY KEY (day, placement)
);
CREATE INDEX counted_days_start ON counted_days (placement, starts_at);
COMMENT ON TABLE counted_days IS 'Internal: each day on which a placement was shown, and how its figures stand.';
COMMENT ON COLUMN counted_days.day IS 'The day, in the zone that the shop had when it was first counted.';
COMMENT ON COLUMN counted_days.placement IS 'The placement''s name.';
COMMENT ON COLUMN counted_days.starts_at IS 'Its first moment.';
COMMENT ON COLUMN counted_days.ends_at IS 'The first moment after it.';
COMMENT ON COLUMN counted_days.has_credit IS 'Whether source rows have been credited to its showings.';
COMMENT ON COLUMN counted_days.has_revenue IS 'Whether those rows had revenue.';
COMMENT ON COLUMN counted_days.last_showing IS 'The last showing that counts, once its figures are final. It is NULL until then.';
COMMENT ON COLUMN counted_days.is_dropped IS 'Whether its showings are gone, so that it cannot be counted again.';
COMMENT ON COLUMN counted_days.last_link IS 'The last link that counts, once its figures are final.';

CREATE TABLE ledger_days (
    source_day integer PRIMARY KEY,
    fingerprint bigint,
    is_closed boolean NOT NULL
);
COMMENT ON TABLE ledger_days IS 'Internal: the source''s days that the ledger holds.';
COMMENT ON COLUMN ledger_days.source_day IS 'The days since 1970, in UTC.';
COMMENT ON COLUMN ledger_days.fingerprint IS 'The sum of the hashes of its rows, as they were last compared.';
COMMENT ON COLUMN ledger_days.is_closed IS 'Whether its time for corrections has passed.';

CREATE TABLE ledger_entries (
    entry bigint GENERATED ALWAYS AS IDENTITY (SEQUENCE NAME ledger_entries_entry_seq) PRIMARY KEY,
    taken_at timestamptz NOT NULL,
    taken_until timestamptz NOT NULL,
    revenue float8 NOT NULL,
    basket bigint NOT NULL,
    refunded float8 NOT NULL DEFAULT 0,
    purchase_at timestamptz,
    user_id {{user_id}},
    item_id {{item_id}},
    source_user {{user_id}},
    source_item {{item_id}},
    visitor bigint
) WITH (vacuum_truncate = false);
CREATE INDEX ledger_entries_taken ON ledger_entries (taken_at);
COMMENT ON TABLE ledger_entries IS 'Internal: the accepted source rows that some figure which is not final may rest on.';
COMMENT ON COLUMN ledger_entries.entry IS 'It counts up as rows are entered.';
COMMENT ON COLUMN ledger_entries.taken_at IS 'The time of the source row, or the first moment of its date.';
COMMENT ON COLUMN ledger_entries.taken_until IS 'The same time, or the last moment of its date.';
COMMENT ON COLUMN ledger_entries.revenue IS 'What the row earned. It is negative for a refund.';
COMMENT ON COLUMN ledger_entries.basket IS 'A hash of its basket, or 0.';
COMMENT ON COLUMN ledger_entries.refunded IS 'How much of a purchase has been given back in time to count.';
COMMENT ON COLUMN ledger_entries.purchase_at IS 'The time of the newest purchase that a refund takes back.';
COMMENT ON COLUMN ledger_entries.user_id IS 'The user for whom it counts, in their comparable form.';
COMMENT ON COLUMN ledger_entries.item_id IS 'The item for which it counts, in its comparable form.';
COMMENT ON COLUMN ledger_entries.source_user IS 'The user whom the source names now, as after a merge of accounts.';
COMMENT ON COLUMN ledger_entries.source_item IS 'The item that the source names now.';
COMMENT ON COLUMN ledger_entries.visitor IS 'The row''s visitor, as visitor_key gives it.';

CREATE TABLE credit_records (
    shown_at timestamptz NOT NULL,
    taken_at timestamptz NOT NULL,
    revenue float8,
    user_id {{user_id}},
    item_id {{item_id}} NOT NULL,
    placement text NOT NULL,
    entry bigint,
    visitor text,
    was_logged_out boolean NOT NULL DEFAULT false,
    is_guests boolean NOT NULL DEFAULT false
) WITH (vacuum_truncate = false);
ALTER TABLE credit_records REPLICA IDENTITY FULL;
CREATE INDEX credit_records_user ON credit_records (user_id);
CREATE INDEX credit_records_shown ON credit_records (shown_at);
CREATE INDEX credit_records_taken ON credit_records (taken_at);
CREATE INDEX credit_records_entry ON credit_records (entry);
CREATE INDEX credit_records_visitor ON credit_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0))
WHERE hashtextextended(nullif(visitor COLLATE "C", ''), 0) IS NOT NULL;
COMMENT ON TABLE credit_records IS 'Internal: each source row that is credited to a showing.';
COMMENT ON COLUMN credit_records.shown_at IS 'The time of the showing.';
COMMENT ON COLUMN credit_records.taken_at IS 'The time of the source row.';
COMMENT ON COLUMN credit_records.revenue IS 'What the row earned, less its refunds.';
COMMENT ON COLUMN credit_records.user_id IS 'The row''s user, or else the showing''s, in their comparable form.';
COMMENT ON COLUMN credit_records.item_id IS 'The item, in its comparable form.';
COMMENT ON COLUMN credit_records.placement IS 'The placement''s name.';
COMMENT ON COLUMN credit_records.entry IS 'Its row in the ledger, for as long as that is kept.';
COMMENT ON COLUMN credit_records.visitor IS 'The showing''s visitor.';
COMMENT ON COLUMN credit_records.was_logged_out IS 'Whether the showing had no user.';
COMMENT ON COLUMN credit_records.is_guests IS 'Whether the source row had no user.';

CREATE TABLE placement_days (
    day date NOT NULL,
    placement text NOT NULL,
    experiment text,
    arm text,
    lists_shown bigint NOT NULL,
    users bigint NOT NULL,
    items_taken bigint,
    revenue float8,
    clicks bigint NOT NULL DEFAULT 0
) WITH (vacuum_truncate = false);
ALTER TABLE placement_days REPLICA IDENTITY FULL;
CREATE INDEX placement_days_day ON placement_days (day, placement);
COMMENT ON TABLE placement_days IS 'Internal: read placement_results.';
COMMENT ON COLUMN placement_days.day IS 'As in the view of this table.';
COMMENT ON COLUMN placement_days.placement IS 'The placement''s name.';
COMMENT ON COLUMN placement_days.experiment IS 'The experiment''s name.';
COMMENT ON COLUMN placement_days.arm IS 'The arm''s name.';
COMMENT ON COLUMN placement_days.lists_shown IS 'As in the view of this table.';
COMMENT ON COLUMN placement_days.users IS 'As in the view of this table.';
COMMENT ON COLUMN placement_days.items_taken IS 'As in the view of this table.';
COMMENT ON COLUMN placement_days.revenue IS 'What was earned, by source.revenue.';
COMMENT ON COLUMN placement_days.clicks IS 'As in the view of this table.';


-- Experiments
-- -----------

CREATE TABLE experiment_records (
    name text PRIMARY KEY,
    placements text[] NOT NULL,
    arms text[] NOT NULL,
    shares float8[] NOT NULL,
    bounds float8[] NOT NULL,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    is_final boolean NOT NULL DEFAULT false,
    first_day date,
    last_day date,
    is_backdated boolean NOT NULL DEFAULT false,
    digests jsonb NOT NULL DEFAULT '{}',
    edits text[] NOT NULL DEFAULT '{}',
    needs_users boolean NOT NULL DEFAULT false,
    usual_users float8,
    unit text NOT NULL DEFAULT 'user',
    placement_arms text[] NOT NULL DEFAULT '{}'
) WITH (vacuum_truncate = false);
COMMENT ON TABLE experiment_records IS 'Internal: each experiment, as it was last applied.';
COMMENT ON COLUMN experiment_records.name IS 'Its name in the settings.';
COMMENT ON COLUMN experiment_records.placements IS 'Where it runs.';
COMMENT ON COLUMN experiment_records.arms IS 'The names of its arms, the control first.';
COMMENT ON COLUMN experiment_records.shares IS 'Each arm''s share of the users.';
COMMENT ON COLUMN experiment_records.bounds IS 'Where each arm starts, between 0 and 1.';
COMMENT ON COLUMN experiment_records.starts_at IS 'The first moment at which it was or will be in force.';
COMMENT ON COLUMN experiment_records.ends_at IS 'The first moment after it.';
COMMENT ON COLUMN experiment_records.is_final IS 'Whether its time for corrections has passed, so that only an erasure changes its figures.';
COMMENT ON COLUMN experiment_records.first_day IS 'Its first day, as the settings give it.';
COMMENT ON COLUMN experiment_records.last_day IS 'Its last day, as the settings give it, or the day on which it was removed from them.';
COMMENT ON COLUMN experiment_records.is_backdated IS 'Whether showings count from before it was applied.';
COMMENT ON COLUMN experiment_records.digests IS 'A digest of each section of the settings that shapes its lists.';
COMMENT ON COLUMN experiment_records.edits IS 'Each edit of such a section while it ran, with its day.';
COMMENT ON COLUMN experiment_records.needs_users IS 'Whether an edit has changed which of the counted showings are its own.';
COMMENT ON COLUMN experiment_records.usual_users IS 'The users of a week before its start. The interval is tightest at that many.';
COMMENT ON COLUMN experiment_records.unit IS 'Whether users or visitors are split into arms.';
COMMENT ON COLUMN experiment_records.placement_arms IS 'Those of its arms that name a placement.';

CREATE TABLE experiment_users (
    user_id {{user_id}} NOT NULL,
    experiment text NOT NULL,
    arm text NOT NULL,
    shown_at timestamptz NOT NULL,
    counted_from timestamptz,
    earlier float8[],
    revenue float8,
    taken integer,
    PRIMARY KEY (user_id, experiment)
);
COMMENT ON TABLE experiment_users IS 'Internal: the users of each experiment, in their comparable form, with their first showing.';
COMMENT ON COLUMN experiment_users.user_id IS 'The user, in their comparable form.';
COMMENT ON COLUMN experiment_users.experiment IS 'The experiment''s name.';
COMMENT ON COLUMN experiment_users.arm IS 'The arm''s name.';
COMMENT ON COLUMN experiment_users.shown_at IS 'The time of the showing.';
COMMENT ON COLUMN experiment_users.counted_from IS 'Their rows count from then on. It is their first showing, unless the arms were shown at different times.';
COMMENT ON COLUMN experiment_users.earlier IS 'Their revenue and their rows in the 4 and in the 16 weeks before the start.';
COMMENT ON COLUMN experiment_users.revenue IS 'What their rows earned, less refunds.';
COMMENT ON COLUMN experiment_users.taken IS 'The number of their rows.';

CREATE TABLE experiment_visitors (
    visitor bigint NOT NULL,
    experiment text NOT NULL,
    arm text NOT NULL,
    shown_at timestamptz NOT NULL,
    counted_from timestamptz,
    earlier float8[],
    revenue float8,
    taken integer,
    has_logged_in boolean NOT NULL DEFAULT false,
    taken_by_login integer NOT NULL DEFAULT 0,
    PRIMARY KEY (visitor, experiment)
);

COMMENT ON TABLE experiment_visitors IS 'Internal: the visitors of each experiment that splits visitors.';
COMMENT ON COLUMN experiment_visitors.visitor IS 'The visitor, as visitor_key gives it.';
COMMENT ON COLUMN experiment_visitors.experiment IS 'The experiment''s name.';
COMMENT ON COLUMN experiment_visitors.arm IS 'The arm''s name.';
COMMENT ON COLUMN experiment_visitors.shown_at IS 'The time of their first showing.';
COMMENT ON COLUMN experiment_visitors.counted_from IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.earlier IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.revenue IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.taken IS 'As in experiment_users.';
COMMENT ON COLUMN experiment_visitors.has_logged_in IS 'Whether they have gained a user since their first showing.';
COMMENT ON COLUMN experiment_visitors.taken_by_login IS 'How many of their rows are known as theirs only by that.';

CREATE TABLE experiment_figures (
    experiment text NOT NULL,
    arm text NOT NULL,
    metric text NOT NULL,
    users integer NOT NULL,
    mean float8,
    lift float8,
    low float8,
    high float8,
    verdict text,
    plain_mean float8,
    summary text NOT NULL,
    PRIMARY KEY (experiment, arm, metric)
) WITH (vacuum_truncate = false);
COMMENT ON TABLE experiment_figures IS 'Internal: read experiment_results.';
COMMENT ON COLUMN experiment_figures.experiment IS 'The experiment''s name.';
COMMENT ON COLUMN experiment_figures.arm IS 'The arm''s name.';
COMMENT ON COLUMN experiment_figures.metric IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.users IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.mean IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.lift IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.low IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.high IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.verdict IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.plain_mean IS 'As in the view of this table.';
COMMENT ON COLUMN experiment_figures.summary IS 'As in the view of this table.';


-- The rows that the public functions give
-- ---------------------------------------

CREATE TYPE recommended_item AS (
    rank integer,
    item_id {{item_id}},
    score real,
    source text,
    because_item_id {{item_id}},
    version integer
);
COMMENT ON TYPE recommended_item IS 'A row of recommend() or recommend_for_items().';
COMMENT ON COLUMN recommended_item.rank IS 'The place in the list, from 1.';
COMMENT ON COLUMN recommended_item.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN recommended_item.score IS 'Higher is better. Comparable only within one list and source.';
COMMENT ON COLUMN recommended_item.source IS 'personal, reminder, or popular for an entry that fills the list up.';
COMMENT ON COLUMN recommended_item.because_item_id IS 'The history or basket item that adds most to the score; for a user, in the first ten.';
COMMENT ON COLUMN recommended_item.version IS 'The version''s number.';

CREATE TYPE placed_item AS (
    rank integer,
    item_id {{item_id}},
    score real,
    source text,
    because_item_id {{item_id}},
    version integer,
    arm text
);
COMMENT ON TYPE placed_item IS 'A row of recommend_at.';
COMMENT ON COLUMN placed_item.rank IS '1 is the first.';
COMMENT ON COLUMN placed_item.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN placed_item.score IS 'Higher is better. It compares only within one list and source.';
COMMENT ON COLUMN placed_item.source IS 'Where the entry comes from: personal, reminder, popular, campaign or explore.';
COMMENT ON COLUMN placed_item.because_item_id IS 'The item that raised the score most, if it gave a tenth of it.';
COMMENT ON COLUMN placed_item.version IS 'The version''s number.';
COMMENT ON COLUMN placed_item.arm IS 'The user''s arm, while an experiment runs on the placement.';

CREATE TYPE recommended_category AS (
    rank integer,
    category text,
    score real,
    version integer
);
COMMENT ON TYPE recommended_category IS 'A row of recommend_categories.';
COMMENT ON COLUMN recommended_category.rank IS '1 is the first.';
COMMENT ON COLUMN recommended_category.category IS 'The category, as publish.categories names it.';
COMMENT ON COLUMN recommended_category.score IS 'Higher is better. It compares only within one list and source.';
COMMENT ON COLUMN recommended_category.version IS 'The version''s number.';

CREATE TYPE audience_member AS (
    rank integer,
    user_id {{user_id}},
    score real,
    version integer
);
COMMENT ON TYPE audience_member IS 'A row of audience.';
COMMENT ON COLUMN audience_member.rank IS '1 is the likeliest user.';
COMMENT ON COLUMN audience_member.user_id IS 'A user who has not had the item.';
COMMENT ON COLUMN audience_member.score IS 'Higher is likelier. It compares the users of one call only.';
COMMENT ON COLUMN audience_member.version IS 'The version that answered.';


-- What the steps of a request pass to each other
-- ----------------------------------------------

CREATE TYPE list_kind AS (
    sources text[],
    items_are text,
    last_resort text,
    fills_only_among boolean,
    keeps_seen boolean,
    has_caps boolean,
    surplus integer,
    has_shortcut boolean,
    mixes_segment boolean,
    needs_among boolean,
    runs_out boolean,
    has_reminders boolean
);
COMMENT ON TYPE list_kind IS 'Internal: a row of the table in core/list_kinds.py, which says more about each field.';
COMMENT ON COLUMN list_kind.sources IS 'Where the candidates come from, in order.';
COMMENT ON COLUMN list_kind.items_are IS 'What the request''s items mean: visit, page or excluded.';
COMMENT ON COLUMN list_kind.last_resort IS 'What fills the list up from among, or NULL.';
COMMENT ON COLUMN list_kind.fills_only_among IS 'Whether only the first source counts without among.';
COMMENT ON COLUMN list_kind.keeps_seen IS 'Whether what the user has had stays in.';
COMMENT ON COLUMN list_kind.has_caps IS 'Whether the caps hold.';
COMMENT ON COLUMN list_kind.surplus IS 'Under caps, how many candidates are fetched at first for each place.';
COMMENT ON COLUMN list_kind.has_shortcut IS 'Whether the user''s stored list is tried first.';
COMMENT ON COLUMN list_kind.mixes_segment IS 'Whether somebody who has had little gets their segment''s list.';
COMMENT ON COLUMN list_kind.needs_among IS 'Whether a request without among is an error.';
COMMENT ON COLUMN list_kind.runs_out IS 'Whether its sources end long before the catalogue does.';
COMMENT ON COLUMN list_kind.has_reminders IS 'Whether what the asker has viewed is labelled and capped as a reminder.';

CREATE TYPE list_entry AS (
    number integer,
    item_id {{item_id}},
    score real,
    source text,
    because_item_id {{item_id}},
    groups integer[]
);
COMMENT ON TYPE list_entry IS 'Internal: a candidate, or an entry of a list.';
COMMENT ON COLUMN list_entry.number IS 'The item, as numbered_items numbers it, or NULL if it has no number.';
COMMENT ON COLUMN list_entry.item_id IS 'The item, as in the source.';
COMMENT ON COLUMN list_entry.score IS 'Higher is better.';
COMMENT ON COLUMN list_entry.source IS 'Where the entry comes from, as the functions return it.';
COMMENT ON COLUMN list_entry.because_item_id IS 'The item that raised the score most, if it gave enough of it.';
COMMENT ON COLUMN list_entry.groups IS 'The capped groups that the item is in.';

CREATE TYPE item_events AS (
    number integer,
    kind text,
    times integer,
    latest float8,
    is_news boolean,
    factor float8
);
COMMENT ON TYPE item_events IS 'Internal: somebody''s events of one kind and one item.';
COMMENT ON COLUMN item_events.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_events.kind IS 'The kind of event. A blank stands for the goal.';
COMMENT ON COLUMN item_events.times IS 'The number of those events.';
COMMENT ON COLUMN item_events.latest IS 'The time of the latest one, in seconds since 1970.';
COMMENT ON COLUMN item_events.is_news IS 'Whether the version''s night lacked one of them.';
COMMENT ON COLUMN item_events.factor IS 'The item''s boost times its appeal. It is NULL if the version does not know the item.';

CREATE TYPE own_event AS (
    item_id {{item_id}},
    kind text,
    seconds float8,
    visitor bigint,
    is_stored boolean
);

COMMENT ON TYPE own_event IS 'Internal: one of the asker''s latest events, which the night may have counted or not.';
COMMENT ON COLUMN own_event.item_id IS 'The item, in its comparable form.';
COMMENT ON COLUMN own_event.kind IS 'The kind of event, as today_events has it.';
COMMENT ON COLUMN own_event.seconds IS 'When it happened, in seconds since 1970.';
COMMENT ON COLUMN own_event.visitor IS 'The browser, as visitor_key gives it, or NULL.';
COMMENT ON COLUMN own_event.is_stored IS 'Whether it comes from visitor_events.';

CREATE TYPE asker_interests AS (
    viewed integer[],
    strongest integer[],
    weights real[],
    scores real[],
    night_weights real[],
    night_scores real[]
);
COMMENT ON TYPE asker_interests IS 'Internal: what a user or a visitor has viewed or saved. An array is NULL if empty.';
COMMENT ON COLUMN asker_interests.viewed IS 'The numbers of those items that they have not had, newest first.';
COMMENT ON COLUMN asker_interests.strongest IS 'The numbers of those that count in a score, strongest first.';
COMMENT ON COLUMN asker_interests.weights IS 'For each of the strongest, the factor on its weights.';
COMMENT ON COLUMN asker_interests.scores IS 'For each of the strongest, what it adds to its own score.';
COMMENT ON COLUMN asker_interests.night_weights IS 'How much of each weight the night''s list holds already.';
COMMENT ON COLUMN asker_interests.night_scores IS 'How much of each score the night''s list holds already.';

CREATE TYPE asker_facts AS (
    user_id {{user_id}},
    segment text,
    banned integer[],
    list personal_lists,
    history shared_histories,
    version integer,
    visitor bigint,
    interests asker_interests,
    taken integer[],
    has_news boolean,
    latest integer[],
    latest_times float8[],
    events own_event[],
    is_crowd boolean,
    newly_had integer,
    known_taken integer[]
);
COMMENT ON TYPE asker_facts IS 'Internal: what is known of who is asking.';
COMMENT ON COLUMN asker_facts.user_id IS 'The user in their comparable form, or NULL for a stranger.';
COMMENT ON COLUMN asker_facts.segment IS 'Their segment, or NULL.';
COMMENT ON COLUMN asker_facts.banned IS 'The numbers of the items that they must not get.';
COMMENT ON COLUMN asker_facts.list IS 'Their list from the night, or NULL.';
COMMENT ON COLUMN asker_facts.history IS 'What they have had, or NULL.';
COMMENT ON COLUMN asker_facts.version IS 'The version that the list, the history and the interests belong to.';
COMMENT ON COLUMN asker_facts.visitor IS 'Their browser, as visitor_key gives it. NULL if it is unknown or erased.';
COMMENT ON COLUMN asker_facts.interests IS 'What they have viewed or saved lately.';
COMMENT ON COLUMN asker_facts.taken IS 'What they have had in rows that the history lacks, newest first, or NULL.';
COMMENT ON COLUMN asker_facts.has_news IS 'Whether some event counts in their scores, and not in the night''s list.';
COMMENT ON COLUMN asker_facts.latest IS 'The items of their events since the night, newest first and each once, or NULL. None is declined.';
COMMENT ON COLUMN asker_facts.latest_times IS 'The time of each one''s newest event, in seconds since 1970.';
COMMENT ON COLUMN asker_facts.events IS 'Their latest events, in no order, or NULL.';
COMMENT ON COLUMN asker_facts.is_crowd IS 'Whether the user''s events were dropped, because the id stands for many people.';
COMMENT ON COLUMN asker_facts.newly_had IS 'How many items they have had, declined or seen in rows that the night''s list does not obey, or NULL.';
COMMENT ON COLUMN asker_facts.known_taken IS 'Those of taken that the version knows, or NULL.';

CREATE TYPE page_spot AS (
    placement placement_records,
    scoring version_scoring,
    arm text,
    placement_arms text[]
);
COMMENT ON TYPE page_spot IS 'Internal: what a request for a placement starts from.';
COMMENT ON COLUMN page_spot.placement IS 'The placement that the caller named.';
COMMENT ON COLUMN page_spot.scoring IS 'The live version.';
COMMENT ON COLUMN page_spot.arm IS 'The asker''s arm, while an experiment runs on the placement.';
COMMENT ON COLUMN page_spot.placement_arms IS 'Those of that experiment''s arms that name a placement.';

CREATE TYPE page_so_far AS (
    askers asker_facts[],
    numbers integer[],
    ids {{item_id}}[],
    families integer[],
    families_version integer,
    spot page_spot,
    visited integer[]
);
COMMENT ON TYPE page_so_far IS 'Internal: what the earlier placements of a page pass on to the next.';
COMMENT ON COLUMN page_so_far.askers IS 'Who is asking, as each of them had it.';
COMMENT ON COLUMN page_so_far.numbers IS 'The numbers of the items that they show.';
COMMENT ON COLUMN page_so_far.ids IS 'The comparable ids of those items.';
COMMENT ON COLUMN page_so_far.families IS 'The families of the items that they show.';
COMMENT ON COLUMN page_so_far.families_version IS 'The version that numbers those families, or NULL if they must be looked up.';
COMMENT ON COLUMN page_so_far.spot IS 'The placement that comes next, if it has been looked up.';
COMMENT ON COLUMN page_so_far.visited IS 'The numbers of those of the page''s own items that the live version knows.';

CREATE TYPE exclusion_rule AS (
    rule text,
    numbers integer[],
    ids {{item_id}}[],
    is_nightly boolean
);
COMMENT ON TYPE exclusion_rule IS 'Internal: a rule that names the items which it keeps out.';
COMMENT ON COLUMN exclusion_rule.rule IS 'Its name, as why_not gives it.';
COMMENT ON COLUMN exclusion_rule.numbers IS 'The numbers of such items, or NULL.';
COMMENT ON COLUMN exclusion_rule.ids IS 'The comparable ids of such items, or NULL.';
COMMENT ON COLUMN exclusion_rule.is_nightly IS 'Whether the night''s list obeys the rule already.';

CREATE TYPE request_rules AS (
    placement text,
    has_where boolean,
    has_boost boolean,
    reads_page boolean,
    capped text[],
    caps integer[],
    passing_share float8,
    largest_factor float8,
    longest_list integer,
    statements text[],
    pages jsonb[],
    factors float8[],
    value_keys bigint[]
);
COMMENT ON TYPE request_rules IS 'Internal: a placement''s where, boost and max_per, as one request needs them.';
COMMENT ON COLUMN request_rules.placement IS 'The placement whose rules these are.';
COMMENT ON COLUMN request_rules.has_where IS 'Whether it has a condition.';
COMMENT ON COLUMN request_rules.has_boost IS 'Whether it has a boost.';
COMMENT ON COLUMN request_rules.reads_page IS 'Whether either names an attribute of the page''s items.';
COMMENT ON COLUMN request_rules.capped IS 'The attributes that max_per names, or NULL.';
COMMENT ON COLUMN request_rules.caps IS 'The cap on each of them.';
COMMENT ON COLUMN request_rules.passing_share IS 'About which share of the items the rules let through.';
COMMENT ON COLUMN request_rules.largest_factor IS 'The largest boost that a survey of the items found.';
COMMENT ON COLUMN request_rules.longest_list IS 'No longer list meets max_per. NULL if no such limit is known.';
COMMENT ON COLUMN request_rules.statements IS 'What rule_statements gives, for rules that are only tried. NULL if they are installed.';
COMMENT ON COLUMN request_rules.pages IS 'The attributes of each of the page''s items. A page without items has one NULL.';
COMMENT ON COLUMN request_rules.factors IS 'Each candidate''s factor, as verdicts_on gives it, if they are judged already.';
COMMENT ON COLUMN request_rules.value_keys IS 'A row for each of those candidates, with its keys as verdicts_on gives them.';

CREATE TYPE list_request AS (
    kind list_kind,
    scoring version_scoring,
    k integer,
    items {{item_id}}[],
    visited integer[],
    among {{item_id}}[],
    excluded_ids {{item_id}}[],
    held integer[],
    asker asker_facts,
    placement placement_records,
    arm text,
    apart integer[],
    resting {{item_id}}[],
    blocked_numbers integer[],
    numbers_blocked_today integer[],
    blocked_ids {{item_id}}[],
    shown_families integer[],
    trend today_trend,
    logged_as text,
    rules request_rules
);
COMMENT ON TYPE list_request IS 'Internal: one request for a list. An array that is NULL holds nothing, except among.';
COMMENT ON COLUMN list_request.kind IS 'How the list is made.';
COMMENT ON COLUMN list_request.scoring IS 'The version that answers, with the caps that hold for this list.';
COMMENT ON COLUMN list_request.k IS 'The length of the list.';
COMMENT ON COLUMN list_request.items IS 'The comparable ids of what the user just did, or of what the page is about.';
COMMENT ON COLUMN list_request.visited IS 'The numbers of those of them that the version knows.';
COMMENT ON COLUMN list_request.among IS 'The comparable ids of the only items that may be listed, or NULL for any.';
COMMENT ON COLUMN list_request.excluded_ids IS 'The comparable ids of the items that the caller excludes, and of the page''s own.';
COMMENT ON COLUMN list_request.held IS 'The groups in which room is used up before the list begins.';
COMMENT ON COLUMN list_request.asker IS 'Who is asking.';
COMMENT ON COLUMN list_request.placement IS 'The placement, or NULL.';
COMMENT ON COLUMN list_request.arm IS 'The user''s arm, while an experiment runs on the placement.';
COMMENT ON COLUMN list_request.apart IS 'The numbers of the items that never_together keeps from the page''s own.';
COMMENT ON COLUMN list_request.resting IS 'The comparable ids of the items that the user has been shown often enough for now.';
COMMENT ON COLUMN list_request.blocked_numbers IS 'The numbers that any exclusion names.';
COMMENT ON COLUMN list_request.numbers_blocked_today IS 'Those of them that the night''s list may hold.';
COMMENT ON COLUMN list_request.blocked_ids IS 'The comparable ids that any exclusion names.';
COMMENT ON COLUMN list_request.shown_families IS 'The families that stand in earlier placements of the page.';
COMMENT ON COLUMN list_request.trend IS 'What is trending now, or NULL if everybody''s latest events do not count.';
COMMENT ON COLUMN list_request.logged_as IS 'The placement that the caller named, under which the list is logged. An arm may show another.';
COMMENT ON COLUMN list_request.rules IS 'The placement''s rules by attribute, or NULL.';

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

CREATE TYPE score_inputs AS (
    version integer,
    eligible integer,
    ranked integer,
    depth bigint,
    blocked_numbers integer[],
    blocked_ids {{item_id}}[],
    among integer[],
    among_ids {{item_id}}[],
    unbounded integer[],
    never_named integer[],
    last_score float8,
    fade float8,
    latest integer[],
    similar_gain float8,
    together_gain float8,
    popular_gain float8,
    origins integer[],
    strengths real[],
    gains real[],
    depths integer[],
    reasons {{item_id}}[],
    interests asker_interests,
    interest_gain float8,
    today today_inputs
);
COMMENT ON TYPE score_inputs IS 'Internal: what the scores of a request start from.';
COMMENT ON COLUMN score_inputs.version IS 'The version that answers.';
COMMENT ON COLUMN score_inputs.eligible IS 'As in version_scoring.';
COMMENT ON COLUMN score_inputs.ranked IS 'As in version_scoring.';
COMMENT ON COLUMN score_inputs.depth IS 'How many items are wanted.';
COMMENT ON COLUMN score_inputs.blocked_numbers IS 'As in list_request.';
COMMENT ON COLUMN score_inputs.blocked_ids IS 'As in list_request.';
COMMENT ON COLUMN score_inputs.among IS 'The numbers of the only items to score, or NULL for any.';
COMMENT ON COLUMN score_inputs.among_ids IS 'Their ids.';
COMMENT ON COLUMN score_inputs.unbounded IS 'The items that the night''s list may lack, however much they scored.';
COMMENT ON COLUMN score_inputs.never_named IS 'The items that must not be named as a reason.';
COMMENT ON COLUMN score_inputs.last_score IS 'The score of the last entry of the night''s list.';
COMMENT ON COLUMN score_inputs.fade IS 'The factor on the history. It is below 1 once the user has been back.';
COMMENT ON COLUMN score_inputs.latest IS 'The visit''s items that add to the scores.';
COMMENT ON COLUMN score_inputs.similar_gain IS 'The factor on their similar items.';
COMMENT ON COLUMN score_inputs.together_gain IS 'The factor on what is bought with them.';
COMMENT ON COLUMN score_inputs.popular_gain IS 'Where it is set, popularity times this takes the place of each item''s bias.';
COMMENT ON COLUMN score_inputs.origins IS 'The items of the history and the visit whose weights are read.';
COMMENT ON COLUMN score_inputs.strengths IS 'The factor on each origin''s weights.';
COMMENT ON COLUMN score_inputs.gains IS 'The visit''s share of each strength.';
COMMENT ON COLUMN score_inputs.depths IS 'How many of each origin''s weights are read.';
COMMENT ON COLUMN score_inputs.reasons IS 'Each origin''s id, or NULL if it must not be named as a reason.';
COMMENT ON COLUMN score_inputs.interests IS 'As in asker_facts.';
COMMENT ON COLUMN score_inputs.interest_gain IS 'The factor on the interests'' weights and scores.';
COMMENT ON COLUMN score_inputs.today IS 'What today''s terms start from, or NULL if they do not count.';
