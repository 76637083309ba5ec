-- The record of versions, verdicts, tuned values and erasures. Names resolve in publish.schema.

CREATE TABLE installation (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    user_type text NOT NULL,
    item_type text NOT NULL
);

CREATE TABLE version_records (
    version integer PRIMARY KEY,
    status text NOT NULL CHECK (status IN ('published', 'rejected', 'withheld')),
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
    profile jsonb
);

CREATE TABLE live_version (
    version integer REFERENCES version_records,
    is_held boolean NOT NULL DEFAULT false
);
INSERT INTO live_version DEFAULT VALUES;
ANALYZE live_version;

CREATE TABLE check_records (
    version integer REFERENCES version_records,
    position integer,
    name text NOT NULL,
    outcome text NOT NULL CHECK (outcome IN ('passed', 'warned', 'failed', 'skipped')),
    value double precision,
    limit_value double precision,
    detail text NOT NULL,
    PRIMARY KEY (version, position)
);

CREATE TABLE run_records (
    run bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    command text NOT NULL,
    status text NOT NULL,
    version integer,
    finished_at timestamptz NOT NULL DEFAULT now(),
    rows_read bigint,
    seconds jsonb NOT NULL,
    detail text NOT NULL
);

CREATE TABLE tuning_records (
    settings_digest text,
    created_at timestamptz DEFAULT now(),
    data_clock double precision,
    choices jsonb NOT NULL,
    detail text NOT NULL,
    PRIMARY KEY (settings_digest, created_at)
);

CREATE TABLE live_metric_records (
    version integer REFERENCES version_records,
    measured_at timestamptz DEFAULT now(),
    users bigint NOT NULL,
    metrics jsonb NOT NULL,
    PRIMARY KEY (version, measured_at)
);

CREATE TABLE erased_users (
    id_digest text PRIMARY KEY,
    created_at timestamptz NOT NULL DEFAULT now()
);
