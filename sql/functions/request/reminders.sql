-- A reminder is an entry of a personal list that the asker has viewed or saved, and not had.
-- Reminders form one more group under the caps, which caps.sql numbers.

CREATE OR REPLACE FUNCTION night_source(number integer, reminders integer[]) RETURNS text IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN number = ANY (reminders) THEN 'reminder' ELSE 'personal' END;

COMMENT ON FUNCTION night_source IS 'Internal: the source of an entry of the night''s list.';

-- The planner inlines this.
CREATE OR REPLACE FUNCTION can_remind(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (request.scoring).reminder_cap IS NOT NULL AND ((request.asker).interests).viewed IS NOT NULL
$body$;

COMMENT ON FUNCTION can_remind IS 'Internal: whether some entries of a request''s list may be reminders.';

-- A version whose night had no signs has no cap on reminders, which spares most requests the work for one. This gives
-- the cap that a request needs once its asker is known. The planner inlines it.
CREATE OR REPLACE FUNCTION reminder_cap_for(request list_request) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT coalesce((request.scoring).reminder_cap, CASE
        WHEN (request.kind).has_reminders AND ((request.asker).interests).viewed IS NOT NULL
        THEN (request.scoring).most_reminders
    END)
$body$;

COMMENT ON FUNCTION reminder_cap_for IS 'Internal: the most reminders that a request''s list may hold.';

-- The strongest interests tend to lead the candidates, and their cap then drops most of them. The planner inlines this.
CREATE OR REPLACE FUNCTION likely_reminders(request list_request) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT CASE
        WHEN (request.scoring).reminder_cap IS NULL THEN 0
        ELSE coalesce(cardinality(((request.asker).interests).strongest), 0)
    END
$body$;

COMMENT ON FUNCTION likely_reminders IS 'Internal: how many further candidates make up for the cap on reminders.';

-- This gives the reminders among some entries their source and their group. A reminder takes no place of the new items,
-- and a campaign or a pick is no reminder. Labelling an entry again changes nothing.
CREATE OR REPLACE FUNCTION with_reminders(entries list_entry[], viewed integer[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT CASE
            WHEN e.number IN (SELECT unnest(viewed)) AND (e.source IN ('campaign', 'pick')) IS NOT TRUE THEN ROW(
                e.number, e.item_id, e.score, 'reminder', e.because_item_id,
                reminder_group() || array_remove(array_remove(e.groups, reminder_group()), 0)
            )::list_entry
            ELSE e
        END
        FROM unnest(entries) AS e
    );
END
$body$;

COMMENT ON FUNCTION with_reminders IS 'Internal: some entries, of which the viewed ones have become reminders.';
