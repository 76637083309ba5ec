-- Requests find a person's own latest events.

COMMENT ON COLUMN today_events.vagueness IS 'How many seconds after its time it may have happened. For a date, that is a day.';

-- Each index leads to the newest few rows of a person and a kind, however many they have.
CREATE INDEX today_events_had ON today_events (user_id, seconds)
WHERE user_id IS NOT NULL AND item_id IS NOT NULL AND kind IN ('', '(declined)', '(seen)');
CREATE INDEX today_events_signs ON today_events (user_id, kind, seconds)
WHERE user_id IS NOT NULL AND item_id IS NOT NULL AND kind NOT IN ('', '(declined)', '(seen)') AND NOT is_logged;
CREATE INDEX today_events_logged_out ON today_events (visitor, kind, seconds)
WHERE visitor IS NOT NULL AND user_id IS NULL AND NOT is_logged;
CREATE INDEX event_records_user ON event_records (user_id, kind, happened_at) WHERE user_id IS NOT NULL;
-- The expression is the body of visitor_key.
CREATE INDEX event_records_logged_out
ON event_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), kind, happened_at)
WHERE visitor IS NOT NULL AND user_id IS NULL;

-- Where the source takes several spellings for one id, a run has indexed personal_lists by the comparable form.
DO $body$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT replace(c.relname, 'personal_lists', 'event_records') AS name,
               substring(pg_get_indexdef(i.indexrelid) FROM ' USING btree \(version, (.*)\)$') AS form
        FROM pg_index AS i
        JOIN pg_class AS c ON c.oid = i.indexrelid
        WHERE i.indrelid = CAST('personal_lists' AS regclass) AND c.relname ~ '^personal_lists_[0-9a-f]{8}$'
    LOOP
        EXECUTE 'CREATE INDEX IF NOT EXISTS ' || quote_ident(wanted.name)
            || ' ON event_records (' || wanted.form || ', kind, happened_at)';
    END LOOP;
END
$body$;

-- These lead to each account that has been seen at a browser, and to its latest row there.
CREATE INDEX today_events_logins ON today_events (visitor, user_id, (seconds + vagueness))
WHERE visitor IS NOT NULL AND user_id IS NOT NULL AND NOT is_logged;
CREATE INDEX event_records_logins
ON event_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), user_id, happened_at)
WHERE visitor IS NOT NULL AND user_id IS NOT NULL;
CREATE INDEX showing_records_logins
ON showing_records (hashtextextended(nullif(visitor COLLATE "C", ''), 0), user_id, shown_at)
WHERE visitor IS NOT NULL AND user_id IS NOT NULL;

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

ALTER TABLE version_scoring
    ADD late_since float8,
    ADD untuned_weight float8,
    ADD untuned_score float8,
    ADD untuned_half_life float8,
    ADD kind_factors jsonb,
    ADD most_reminders integer,
    ADD items_are_users boolean,
    ADD catalog_keys text,
    ADD arrivals_digest text;

COMMENT ON COLUMN version_scoring.late_since IS 'An event between this time and night_clock counts in a request if the night missed it.';
COMMENT ON COLUMN version_scoring.untuned_weight IS 'As kind_weights, for a kind that is not among kinds. NULL if signs change no score.';
COMMENT ON COLUMN version_scoring.untuned_score IS 'As kind_scores, for such a kind.';
COMMENT ON COLUMN version_scoring.untuned_half_life IS 'As kind_half_lives, for such a kind.';
COMMENT ON COLUMN version_scoring.kind_factors IS 'The factor on the untuned weight and score, for each kind whose worth is known. It is 0 for a worthless one.';
COMMENT ON COLUMN version_scoring.most_reminders IS 'What stands in for reminder_cap once the asker has a sign, where the night had none.';
COMMENT ON COLUMN version_scoring.items_are_users IS 'Whether users and items are the same things, so that nobody may be offered themselves.';
COMMENT ON COLUMN version_scoring.catalog_keys IS 'A digest of the keys that gave its items their boosts and caps.';
COMMENT ON COLUMN version_scoring.arrivals_digest IS 'A digest of the answers from which items that came later last got their rows in item_terms.';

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

ALTER TYPE item_events
    ADD ATTRIBUTE is_news boolean,
    ADD ATTRIBUTE factor float8;

COMMENT ON COLUMN item_events.is_news IS 'Whether the version''s night lacked one of them.';
COMMENT ON COLUMN item_events.factor IS 'The item''s boost times its appeal. It is NULL if the version does not know the item.';

ALTER TYPE asker_facts
    ADD ATTRIBUTE events own_event[],
    ADD ATTRIBUTE is_crowd boolean,
    ADD ATTRIBUTE newly_had integer,
    ADD ATTRIBUTE known_taken integer[];

COMMENT ON COLUMN asker_facts.events IS 'Their latest events, in no order, or NULL.';
COMMENT ON COLUMN asker_facts.is_crowd IS 'Whether the user''s events were dropped, because the id stands for many people.';
COMMENT ON COLUMN asker_facts.newly_had IS 'How many items they have had, declined or seen in rows that the night''s list does not obey, or NULL.';
COMMENT ON COLUMN asker_facts.known_taken IS 'Those of taken that the version knows, or NULL.';
