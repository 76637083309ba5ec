-- These functions serve a page that has several placements.

CREATE OR REPLACE FUNCTION given_placements(placements text[]) RETURNS text[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    names text[] COLLATE "default" := placements;
    wanted text COLLATE "default";
BEGIN
    IF names IS NULL OR array_ndims(names) > 1 THEN
        RAISE EXCEPTION 'placements must be one list of names'
            USING ERRCODE = 'invalid_parameter_value', HINT = 'Pass them as in ARRAY[''home'', ''viewed''].';
    ELSIF cardinality(names) > {{most_placements}} THEN
        RAISE EXCEPTION 'placements holds % names, and the limit is {{most_placements}}', cardinality(names)
            USING ERRCODE = 'program_limit_exceeded', HINT = 'Pass fewer, or split them over several calls.',
                  COLUMN = 'placements';
    END IF;
    FOREACH wanted IN ARRAY names LOOP
        IF wanted IS NULL THEN
            PERFORM refuse_placement(wanted);
        ELSIF cardinality(array_positions(names, wanted)) > 1 THEN
            RAISE EXCEPTION 'placements holds "%" more than once', wanted
                USING ERRCODE = 'invalid_parameter_value', HINT = 'Give each spot of the page a placement of its own.',
                      COLUMN = 'placements';
        END IF;
    END LOOP;
    RETURN names;
END
$body$;

COMMENT ON FUNCTION given_placements IS 'Internal: the names of a page''s placements. It refuses too many, and repeats.';

-- This adds what a placement has read and shown to what the page passes on.
CREATE OR REPLACE FUNCTION with_spot(page page_so_far, request list_request, entries list_entry[]) RETURNS page_so_far
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    numbers integer[] := page.numbers;
    ids {{item_id}}[] := page.ids;
    families integer[] := request.shown_families;
    entry list_entry;
    own_group integer;
BEGIN
    FOREACH entry IN ARRAY entries LOOP
        numbers := numbers || entry.number;
        ids := ids || comparable_item(entry.item_id);
        CONTINUE WHEN entry.groups IS NULL;
        FOREACH own_group IN ARRAY entry.groups LOOP
            CONTINUE WHEN own_group >= 0;
            families := families || own_group;
        END LOOP;
    END LOOP;
    page.numbers := numbers;
    page.ids := ids;
    page.families := families;
    page.families_version := CASE WHEN knows_families(request) THEN (request.scoring).version END;
    page.askers := page.askers || request.asker;
    IF (request.scoring).version = ((page.spot).scoring).version THEN
        page.visited := request.visited;
    END IF;
    RETURN page;
END
$body$;

COMMENT ON FUNCTION with_spot IS 'Internal: what a page passes on, once another of its placements is filled.';

-- This keeps a request from what the page's earlier placements show.
--
--   scoring  the version's own row, since a list without caps has lost family_cap from its copy
CREATE OR REPLACE FUNCTION after_page(request list_request, page page_so_far, scoring version_scoring)
RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    earlier asker_facts;
BEGIN
    FOREACH earlier IN ARRAY page.askers LOOP
        IF earlier.version = scoring.version THEN
            request.asker := earlier;
        END IF;
    END LOOP;
    request.excluded_ids := request.excluded_ids || page.ids;
    -- Each version numbers its families anew.
    IF page.families_version = scoring.version THEN
        request.shown_families := page.families;
    ELSIF scoring.family_cap IS NOT NULL AND page.numbers IS NOT NULL THEN
        SELECT array_agg(DISTINCT own_group) INTO request.shown_families
        FROM item_terms AS t, unnest(t.groups) AS own_group
        WHERE t.version = scoring.version AND t.number = ANY (page.numbers) AND own_group < 0;
    END IF;
    RETURN request;
END
$body$;

COMMENT ON FUNCTION after_page IS 'Internal: a request, with what the page''s earlier placements have read and shown.';

CREATE OR REPLACE FUNCTION is_of_families(version integer, number integer, families integer[]) RETURNS boolean
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    RETURN EXISTS (
        SELECT FROM item_terms AS t
        WHERE t.version = is_of_families.version AND t.number = is_of_families.number AND t.groups && families
    );
END
$body$;

COMMENT ON FUNCTION is_of_families IS 'Internal: whether an item belongs to one of some families.';

-- A source looks an entry's family up only for the cap, which the night's list keeps by itself.
-- The planner inlines this.
CREATE OR REPLACE FUNCTION knows_families(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (request.scoring).family_cap IS NOT NULL
       AND NOT ((request.kind).has_shortcut AND has_nothing_to_score(request))
$body$;

COMMENT ON FUNCTION knows_families IS 'Internal: whether each of a request''s entries has its family among its groups.';

-- This lets the cap keep out the families that the page shows already, which spares a lookup for each candidate.
-- The request must pass knows_families.
CREATE OR REPLACE FUNCTION with_full_families(request list_request) RETURNS list_request
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $body$
BEGIN
    -- A larger cap would make `held` long, and each candidate's count slow.
    IF (request.scoring).family_cap <= request.k THEN
        FOR place IN 1 .. (request.scoring).family_cap LOOP
            request.held := request.held || request.shown_families;
        END LOOP;
        request.shown_families := NULL;
    END IF;
    RETURN request;
END
$body$;

COMMENT ON FUNCTION with_full_families IS 'Internal: a request in which the families that its page shows have no room left.';
