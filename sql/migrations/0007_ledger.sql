-- The ledger, and the days whose figures are worked out from it.
CREATE TABLE ledger_entries (
    entry bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    taken_at timestamptz NOT NULL,
    taken_until timestamptz NOT NULL,
    revenue float8 NOT NULL,
    basket bigint NOT NULL,
    refunded float8 NOT NULL DEFAULT 0,
    purchase_at timestamptz,
    user_id {{user_id}},
    item_id {{item_id}},
    source_user {{user_id}},
    source_item {{item_id}}
) WITH (vacuum_truncate = false);
CREATE INDEX ledger_entries_taken ON ledger_entries (taken_at);

CREATE TABLE ledger_days (source_day integer PRIMARY KEY, fingerprint bigint, is_closed boolean NOT NULL);

CREATE TABLE counted_days (
    day date,
    placement text,
    starts_at timestamptz NOT NULL,
    ends_at timestamptz NOT NULL,
    has_credit boolean NOT NULL DEFAULT false,
    has_revenue boolean NOT NULL DEFAULT false,
    last_showing bigint,
    is_dropped boolean NOT NULL DEFAULT false,
    PRIMARY KEY (day, placement)
);
CREATE INDEX counted_days_start ON counted_days (placement, starts_at);

ALTER TABLE log_progress
    ADD purged_until timestamptz,
    ADD most_rows jsonb NOT NULL DEFAULT '{}',
    ADD rows_basis text,
    ADD night_basis text,
    ADD trouble text,
    ADD credit_window float8;

-- What was credited so far is the ledger's first content. A NULL basis has the next run compare it with the source.
UPDATE log_progress SET basis = NULL;
INSERT INTO ledger_entries (taken_at, taken_until, revenue, basket, user_id, item_id, source_user, source_item)
SELECT taken_at, taken_at, coalesce(revenue, 0), 0, user_id, item_id, user_id, item_id FROM credit_records WHERE NOT is_refund;
INSERT INTO ledger_days SELECT DISTINCT floor(date_part('epoch', taken_at) / 86400), CAST(NULL AS bigint), false FROM ledger_entries;
DROP TABLE credited_days;

-- These days are in UTC until the upgrade has put them into the shop's zone.
INSERT INTO counted_days
SELECT day, placement, CAST(day AS timestamp) AT TIME ZONE 'UTC', CAST(day + 1 AS timestamp) AT TIME ZONE 'UTC',
       bool_or(items_taken IS NOT NULL), bool_or(revenue IS NOT NULL), CASE WHEN bool_or(is_final) THEN 0 END, bool_or(is_final)
FROM placement_days GROUP BY day, placement;
ALTER TABLE placement_days DROP is_final;

-- A refund was a row of its own. Now it lowers the revenue of its purchase.
WITH refunds AS (
    DELETE FROM credit_records WHERE is_refund RETURNING user_id, item_id, taken_at, revenue
), totals AS (
    SELECT user_id, item_id, taken_at, sum(revenue) AS revenue FROM refunds GROUP BY 1, 2, 3
), purchases AS (
    SELECT DISTINCT ON (user_id, item_id, taken_at) c.ctid AS place, totals.revenue
    FROM totals JOIN credit_records AS c USING (user_id, item_id, taken_at) WHERE NOT c.is_refund
)
UPDATE credit_records AS c SET revenue = c.revenue + purchases.revenue FROM purchases WHERE c.ctid = purchases.place;
ALTER TABLE credit_records DROP is_refund, ADD entry bigint;
CREATE INDEX credit_records_entry ON credit_records (entry);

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

COMMENT ON TABLE ledger_days IS 'Internal: the source''s days that the ledger holds.';
COMMENT ON COLUMN ledger_days.source_day IS 'The days since 1970, in UTC.';
COMMENT ON COLUMN ledger_days.fingerprint IS 'The sum of the hashes of its rows, as they were last compared.';
COMMENT ON COLUMN ledger_days.is_closed IS 'Whether its time for corrections has passed.';

COMMENT ON TABLE counted_days IS 'Internal: each day on which a placement was shown, and how its figures stand.';
COMMENT ON COLUMN counted_days.day IS 'The day, in the zone that the shop had when it was first counted.';
COMMENT ON COLUMN counted_days.placement IS 'The placement''s name.';
COMMENT ON COLUMN counted_days.starts_at IS 'Its first moment.';
COMMENT ON COLUMN counted_days.ends_at IS 'The first moment after it.';
COMMENT ON COLUMN counted_days.has_credit IS 'Whether source rows have been credited to its showings.';
COMMENT ON COLUMN counted_days.has_revenue IS 'Whether those rows had revenue.';
COMMENT ON COLUMN counted_days.last_showing IS 'The last showing that counts, once its figures are final. It is NULL until then.';
COMMENT ON COLUMN counted_days.is_dropped IS 'Whether its showings are gone, so that it cannot be counted again.';

COMMENT ON COLUMN credit_records.entry IS 'Its row in the ledger, for as long as that is kept.';
COMMENT ON COLUMN credit_records.revenue IS 'What the row earned, less its refunds.';
COMMENT ON COLUMN log_progress.basis IS 'A digest of the settings under which the ledger read the source, or NULL if it never has.';
COMMENT ON COLUMN log_progress.purged_until IS 'The source has dropped its rows up to this time because they were old.';
COMMENT ON COLUMN log_progress.most_rows IS 'The most rows that the source has had of each later day, which counts from 1970.';
COMMENT ON COLUMN log_progress.rows_basis IS 'A digest of the settings under which those rows were counted.';
COMMENT ON COLUMN log_progress.night_basis IS 'A digest of the settings that shaped the figures in the last night.';
COMMENT ON COLUMN log_progress.trouble IS 'Why the ledger takes in no rows.';
COMMENT ON COLUMN log_progress.credit_window IS 'The seconds of impact.window under which the open days were credited.';
