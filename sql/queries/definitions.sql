-- name: definitions_digest
-- That of the views and functions that the schema has.
SELECT digest FROM definition_records;

-- name: defined_names
-- The views and functions that are known to be ours.
SELECT names FROM definition_records;

-- name: record_definitions
-- After they were defined.
UPDATE definition_records SET digest = :digest, names = CAST(:names AS text[]);

-- name: skip_function_checks
-- For the rest of this transaction, so that a function may call one whose file comes later.
SELECT set_config('check_function_bodies', 'off', true);

-- name: record_revision
-- A new schema is at the newest one.
INSERT INTO ease_schema_version VALUES (:revision);
