-- News are those of the asker's events that the answering version has not counted.
--
-- Whatever came after the version's night_clock is news. The time alone cannot tell for the rest, since a row may have
-- committed late, or have only a date. Such an event is news if the night's history and interests lack its item.

-- This sums up the asker's events by item and kind, and gives the newest first. It has their browser's stored events,
-- and the news. The asker must have their history.
--
-- All rows of the source for one item give one sum. The latest says whether the item is had or declined.
CREATE OR REPLACE FUNCTION uncounted_events(asker asker_facts, scoring version_scoring) RETURNS item_events[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    events own_event[] := asker.events;
    wanted integer := scoring.version;
    ranked integer := scoring.ranked;
    clock float8 := coalesce(scoring.night_clock, 'infinity');
    late_since float8 := coalesce(scoring.late_since, '-infinity');
    present float8 := date_part('epoch', statement_timestamp());
    had integer[] := coalesce((asker.history).items, '{}');
    declined integer[] := coalesce((asker.history).declined, '{}');
    viewed integer[] := coalesce((asker.interests).viewed, '{}');
BEGIN
    RETURN ARRAY(
        WITH sums AS (
            SELECT e.item_id,
                   CASE
                       WHEN max(e.seconds) FILTER (WHERE e.kind = '(declined)')
                            >= coalesce(max(e.seconds) FILTER (WHERE e.kind = ''), '-infinity') THEN '(declined)'
                       -- The goal's blank comes before '(seen)'.
                       ELSE min(e.kind)
                   END AS kind,
                   -- These are the stored events and those after the clock. An event that is both counts once.
                   greatest(
                       count(*) FILTER (WHERE e.is_stored),
                       count(*) FILTER (WHERE e.is_stored = (e.seconds <= clock))
                   ) AS sure_times,
                   count(*) AS times,
                   max(e.seconds) AS latest
            FROM unnest(events) AS e
            GROUP BY e.item_id, CASE WHEN NOT is_of_source(e.kind) THEN e.kind END
        ),
        -- Subqueries cost less to set up than joins. OFFSET 0 has each looked up once.
        numbered AS (
            SELECT s.*, (SELECT number FROM numbered_items WHERE comparable_item(item_id) = s.item_id LIMIT 1)
            FROM sums AS s
            OFFSET 0
        ),
        uncounted AS (
            SELECT s.*, (
                SELECT t FROM item_terms AS t
                WHERE t.version = wanted AND t.number = s.number AND (t.standing > 0 OR is_of_source(s.kind))
            ) AS terms
            FROM numbered AS s
            WHERE s.number IS NOT NULL AND (
                s.sure_times > 0
                OR (
                    s.number <> ALL (declined)
                    AND (s.kind = '(declined)' OR s.number <> ALL (had))
                    AND (is_of_source(s.kind) OR s.number <> ALL (viewed))
                )
            )
            OFFSET 0
        )
        SELECT ROW(
            s.number,
            CASE
                -- The night may have left such a row out on purpose, so it keeps its item out and leads nowhere.
                WHEN s.kind = '' AND s.sure_times = 0 AND (s.latest <= late_since OR (s.terms).standing IS NULL)
                THEN '(seen)'
                -- So does a row of an item that the night has left out, such as postage.
                WHEN s.kind = '' AND (s.terms).standing > ranked THEN '(seen)'
                ELSE s.kind
            END,
            coalesce(nullif(s.sure_times, 0), s.times),
            least(s.latest, present),
            s.latest > clock OR s.sure_times = 0,
            (s.terms).boost * coalesce((s.terms).appeal, 1)::float8
        )::item_events
        FROM uncounted AS s
        -- A sign needs an item that the version ranks, or one that may have arrived since.
        WHERE is_of_source(s.kind) OR coalesce((s.terms).standing <= ranked, s.latest > clock)
        ORDER BY s.latest DESC, s.item_id, s.kind
    );
END
$body$;

COMMENT ON FUNCTION uncounted_events IS 'Internal: the asker''s events that no stored list holds, by item and kind.';

-- This adds what the asker has had, declined or seen to their history, and takes those items out of the viewed ones.
CREATE OR REPLACE FUNCTION with_had(asker asker_facts, events item_events[]) RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    past shared_histories := asker.history;
    interests asker_interests := asker.interests;
    taken integer[];
    known_taken integer[];
    has_declined boolean := false;
    newly_had integer;
    event item_events;
BEGIN
    FOREACH event IN ARRAY events LOOP
        CONTINUE WHEN NOT is_of_source(event.kind);
        newly_had := coalesce(newly_had, 0) + 1;
        IF event.kind = '' THEN
            taken := taken || event.number;
            IF event.factor IS NOT NULL THEN
                known_taken := known_taken || event.number;
            END IF;
            IF event.is_news AND event.number = ANY (past.declined) THEN
                past.declined := array_remove(past.declined, event.number);
            END IF;
        ELSIF event.kind = '(declined)' THEN
            past.declined := past.declined || event.number;
            has_declined := true;
        ELSE
            -- The items at the end of a history have no weight.
            past.items := past.items || event.number;
        END IF;
        IF event.number = ANY (interests.viewed) THEN
            interests.viewed := nullif(array_remove(interests.viewed, event.number), '{}');
        END IF;
    END LOOP;
    asker.history := past;
    asker.interests := interests;
    asker.taken := taken;
    asker.known_taken := known_taken;
    asker.newly_had := newly_had;
    asker.has_news := taken IS NOT NULL OR has_declined;
    RETURN asker;
END
$body$;

COMMENT ON FUNCTION with_had IS 'Internal: who is asking, with what some further rows of the source say of them.';

-- This is the last step in finding out who is asking. Only an asker who has events needs it.
--
--   visited  the numbers of the items that the caller has passed
CREATE OR REPLACE FUNCTION with_news(asker asker_facts, scoring version_scoring, visited integer[])
RETURNS asker_facts
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    events item_events[];
    event item_events;
    declined integer[];
    no_interests integer[];
    latest integer[];
    latest_times float8[];
    signs item_events[];
BEGIN
    IF lacks_history(asker) THEN
        asker.history := history_of(asker.list);
    END IF;
    events := uncounted_events(asker, scoring);
    IF cardinality(events) = 0 THEN
        RETURN asker;
    END IF;
    asker := with_had(asker, events);

    declined := (asker.history).declined;
    -- An item that the caller has passed counts as a visit, and so not as an interest too.
    no_interests := had_by(asker) || declined || visited;
    FOREACH event IN ARRAY events LOOP
        CONTINUE WHEN event.kind = '(seen)' OR event.number = ANY (declined);
        IF event.is_news AND (event.number = ANY (latest)) IS NOT TRUE THEN
            IF event.kind = '' OR kind_weight(scoring, event.kind) > 0 THEN
                latest := latest || event.number;
                latest_times := latest_times || event.latest;
            END IF;
        END IF;
        CONTINUE WHEN event.number = ANY (no_interests);
        signs := signs || event;
    END LOOP;
    asker.latest := latest;
    asker.latest_times := latest_times;
    IF signs IS NULL THEN
        RETURN asker;
    END IF;
    RETURN with_signs(asker, scoring, signs);
END
$body$;

COMMENT ON FUNCTION with_news IS 'Internal: who is asking, with their events that the night has not counted.';
