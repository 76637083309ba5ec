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
            USING ERRCODE = 'program_limit_exceeded', HINT = 'Pass fewer, or split them over several calls.';
    END IF;
    FOREACH wanted IN ARRAY names LOOP
        IF wanted IS NULL THEN
            PERFORM refuse_placement(wanted);
        ELSIF cardinality(array_positions(names, wanted)) > 1 THEN
            RAISE EXCEPTION 'placements holds "%" more than once', wanted
                USING ERRCODE = 'invalid_parameter_value', HINT = 'Give each spot of the page a placement of its own.';
        END IF;
    END LOOP;
    RETURN names;
END
$body$;

COMMENT ON FUNCTION given_placements IS 'Internal: the names of a page''s placements. It refuses too many, and repeats.';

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
    IF scoring.family_cap IS NOT NULL THEN
        -- Each version numbers its families anew, so they are looked up for each placement.
        SELECT array_agg(DISTINCT own_group) INTO request.shown_families
        FROM unnest(groups_of_all(scoring.version, page.numbers)) AS own_group
        WHERE own_group < 0;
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
