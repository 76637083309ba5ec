-- Each kind of event is judged by itself.
ALTER TABLE installation ADD kind_troubles jsonb NOT NULL DEFAULT '{}';

COMMENT ON COLUMN installation.kind_troubles IS 'What the last run found to be wrong with each kind of event, by its name.';
