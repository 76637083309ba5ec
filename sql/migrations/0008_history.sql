CREATE TABLE erased_bans (id_digest text, number integer, PRIMARY KEY (id_digest, number)) WITH (vacuum_truncate = false);
CREATE TABLE stock_changes (
    number integer PRIMARY KEY,
    is_arrival boolean NOT NULL,
    changed_at timestamptz NOT NULL,
    is_forced boolean NOT NULL DEFAULT false
);

ALTER TABLE installation ADD earlier_live integer[] NOT NULL DEFAULT '{}', ADD source_marks text[] NOT NULL DEFAULT '{}';
ALTER TABLE tuning_records ADD version integer;
ALTER TABLE rule_records ADD refused jsonb NOT NULL DEFAULT '{}', ADD asked jsonb NOT NULL DEFAULT '{}';
UPDATE rule_records SET trouble = 'was not applied, so readers keep what they had. ' || trouble WHERE name LIKE '%.%';
-- The bans of erased users were dropped, so they are read again.
UPDATE rule_records SET fingerprint = NULL WHERE name = 'bans' AND is_set AND EXISTS (SELECT FROM erased_users);

-- Readers wait for these two tables, so they come last.
ALTER TABLE version_records ADD is_dry_run boolean NOT NULL DEFAULT false;
UPDATE version_records AS v SET is_dry_run = true
WHERE is_kept AND (SELECT command FROM run_records WHERE version = v.version ORDER BY run LIMIT 1) = 'dry-run';
ALTER TABLE version_scoring ADD ranked integer;
UPDATE version_scoring SET ranked = eligible;

COMMENT ON TABLE erased_bans IS 'Internal: the bans of erased users, whom no table may name.';
COMMENT ON COLUMN erased_bans.id_digest IS 'The digest of the user, as in erased_users.';
COMMENT ON COLUMN erased_bans.number IS 'The item, as numbered_items numbers it.';
COMMENT ON TABLE stock_changes IS 'Internal: the items that came or left within a day of the stock''s last change.';
COMMENT ON COLUMN stock_changes.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN stock_changes.is_arrival IS 'Whether it came for the first time. Otherwise it left.';
COMMENT ON COLUMN stock_changes.changed_at IS 'When that was.';
COMMENT ON COLUMN stock_changes.is_forced IS 'Whether somebody has accepted it with --force.';
COMMENT ON COLUMN installation.earlier_live IS 'The versions that were live before this one, oldest first. A rollback goes back along them.';
COMMENT ON COLUMN installation.source_marks IS 'Digests of the tables and columns that the users come from.';
COMMENT ON COLUMN tuning_records.version IS 'The version that it was made for. It is in force once that has been published.';
COMMENT ON COLUMN rule_records.asked IS 'A digest of each key of the settings that was set when its answer was last applied.';
COMMENT ON COLUMN rule_records.refused IS 'The value of each measure for which its last change was refused.';
COMMENT ON COLUMN version_records.is_dry_run IS 'Whether a dry run made it.';
COMMENT ON COLUMN version_scoring.ranked IS 'The items up to this standing have terms, though only the first `eligible` were on offer then.';
