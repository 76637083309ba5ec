-- One row of arrays for each list, and all versions in the same tables. Publishing is an INSERT and an UPDATE of
-- live_version, and retiring is a DELETE. None of these waits for a reader, or hides rows from an older snapshot.

CREATE TABLE user_lists (
    version integer NOT NULL,
    user_id {{user_id}} NOT NULL,
    item_ids {{item_id}}[] NOT NULL,
    scores real[] NOT NULL,
    because_item_ids {{item_id}}[] NOT NULL,
    blocked_popular_ranks integer[] NOT NULL,
    PRIMARY KEY (version, user_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE item_lists (
    version integer NOT NULL,
    item_id {{item_id}} NOT NULL,
    item_ids {{item_id}}[] NOT NULL,
    scores real[] NOT NULL,
    shown integer NOT NULL,
    PRIMARY KEY (version, item_id)
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

CREATE TABLE popular_lists (
    version integer PRIMARY KEY,
    item_ids {{item_id}}[] NOT NULL,
    scores real[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);

-- Statistics on array elements are slow to gather, and no plan uses them.
ALTER TABLE user_lists ALTER item_ids SET STATISTICS 0, ALTER scores SET STATISTICS 0,
    ALTER because_item_ids SET STATISTICS 0, ALTER blocked_popular_ranks SET STATISTICS 0;
ALTER TABLE item_lists ALTER item_ids SET STATISTICS 0, ALTER scores SET STATISTICS 0;

CREATE TYPE recommended_item AS (
    rank integer, item_id {{item_id}}, score real, source text, because_item_id {{item_id}}, version integer
);
