-- This source scores items on the spot, from the asker's history, interests and visit, and from everybody's latest
-- events. Its parts are in scores/, and docs/method.md gives the method.
--
-- Nested loops are off.
-- The planner takes every array for a short one, and a loop over two long ones costs their product.
CREATE OR REPLACE FUNCTION scored_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE SET enable_nestloop = off AS $body$
DECLARE
    list personal_lists := (request.asker).list;
    history shared_histories := (request.asker).history;
    inputs score_inputs;
    best list_entry[];
BEGIN
    -- Each scope has a statement of its own, so that its plan holds nothing that it does not use.
    IF request.among IS NOT NULL THEN
        inputs := score_inputs_of(
            request, list, history, depth, most_items => {{full_items}}, most_weights => {{full_weights}}
        );
        RETURN ARRAY(SELECT e FROM labelled_items(inputs, list, history, scope => 'among'::text) AS e);
    END IF;

    IF (request.trend).clock IS NOT NULL AND needs_no_weights(request) THEN
        -- Today's terms are added to a stored list, which is the user's own or else the popular one.
        IF list.history IS NULL OR cardinality(list.scores) >= depth THEN
            inputs := score_inputs_of(request, list, history, depth, most_items => 0, most_weights => 0);
            best := ARRAY(SELECT e FROM labelled_items(inputs, list, history, scope => 'stored'::text) AS e);
            IF cardinality(best) >= depth THEN
                RETURN best;
            END IF;
        END IF;
    END IF;

    -- The night's list holds exactly what the history adds to its items. While it can fill the page, a few weights do.
    IF cardinality(list.scores) >= depth THEN
        inputs := score_inputs_of(
            request, list, history, depth, most_items => {{light_items}}, most_weights => {{light_weights}}
        );
        best := ARRAY(SELECT e FROM labelled_items(inputs, list, history, scope => 'reached'::text) AS e);
        IF cardinality(best) >= depth THEN
            RETURN best;
        END IF;
    END IF;

    inputs := score_inputs_of(
        request, list, history, depth, most_items => {{full_items}}, most_weights => {{full_weights}}
    );
    RETURN ARRAY(SELECT e FROM labelled_items(inputs, list, history, scope => 'all'::text) AS e);
END
$body$;

COMMENT ON FUNCTION scored_entries IS 'Internal: the best candidates for a user, from the published weights and history.';

-- This source gives the popular list, and goes on with scores where that ends.
CREATE OR REPLACE FUNCTION all_popular_entries(request list_request, depth bigint) RETURNS list_entry[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    stored list_entry[] := popular_entries(request, depth);
BEGIN
    IF cardinality(stored) >= depth THEN
        RETURN stored;
    END IF;
    request.blocked_numbers := request.blocked_numbers || ARRAY(SELECT e.number FROM unnest(stored) AS e);
    -- Without a user and a visit, an item's score is its popularity.
    request.asker := NULL;
    request.visited := NULL;
    request.trend := NULL;
    RETURN stored || scored_entries(request, depth - cardinality(stored));
END
$body$;

COMMENT ON FUNCTION all_popular_entries IS 'Internal: the most popular items that a request may list.';
