-- A request knows its visitor, and what the asker has shown interest in.

-- It gains an argument. Only our own commands call it, and none of them runs during a migration.
DROP FUNCTION IF EXISTS why_not(text, {{user_id}}, {{item_id}}, {{item_id}}[], {{item_id}}[], text, integer);

-- Where ids have several spellings, personal_lists has an index on their comparable form. interest_lists needs the same.
DO $body$
DECLARE
    wanted record;
BEGIN
    FOR wanted IN
        SELECT replace(c.relname, 'personal_lists', 'interest_lists') AS name,
               substring(pg_get_indexdef(i.indexrelid) FROM ' USING btree \(version, .*') AS columns
        FROM pg_index AS i
        JOIN pg_class AS c ON c.oid = i.indexrelid
        WHERE i.indrelid = 'personal_lists'::regclass AND c.relname ~ '^personal_lists_[0-9a-f]{8}$'
    LOOP
        EXECUTE 'CREATE INDEX ' || quote_ident(wanted.name) || ' ON interest_lists' || wanted.columns;
    END LOOP;
END
$body$;

COMMENT ON COLUMN recommended_item.source IS 'personal, reminder, or popular for an entry that fills the list up.';
COMMENT ON COLUMN placed_item.source IS 'Where the entry comes from: personal, reminder, popular, campaign or explore.';

ALTER TYPE list_kind
    DROP ATTRIBUTE is_from_history,
    ADD ATTRIBUTE has_reminders boolean;

COMMENT ON COLUMN list_kind.has_reminders IS 'Whether what the asker has viewed is labelled and capped as a reminder.';

CREATE TYPE item_events AS (
    number integer,
    kind text,
    times integer,
    latest float8
);
COMMENT ON TYPE item_events IS 'Internal: somebody''s events of one kind and one item.';
COMMENT ON COLUMN item_events.number IS 'The item, as numbered_items numbers it.';
COMMENT ON COLUMN item_events.kind IS 'The kind of event. A blank stands for the goal.';
COMMENT ON COLUMN item_events.times IS 'The number of those events.';
COMMENT ON COLUMN item_events.latest IS 'The time of the latest one, in seconds since 1970.';

CREATE TYPE asker_interests AS (
    viewed integer[],
    strongest integer[],
    weights real[],
    scores real[],
    night_weights real[],
    night_scores real[]
);
COMMENT ON TYPE asker_interests IS 'Internal: what a user or a visitor has viewed or saved. An array is NULL if empty.';
COMMENT ON COLUMN asker_interests.viewed IS 'The numbers of those items that they have not had, newest first.';
COMMENT ON COLUMN asker_interests.strongest IS 'The numbers of those that count in a score, strongest first.';
COMMENT ON COLUMN asker_interests.weights IS 'For each of the strongest, the factor on its weights.';
COMMENT ON COLUMN asker_interests.scores IS 'For each of the strongest, what it adds to its own score.';
COMMENT ON COLUMN asker_interests.night_weights IS 'How much of each weight the night''s list holds already.';
COMMENT ON COLUMN asker_interests.night_scores IS 'How much of each score the night''s list holds already.';

ALTER TYPE asker_facts
    ADD ATTRIBUTE version integer,
    ADD ATTRIBUTE visitor bigint,
    ADD ATTRIBUTE interests asker_interests,
    ADD ATTRIBUTE taken integer[],
    ADD ATTRIBUTE has_news boolean;

COMMENT ON COLUMN asker_facts.version IS 'The version that the list, the history and the interests belong to.';
COMMENT ON COLUMN asker_facts.visitor IS 'Their browser, as visitor_key gives it. NULL if it is unknown or erased.';
COMMENT ON COLUMN asker_facts.interests IS 'What they have viewed or saved lately.';
COMMENT ON COLUMN asker_facts.taken IS 'What they have had in rows that the history lacks, newest first, or NULL.';
COMMENT ON COLUMN asker_facts.has_news IS 'Whether some event counts in their scores, and not in the night''s list.';

CREATE TYPE page_so_far AS (
    askers asker_facts[],
    numbers integer[],
    ids {{item_id}}[]
);
COMMENT ON TYPE page_so_far IS 'Internal: what the earlier placements of a page pass on to the next.';
COMMENT ON COLUMN page_so_far.askers IS 'Who is asking, as each of them had it.';
COMMENT ON COLUMN page_so_far.numbers IS 'The numbers of the items that they show.';
COMMENT ON COLUMN page_so_far.ids IS 'The comparable ids of those items.';

ALTER TYPE list_request ADD ATTRIBUTE shown_families integer[];

COMMENT ON COLUMN list_request.shown_families IS 'The families that stand in earlier placements of the page.';

ALTER TYPE score_inputs RENAME ATTRIBUTE kept_seen TO unbounded;
ALTER TYPE score_inputs
    ADD ATTRIBUTE interests asker_interests,
    ADD ATTRIBUTE interest_gain float8;

COMMENT ON COLUMN score_inputs.unbounded IS 'The items that the night''s list may lack, however much they scored.';
COMMENT ON COLUMN score_inputs.interests IS 'As in asker_facts.';
COMMENT ON COLUMN score_inputs.interest_gain IS 'The factor on the interests'' weights and scores.';
