-- A survey tries rules on the catalogue when they are applied. Its figures tell a request how many candidates to fetch,
-- and when no later one can come first.

-- This gives the factors that rules give some items. Rules that read the page are tried on a few hundred of them, with
-- each of the first twenty as the page.
CREATE OR REPLACE FUNCTION surveyed_factors(stored attribute_rules, sample list_entry[]) RETURNS SETOF float8
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    reads_page boolean := stored.where_reads_page OR stored.boost_reads_page;
    rules request_rules;
    page jsonb;
BEGIN
    rules.statements := rule_statements(stored);
    IF reads_page THEN
        sample := sample[:500];
    END IF;
    FOR page IN SELECT a.attributes FROM unnest(sample[:20]) AS e JOIN item_attributes AS a USING (number) LOOP
        rules.pages := ARRAY[page];
        RETURN QUERY SELECT unnest((verdicts_on(rules, sample, sifts => false)).factors);
        EXIT WHEN NOT reads_page;
    END LOOP;
END
$body$;

COMMENT ON FUNCTION surveyed_factors IS 'Internal: the factors that rules by attribute give a sample of the items.';

-- This gives the most entries that the whole catalogue has room for under max_per. It gives NULL if that is more than
-- any placement has slots.
CREATE OR REPLACE FUNCTION longest_under_caps(rules request_rules) RETURNS integer
LANGUAGE sql STABLE AS $body$
    SELECT min(whole.room)::integer
    FROM unnest(rules.capped, rules.caps) AS capped (name, cap), LATERAL (
        SELECT sum(CASE WHEN value IS NULL THEN items ELSE least(items, capped.cap) END) AS room
        FROM (SELECT a.attributes -> capped.name AS value, count(*) AS items FROM item_attributes AS a GROUP BY 1) AS v
    ) AS whole
    WHERE whole.room < 1000
$body$;

COMMENT ON FUNCTION longest_under_caps IS 'Internal: the length of the longest list that can meet a max_per.';

-- This gives rules that are ready to be tried, with the survey's figures.
CREATE OR REPLACE FUNCTION surveyed_rules(stored attribute_rules) RETURNS request_rules
LANGUAGE plpgsql STABLE AS $body$
DECLARE
    rules request_rules;
    sample list_entry[] := ARRAY(
        SELECT ROW(number, NULL, NULL, NULL, NULL, NULL)::list_entry
        FROM (SELECT number FROM item_attributes ORDER BY number LIMIT {{most_searched}}) AS first_items
        ORDER BY hashint4(number)
    );
BEGIN
    rules.placement := stored.placement;
    rules.has_where := stored.where_sql IS NOT NULL;
    rules.has_boost := stored.boost_sql IS NOT NULL;
    rules.reads_page := stored.where_reads_page OR stored.boost_reads_page;
    rules.statements := rule_statements(stored);
    SELECT array_agg(name ORDER BY place), array_agg(least(cap::numeric, 1e9)::integer ORDER BY place)
    INTO rules.capped, rules.caps
    FROM jsonb_each_text(stored.max_per) WITH ORDINALITY AS capped (name, cap, place);

    -- Rounding keeps small changes of the catalogue from having the rules installed again.
    SELECT coalesce(round(avg((coalesce(factor, 0) > 0)::integer), 2), 1) INTO rules.passing_share
    FROM surveyed_factors(stored, sample[:2000]) AS factor;

    IF rules.caps IS NOT NULL AND cardinality(sample) < {{most_searched}} THEN
        rules.longest_list := longest_under_caps(rules);
    END IF;

    IF rules.has_boost THEN
        -- Without the condition, the boost is seen on every item, and not only on those that suit the sample's pages.
        stored.where_sql := NULL;
        stored.where_reads_page := false;
        SELECT max(factor) INTO rules.largest_factor FROM surveyed_factors(stored, sample) AS factor;
    END IF;
    RETURN rules;
END
$body$;

COMMENT ON FUNCTION surveyed_rules IS 'Internal: a placement''s rules by attribute, with what a survey of the items shows.';
