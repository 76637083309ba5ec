CREATE INDEX version_records_needed ON version_records (version) WHERE is_kept OR profile IS NOT NULL;
CREATE INDEX version_records_trained ON version_records (version) WHERE trained_as = version;
CREATE INDEX tuning_records_created_at ON tuning_records (created_at);

ALTER TABLE installation
    ADD begun_artifacts text[] NOT NULL DEFAULT '{}',
    ADD may_clear_folders boolean NOT NULL DEFAULT true,
    ADD freshness jsonb,
    ADD sent_warnings text[] NOT NULL DEFAULT '{}',
    ADD pending_upgrades text[] NOT NULL DEFAULT '{}',
    ADD undone integer[] NOT NULL DEFAULT '{}',
    ADD has_unfinished_erasure boolean NOT NULL DEFAULT false;

COMMENT ON COLUMN installation.begun_artifacts IS 'The names of the latest artifacts that a run began to write.';
COMMENT ON COLUMN installation.may_clear_folders IS 'Whether unknown artifacts in its folders are a predecessor''s.';
COMMENT ON COLUMN installation.freshness IS 'The check fresh_source, as the last run found it.';
COMMENT ON COLUMN installation.sent_warnings IS 'The standing warnings that the webhook has been told of.';
COMMENT ON COLUMN installation.pending_upgrades IS 'The steps that an upgrade from an earlier release has yet to take.';
COMMENT ON COLUMN installation.undone IS 'The rolled-back versions whose changes no night may publish again.';
COMMENT ON COLUMN installation.has_unfinished_erasure IS 'Whether the store may still hold users who were erased during a run.';

UPDATE installation SET freshness = (
    SELECT jsonb_build_object('name', name, 'outcome', outcome, 'value', value, 'limit', limit_value, 'detail', detail)
    FROM check_records WHERE name = 'fresh_source' ORDER BY version DESC LIMIT 1
);

-- Unlogged, so that it reaches no replica and no subscriber. It has no index, so emptying it needs no room.
CREATE UNLOGGED TABLE spare_room (filler integer NOT NULL) WITH (fillfactor = 10);
ALTER TABLE spare_room REPLICA IDENTITY FULL;
COMMENT ON TABLE spare_room IS 'Internal: 2 MiB that are given up when the disk is full, since even making room takes some.';
COMMENT ON COLUMN spare_room.filler IS 'Zeros.';

-- Reports take this as a value. Earlier releases wrote it only as part of a sentence.
ALTER TABLE check_records ADD finding text NOT NULL DEFAULT '';
COMMENT ON COLUMN check_records.finding IS 'What was found, without the advice.';

UPDATE check_records SET finding = (regexp_split_to_array(detail, '\.( |$)'))[1] WHERE outcome = 'failed';

ALTER TABLE version_records ADD quality jsonb;
COMMENT ON COLUMN version_records.quality IS 'How lists that are made as its own did on held-out rows, beside trending items.';

ALTER TABLE version_records ADD variant text NOT NULL DEFAULT '', ADD follows integer;
CREATE INDEX version_records_variant ON version_records (variant, version) WHERE is_kept;
COMMENT ON COLUMN version_records.variant IS 'The NAME of [variants.NAME], or a blank for a version of the main settings.';
COMMENT ON COLUMN version_records.follows IS 'For a variant, the version that was live when this one was made.';

ALTER TABLE version_scoring ADD visit_gains float8[], ADD new_item_cap integer, ADD longest_list integer;
COMMENT ON COLUMN version_scoring.visit_gains IS 'For a visit: the factors on its weights, its similar items, its companions and popularity.';
COMMENT ON COLUMN version_scoring.new_item_cap IS 'The most items without rows that a list holds, while there are enough others.';
COMMENT ON COLUMN version_scoring.longest_list IS 'Under the caps, no list of the items that were eligible is longer.';

-- Release 0.2.0 handed the mark of a promotion on to each refresh.
UPDATE version_records AS v SET was_promoted = false
WHERE was_promoted AND NOT EXISTS (SELECT FROM run_records WHERE command = 'promote' AND status = 'published' AND version = v.version);

UPDATE installation SET undone = ARRAY(
    SELECT version FROM version_records WHERE was_rolled_back AND is_kept AND trained_as > (
        SELECT trained_as FROM version_records JOIN live_version USING (version)
    )
);

-- A table that a publication covers can be updated only if it has a replica identity. The others have primary keys.
-- Every reader holds a lock on this one, so it is left alone if release 0.2.0 has seen to it.
DO $body$
BEGIN
    IF (SELECT relreplident FROM pg_class WHERE oid = 'live_version'::regclass) <> 'f' THEN
        ALTER TABLE live_version REPLICA IDENTITY FULL;
    END IF;
END
$body$;
