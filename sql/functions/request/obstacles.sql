-- The third step of a request finds what keeps an item out. Each rule has a name, which why_not gives.
--
-- An exclusion names its items before any is looked at, so the sources pass over them. Any other rule is tried on each
-- candidate in turn, in admit.

-- These are the exclusions. Each names items by their numbers, or by their comparable ids, as it has them at hand.
CREATE OR REPLACE FUNCTION exclusions_of(request list_request) RETURNS exclusion_rule[]
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT ARRAY[
        excluding('ban'::text, numbers => (request.asker).banned, ids => NULL::{{item_id}}[], is_nightly => false),
        excluding('page'::text, numbers => NULL::integer[], ids => request.excluded_ids, is_nightly => false),
        excluding(
            'declined'::text,
            numbers => ((request.asker).history).declined,
            -- Nobody is offered themselves. The history says so only for those whom the night knew as items.
            ids => CASE
                WHEN (request.scoring).items_are_users AND (request.asker).user_id IS NOT NULL
                THEN ARRAY[comparable_item((request.asker).user_id::text::{{item_id}})]
            END,
            is_nightly => (request.asker).newly_had IS NULL
        ),
        excluding(
            'seen'::text,
            numbers => CASE
                WHEN (request.scoring).excludes_seen AND NOT (request.kind).keeps_seen THEN had_by(request.asker)
            END,
            ids => NULL::{{item_id}}[],
            is_nightly => (request.asker).newly_had IS NULL
        ),
        excluding('never_together'::text, numbers => request.apart, ids => NULL::{{item_id}}[], is_nightly => false),
        excluding('rest'::text, numbers => NULL::integer[], ids => request.resting, is_nightly => false)
    ]
$body$;

COMMENT ON FUNCTION exclusions_of IS 'Internal: the rules that name the items which a request must not list.';

-- This fills the record by name. `is_nightly` says that the night's list obeys the rule already.
CREATE OR REPLACE FUNCTION excluding(rule text, numbers integer[], ids {{item_id}}[], is_nightly boolean)
RETURNS exclusion_rule IMMUTABLE PARALLEL SAFE
RETURN ROW(rule, numbers, ids, is_nightly)::exclusion_rule;

COMMENT ON FUNCTION excluding IS 'Internal: one exclusion.';

-- This gathers the exclusions into the arrays that the sources pass to allowed_item, and adds the rules by attribute.
CREATE OR REPLACE FUNCTION with_exclusions(request list_request) RETURNS list_request
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    exclusion exclusion_rule;
BEGIN
    -- An array that stays NULL spares each statement a hash table.
    FOREACH exclusion IN ARRAY exclusions_of(request) LOOP
        IF cardinality(exclusion.ids) > 0 THEN
            request.blocked_ids := request.blocked_ids || exclusion.ids;
        END IF;
        IF cardinality(exclusion.numbers) > 0 THEN
            request.blocked_numbers := request.blocked_numbers || exclusion.numbers;
            IF NOT exclusion.is_nightly THEN
                request.numbers_blocked_today := request.numbers_blocked_today || exclusion.numbers;
            END IF;
        END IF;
    END LOOP;
    IF (request.placement).further_keys <> '{}' THEN
        IF NOT is_ruled(request) THEN
            request.rules := on_page(installed_rules((request.placement).name), request.items);
        END IF;
    END IF;
    RETURN request;
END
$body$;

COMMENT ON FUNCTION with_exclusions IS 'Internal: a request, with all the items that it must not list.';

-- This has a row only if the item with the number `wanted` is on offer, is not blocked, and is in `among` unless that
-- is NULL. The planner inlines it, and hashes each array once for the whole statement.
CREATE OR REPLACE FUNCTION allowed_item(
    wanted integer,
    blocked_numbers integer[],
    blocked_ids {{item_id}}[],
    among {{item_id}}[]
) RETURNS TABLE (item_id {{item_id}})
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT i.item_id FROM numbered_items AS i
    WHERE i.number = wanted
      AND i.is_offered
      AND (blocked_numbers IS NULL OR wanted NOT IN (SELECT unnest(blocked_numbers)))
      AND (blocked_ids IS NULL OR comparable_item(i.item_id) NOT IN (SELECT unnest(blocked_ids)))
      AND (among IS NULL OR comparable_item(i.item_id) IN (SELECT unnest(among)))
    OFFSET 0
$body$;

COMMENT ON FUNCTION allowed_item IS 'Internal: an item''s id, if a request may list it.';

-- This is allowed_item for a source that starts from the ids of `among`, and finds them all in one pass over the index.
CREATE OR REPLACE FUNCTION allowed_among(blocked_numbers integer[], blocked_ids {{item_id}}[], among {{item_id}}[])
RETURNS TABLE (number integer, item_id {{item_id}})
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT i.number, i.item_id FROM numbered_items AS i
    WHERE comparable_item(i.item_id) = ANY (among)
      AND i.is_offered
      AND (blocked_numbers IS NULL OR i.number NOT IN (SELECT unnest(blocked_numbers)))
      AND (blocked_ids IS NULL OR comparable_item(i.item_id) NOT IN (SELECT unnest(blocked_ids)))
$body$;

COMMENT ON FUNCTION allowed_among IS 'Internal: those of the given items that a request may list.';

-- This finds an item by its comparable id. It has one row, also for an id that we have never heard of. Such an item is
-- on offer only if there is no stock.
CREATE OR REPLACE FUNCTION offer_of(id {{item_id}})
RETURNS TABLE (number integer, item_id {{item_id}}, is_offered boolean)
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT i.number, i.item_id, i.is_offered FROM numbered_items AS i WHERE comparable_item(i.item_id) = id
    UNION ALL
    SELECT NULL, id, (SELECT NOT r.is_set FROM rule_records AS r WHERE r.name = 'stock')
    LIMIT 1
$body$;

COMMENT ON FUNCTION offer_of IS 'Internal: an item''s number, and whether it is on offer.';

-- This names the placement's own rule that keeps an item from joining the `listed` ones, or gives NULL.
--
-- It runs for each candidate, so it must stay one expression, which the planner inlines. A rule that reads a table does
-- so in a function of its own, which it calls only where the placement has set that rule. An item that we have never
-- heard of has NULL as its `number`, and one that the version does not know has no row in item_terms.
CREATE OR REPLACE FUNCTION placement_obstacle_of(request list_request, number integer, listed integer[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE AS $body$
    SELECT CASE
        WHEN (request.placement).eligible IS NOT NULL
         AND NOT is_eligible_at((request.placement).name, (request.asker).segment, number)
            THEN 'eligible_items'
        WHEN (request.placement).has_pairs
         AND (number = ANY (request.apart) OR is_apart_from((request.placement).name, number, listed))
            THEN 'never_together'
        WHEN request.shown_families IS NOT NULL
         AND is_of_families((request.scoring).version, number, request.shown_families)
            THEN 'family_cap'
        -- AND stops at false, but not at NULL.
        WHEN (request.rules).has_where IS TRUE AND factor_of(request.rules, number) IS NULL
            THEN 'where'
    END
$body$;

COMMENT ON FUNCTION placement_obstacle_of IS 'Internal: the rule of a placement that keeps an item out.';

-- This says whether a request has any rule that placement_obstacle_of tries.
-- A key that has no column of its own counts by itself.
CREATE OR REPLACE FUNCTION has_own_rules(request list_request) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE AS $body$
    SELECT (
        (request.placement).eligible IS NOT NULL
        OR (request.placement).has_pairs
        OR (request.placement).further_keys <> '{}'
        OR request.shown_families IS NOT NULL
    ) IS TRUE
$body$;

COMMENT ON FUNCTION has_own_rules IS 'Internal: whether a placement has rules that drop candidates.';

-- This lengthens a list by the first candidates that no rule keeps out.
--
--   chosen      the entries that the list has already; they use up room under the caps
--   candidates  best first, and each item once
--   up_to       the length at which the list is full
--   obstacle    for a single candidate, the rule that kept it out, or NULL; max_per is named as in max_per.brand
CREATE OR REPLACE FUNCTION admit(
    request list_request,
    INOUT chosen list_entry[],
    candidates list_entry[],
    up_to integer,
    OUT obstacle text
) LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
DECLARE
    has_rules boolean := has_own_rules(request);
    -- A statement costs as much as a loop over a dozen entries, so only a long list gains by one.
    is_long boolean := up_to > 24;
    scoring version_scoring;
    entry list_entry;
    ids {{item_id}}[];
    listed integer[];
    -- This has each group once for each entry that is in it. A long list has the groups in order, and their counts.
    held integer[];
    groups integer[];
    counts integer[];
    own_group integer;
    -- These hold the verdicts of the rules by attribute, in the candidates' order.
    factors float8[];
    value_keys bigint[];
    caps integer[];
    capped text[];
    held_keys bigint[];
    place integer;
BEGIN
    IF can_remind(request) THEN
        candidates := with_reminders(candidates, ((request.asker).interests).viewed);
    END IF;
    IF NOT has_rules AND cardinality(chosen) = 0 THEN
        IF NOT has_any_cap(request.scoring) OR (is_long AND NOT breaks_a_cap(request, candidates[:up_to])) THEN
            chosen := candidates[:up_to];
            RETURN;
        END IF;
    END IF;

    IF is_ruled(request) THEN
        factors := (request.rules).factors;
        value_keys := (request.rules).value_keys;
        IF factors IS NULL AND cardinality(candidates) > 0 THEN
            SELECT v.factors, v.value_keys INTO factors, value_keys
            FROM verdicts_on(request.rules, candidates, sifts => false) AS v;
        END IF;
        caps := (request.rules).caps;
        capped := (request.rules).capped;
        IF caps IS NOT NULL AND cardinality(chosen) > 0 THEN
            held_keys := keys_held_by(request.rules, chosen);
        END IF;
        place := 0;
        -- placement_obstacle_of would judge each candidate again.
        request.rules := NULL;
    END IF;

    scoring := request.scoring;
    held := request.held;
    FOREACH entry IN ARRAY chosen LOOP
        ids := ids || entry.item_id;
        listed := listed || entry.number;
        held := held || entry.groups;
    END LOOP;
    IF is_long AND has_any_cap(scoring) THEN
        SELECT array_agg(g.number), array_agg(g.holding) INTO groups, counts
        FROM (SELECT * FROM group_counts(held, candidates) ORDER BY number) AS g;
    END IF;

    <<choosing>>
    FOREACH entry IN ARRAY candidates LOOP
        EXIT WHEN cardinality(chosen) >= up_to;
        IF has_rules THEN
            place := place + 1;
            IF place IS NOT NULL AND (factors[place] > 0) IS NOT TRUE THEN
                obstacle := CASE WHEN factors[place] IS NULL THEN 'where' ELSE 'boost' END;
                CONTINUE;
            END IF;
            FOR attribute IN 1 .. coalesce(cardinality(caps), 0) LOOP
                IF cardinality(array_positions(held_keys, value_keys[place][attribute])) >= caps[attribute] THEN
                    obstacle := 'max_per.' || capped[attribute];
                    CONTINUE choosing;
                END IF;
            END LOOP;
            obstacle := placement_obstacle_of(request, entry.number, listed);
            CONTINUE WHEN obstacle IS NOT NULL;
        END IF;
        CONTINUE WHEN entry.item_id = ANY (ids);

        IF cardinality(entry.groups) > 0 THEN
            FOREACH own_group IN ARRAY entry.groups LOOP
                IF count_in(own_group, held, groups, counts) >= cap_of(scoring, own_group) THEN
                    obstacle := cap_name(own_group);
                    CONTINUE choosing;
                END IF;
            END LOOP;
            IF groups IS NULL THEN
                held := held || entry.groups;
            ELSE
                FOREACH own_group IN ARRAY entry.groups LOOP
                    counts[width_bucket(own_group, groups)] := counts[width_bucket(own_group, groups)] + 1;
                END LOOP;
            END IF;
        END IF;

        chosen := chosen || entry;
        IF has_rules THEN
            listed := listed || entry.number;
            FOR attribute IN 1 .. coalesce(cardinality(caps), 0) LOOP
                CONTINUE WHEN value_keys[place][attribute] IS NULL;
                held_keys := held_keys || value_keys[place][attribute];
            END LOOP;
        END IF;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION admit IS 'Internal: lengthens a list under the caps and a placement''s own rules.';
