-- These sources read a list that the night has stored.

-- This gives the first entries of a stored list that a request may list.
--
--   items, width, scores  the list, as its table holds it
--   reasons               its packed reasons, or NULL if it has none
--   source                what its entries are labelled as
--   blocked, among        as allowed_item takes them
--   depth                 the most entries to give, or NULL for all
CREATE OR REPLACE FUNCTION stored_entries(
    request list_request,
    items varbit,
    width integer,
    scores real[],
    reasons varbit,
    source text,
    blocked integer[],
    among {{item_id}}[],
    depth bigint
) RETURNS SETOF list_entry
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT e.number, allowed.item_id, e.score, source,
           (
               SELECT r.item_id
               FROM shown_item(nullif(packed_at(reasons, width, e.place), 0), (request.asker).banned) AS r
           ),
           coalesce((
               SELECT t.groups FROM item_terms AS t
               WHERE caps_groups(request.scoring) AND t.version = (request.scoring).version AND t.number = e.number
           ), '{}')
    FROM unpacked(items, width, scores) AS e, allowed_item(e.number, blocked, request.blocked_ids, among) AS allowed
    LIMIT depth
$body$;

COMMENT ON FUNCTION stored_entries IS 'Internal: the first entries of a stored list that a request may list.';

-- This is the asker's own list, for a request that has no `among`.
CREATE OR REPLACE FUNCTION night_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    list personal_lists := (request.asker).list;
BEGIN
    RETURN ARRAY(
        SELECT e FROM stored_entries(
            request, list.items, list.width, list.scores,
            reasons => list.reasons,
            source => 'personal'::text,
            blocked => request.numbers_blocked_today,
            among => NULL::{{item_id}}[],
            depth => depth
        ) AS e
    );
END
$body$;

COMMENT ON FUNCTION night_entries IS 'Internal: the first entries of a user''s own list.';

-- This is the popular list of the asker's segment, or else everybody's.
CREATE OR REPLACE FUNCTION popular_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN ARRAY(
        SELECT e
        FROM popular_list((request.scoring).version, (request.asker).segment) AS l, stored_entries(
            request, l.items, l.width, l.scores,
            reasons => NULL::varbit,
            source => 'popular'::text,
            blocked => request.blocked_numbers,
            among => request.among,
            depth => depth
        ) AS e
    );
END
$body$;

COMMENT ON FUNCTION popular_entries IS 'Internal: the first entries of a popular list.';

-- This keeps those of the asker's first candidates that have a reason, are their strongest interests or trend much.
-- Their segment's list comes next, if it has one, and then their other candidates.
CREATE OR REPLACE FUNCTION segment_first(request list_request, own list_entry[]) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    first_ones list_entry[] := own[:request.k + likely_reminders(request)];
    leading_items integer[] := ((request.asker).interests).strongest;
    with_reasons list_entry[];
    of_segment list_entry[];
BEGIN
    IF (request.trend).clock IS NOT NULL THEN
        leading_items := leading_items || hot_items(request);
    END IF;
    SELECT ARRAY(
        SELECT e FROM unnest(first_ones) AS e WHERE e.because_item_id IS NOT NULL OR e.number = ANY (leading_items)
    )
    INTO with_reasons
    FROM segment_lists AS l
    WHERE l.version = (request.scoring).version AND l.segment = (request.asker).segment;
    IF NOT FOUND THEN
        RETURN own;
    END IF;
    of_segment := boosted(request, popular_entries(request, depth => NULL::bigint));
    -- Each item keeps its first place.
    RETURN ARRAY(
        SELECT ROW(e.number, e.item_id, e.score, e.source, e.because_item_id, e.groups)::list_entry
        FROM (
            SELECT DISTINCT ON (number) *
            FROM unnest(with_reasons || of_segment || own) WITH ORDINALITY
            ORDER BY number, ordinality
        ) AS e
        ORDER BY e.ordinality
    );
END
$body$;

COMMENT ON FUNCTION segment_first IS 'Internal: puts the segment''s list before what is merely popular.';

-- Only somebody who has had little gets their segment's list. The planner inlines this.
CREATE OR REPLACE FUNCTION wants_segment(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (request.asker).segment IS NOT NULL
       AND (request.kind).mixes_segment
       AND NOT has_had_much((request.asker).list, (request.asker).history)
       AND (cardinality((request.asker).taken) > 3) IS NOT TRUE
$body$;

COMMENT ON FUNCTION wants_segment IS 'Internal: whether a request''s candidates are mixed with the segment''s list.';

-- The planner inlines this, so a request that wants no segment's list pays for no call.
CREATE OR REPLACE FUNCTION with_segment(request list_request, own list_entry[]) RETURNS list_entry[]
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT CASE WHEN wants_segment(request) THEN segment_first(request, own) ELSE own END
$body$;

COMMENT ON FUNCTION with_segment IS 'Internal: candidates, with the segment''s list where the kind of list wants it.';
