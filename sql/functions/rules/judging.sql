-- These functions apply a placement's where, boost and max_per to entries, as docs/rules-in-requests.md describes.

CREATE OR REPLACE FUNCTION is_ruled(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (request.rules).placement IS NOT NULL
$body$;

COMMENT ON FUNCTION is_ruled IS 'Internal: whether a request has rules by attribute.';

CREATE OR REPLACE FUNCTION without_rules(request list_request) RETURNS list_request
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $body$
BEGIN
    request.rules := NULL;
    request.placement.further_keys := (request.placement).further_keys - '{where, boost, max_per}'::text[];
    RETURN request;
END
$body$;

COMMENT ON FUNCTION without_rules IS 'Internal: a request, as if its placement had no rules by attribute.';

-- A boost alone only changes the order, so it brings nothing into a list that would not be there without it.
CREATE OR REPLACE FUNCTION narrows(rules request_rules) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (rules.has_where OR rules.caps IS NOT NULL) IS TRUE
$body$;

COMMENT ON FUNCTION narrows IS 'Internal: whether rules by attribute have a where or a max_per.';

-- This adds the attributes of a page's items, which it takes by their comparable ids. An unknown item has none.
CREATE OR REPLACE FUNCTION on_page(rules request_rules, items {{item_id}}[]) RETURNS request_rules
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF rules.reads_page THEN
        rules.pages := ARRAY(
            SELECT coalesce((
                SELECT (SELECT a.attributes FROM item_attributes AS a WHERE a.number = i.number)
                FROM numbered_items AS i
                WHERE comparable_item(i.item_id) = given.id
                LIMIT 1
            ), '{}')
            FROM (SELECT unnest(items) AS id) AS given
        );
        IF cardinality(rules.pages) = 0 THEN
            rules.pages := ARRAY[NULL::jsonb];
        END IF;
    END IF;
    RETURN rules;
END
$body$;

COMMENT ON FUNCTION on_page IS 'Internal: rules by attribute, with the attributes of a page''s items.';

-- This gives one item's factor, as verdicts_on has it.
CREATE OR REPLACE FUNCTION factor_of(rules request_rules, number integer) RETURNS float8
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    alone list_entry;
BEGIN
    alone.number := number;
    RETURN (verdicts_on(rules, ARRAY[alone], sifts => false)).factors[1];
END
$body$;

COMMENT ON FUNCTION factor_of IS 'Internal: an item''s boost at a placement, or NULL if it does not meet the condition.';

-- This gives the keys of the values that some entries have of the capped attributes, each as often as it occurs.
CREATE OR REPLACE FUNCTION keys_held_by(rules request_rules, entries list_entry[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF rules.caps IS NULL OR cardinality(entries) = 0 THEN
        RETURN '{}';
    END IF;
    RETURN array_remove(ARRAY(SELECT unnest((verdicts_on(rules, entries, sifts => false)).value_keys)), NULL);
END
$body$;

COMMENT ON FUNCTION keys_held_by IS 'Internal: the room that some entries use up under max_per.';

-- This gives the keys of the values of which a list may hold no more.
CREATE OR REPLACE FUNCTION full_keys_of(rules request_rules, entries list_entry[]) RETURNS bigint[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
    IF rules.caps IS NULL OR cardinality(entries) = 0 THEN
        RETURN '{}';
    END IF;
    RETURN ARRAY(
        SELECT value_key
        FROM unnest((verdicts_on(rules, entries, sifts => false)).value_keys) WITH ORDINALITY AS held (value_key, place)
        WHERE value_key IS NOT NULL
        GROUP BY value_key
        -- The keys come row by row, and each row has one for each cap.
        HAVING count(*) >= rules.caps[(min(place) - 1) % cardinality(rules.caps) + 1]
    );
END
$body$;

COMMENT ON FUNCTION full_keys_of IS 'Internal: the values that have no room left under max_per.';

-- In a list without scores, the boost multiplies this stand-in. The place counts only the candidates that pass.
CREATE OR REPLACE FUNCTION merit_at(place bigint, factor float8) RETURNS float8 IMMUTABLE PARALLEL SAFE
RETURN factor / (10 + place);

COMMENT ON FUNCTION merit_at IS 'Internal: what stands in for the boosted score of an entry that has none.';

-- This keeps those of one source's candidates that the condition and the boost let through, and boosts them.
-- The planner inlines it.
CREATE OR REPLACE FUNCTION boosted(request list_request, candidates list_entry[]) RETURNS list_entry[]
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT CASE
        WHEN is_ruled(request) THEN (verdicts_on(request.rules, candidates, sifts => true)).entries
        ELSE candidates
    END
$body$;

COMMENT ON FUNCTION boosted IS 'Internal: one source''s candidates, under a request''s where and boost if it has any.';

-- This is candidates_of for a caller that reads every source to its end. Each source's entries keep to themselves,
-- since their scores do not compare with another's.
CREATE OR REPLACE FUNCTION boosted_candidates(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    source text;
    added list_entry[];
    candidates list_entry[] := '{}';
BEGIN
    IF NOT is_ruled(request) THEN
        RETURN candidates_of(request, depth);
    END IF;
    FOREACH source IN ARRAY (request.kind).sources LOOP
        request.kind.sources := ARRAY[source];
        added := candidates_of(request, depth);
        candidates := candidates || boosted(request, added);
        request.blocked_numbers := request.blocked_numbers || ARRAY(SELECT e.number FROM unnest(added) AS e);
    END LOOP;
    RETURN candidates;
END
$body$;

COMMENT ON FUNCTION boosted_candidates IS 'Internal: the candidates of a request''s sources, under its where and boost.';
