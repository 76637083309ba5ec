-- A request says which list is wanted. Every function that gives a list of items starts by making one.

-- This gives the rows of the table in core/list_kinds.py. The planner calls it once, and keeps them as a constant.
CREATE OR REPLACE FUNCTION all_list_kinds() RETURNS list_kind[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT ARRAY(SELECT kind FROM json_populate_recordset(NULL::list_kind, '{{list_kinds}}') AS kind)
$body$;

COMMENT ON FUNCTION all_list_kinds IS 'Internal: how each kind of list is made.';

CREATE OR REPLACE FUNCTION list_kind_of(name text) RETURNS list_kind IMMUTABLE PARALLEL SAFE
RETURN (all_list_kinds())[array_position(ARRAY{{list_kind_names}}, name)];

COMMENT ON FUNCTION list_kind_of IS 'Internal: how a kind of list is made.';

-- This puts a caller's arguments into a request, as its kind of list reads them.
--
--   items     what the user just did, or what the page is about
--   among     the only items that may be listed, or NULL for any
--   excluded  the items that must not be listed
--   visited   what item_numbers_of gives for the items, or NULL if that is not known yet
--
-- The three arrays must have passed given_items.
CREATE OR REPLACE FUNCTION request_with_numbers(
    kind list_kind,
    scoring version_scoring,
    k integer,
    items {{item_id}}[],
    among {{item_id}}[],
    excluded {{item_id}}[],
    visited integer[]
) RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    request list_request;
BEGIN
    request.k := greatest(k, 0);
    request.excluded_ids := comparable_items(excluded);

    IF among IS NOT NULL THEN
        request.among := comparable_items(among);
    ELSIF kind.fills_only_among THEN
        kind.sources := kind.sources[:1];
        kind.last_resort := NULL;
    END IF;

    IF cardinality(items) > 0 THEN
        request.items := comparable_items(items);
        request.visited := coalesce(visited, item_numbers_of(scoring.version, request.items));
        -- The items of a visit count as had, so they stay in a list that may repeat what the user has had.
        IF kind.items_are <> 'visit' OR (scoring.excludes_seen AND NOT kind.keeps_seen) THEN
            request.excluded_ids := request.excluded_ids || request.items;
        END IF;
    END IF;

    IF NOT kind.has_reminders THEN
        scoring.reminder_cap := NULL;
    END IF;
    IF NOT kind.has_caps THEN
        scoring := without_caps(scoring);
    ELSIF kind.items_are = 'page' THEN
        -- A cap on categories would defeat a list of things that go together.
        scoring.category_cap := NULL;
        scoring.longest_list := NULL;
        IF scoring.family_cap IS NOT NULL THEN
            -- The page's own items use up room in their families.
            request.held := groups_of_all(scoring.version, request.visited);
        END IF;
    END IF;

    IF scoring.trend_gain IS NOT NULL AND 'scores' = ANY (kind.sources) THEN
        request.trend := trend_now();
    END IF;
    request.kind := kind;
    request.scoring := scoring;
    RETURN request;
END
$body$;

COMMENT ON FUNCTION request_with_numbers IS 'Internal: request_of, for a caller that may know its items'' numbers.';

-- The planner inlines this.
CREATE OR REPLACE FUNCTION request_of(
    kind list_kind,
    scoring version_scoring,
    k integer,
    items {{item_id}}[],
    among {{item_id}}[],
    excluded {{item_id}}[]
) RETURNS list_request
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT request_with_numbers(kind, scoring, k, items, among, excluded, visited => NULL::integer[])
$body$;

COMMENT ON FUNCTION request_of IS 'Internal: a caller''s arguments, as a request for a kind of list.';

-- Without a known item, `among` or news of the asker, a stored list has all that the night's model can say.
-- The planner inlines this.
CREATE OR REPLACE FUNCTION needs_no_weights(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT request.among IS NULL
       AND coalesce(cardinality(request.visited), 0) = 0
       AND (request.asker).has_news IS NOT TRUE
$body$;

COMMENT ON FUNCTION needs_no_weights IS 'Internal: whether a stored list has a request''s scores, but for today''s terms.';

-- The planner inlines this.
CREATE OR REPLACE FUNCTION has_nothing_to_score(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT needs_no_weights(request) AND (request.trend).clock IS NULL
$body$;

COMMENT ON FUNCTION has_nothing_to_score IS 'Internal: whether the night''s list answers a request.';

-- This gives a list the columns that callers get. The planner inlines it.
CREATE OR REPLACE FUNCTION as_recommended(entries list_entry[], version integer) RETURNS SETOF recommended_item
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT e.ordinality::integer, e.item_id, e.score, e.source, e.because_item_id, version
    FROM unnest(entries) WITH ORDINALITY AS e
$body$;

COMMENT ON FUNCTION as_recommended IS 'Internal: the entries of a list, with their ranks.';
