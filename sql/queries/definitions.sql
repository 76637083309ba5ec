-- name: definitions_digest
-- Give the digest of the views and functions that the schema has.
SELECT digest FROM definition_records;

-- name: defined_names
-- Give the names of the views and functions that are known to be ours.
SELECT names FROM definition_records;

-- name: record_definitions
-- Record the digest and the names of the views and functions, after they were defined.
UPDATE definition_records SET digest = :digest, names = CAST(:names AS text[]);

-- name: skip_function_checks
-- Leave the bodies of functions unchecked for the rest of this transaction, so that a function may call one whose file
-- comes later.
SELECT set_config('check_function_bodies', 'off', true);

-- name: record_revision
-- Record the migration that a new schema is at, which is the newest one.
INSERT INTO ease_schema_version VALUES (:revision);
