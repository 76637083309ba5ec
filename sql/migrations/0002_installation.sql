
ALTER TABLE installation
    ADD home jsonb,
    ADD inherited text[] NOT NULL DEFAULT '{}',
    ADD adopted text[] NOT NULL DEFAULT '{}',
    ADD comparisons jsonb NOT NULL DEFAULT '{}';

COMMENT ON COLUMN installation.home IS 'The database in which this identity is valid. A copy takes a new one.';
COMMENT ON COLUMN installation.inherited IS 'The identities that this schema was copied from. Their files are only read.';
COMMENT ON COLUMN installation.adopted IS 'Earlier identities whose files are now this schema''s own.';
COMMENT ON COLUMN installation.comparisons IS 'How the source compares ids, where it is not by their spelling.';

-- Revision 0001 recorded no home, but it wrote these two rows in one transaction, and its runs in later ones.
-- A restore does not: it gives each table a transaction, or all of them the same.
UPDATE installation SET home = '{"database": "", "addresses": [], "started": ""}'
WHERE NOT xmin = (SELECT xmin FROM ease_schema_version) OR EXISTS (SELECT FROM run_records WHERE xmin = installation.xmin);
