-- These functions turn the rows of attribute_rules into code.
--
-- Planning a rule would cost about as much as the request, so each rule's statements are written into the bodies of the
-- first three functions here. A session then plans them once. No request runs a text that it has read from a table.

-- This gives a placement's rules, without what depends on the request.
CREATE OR REPLACE FUNCTION installed_rules(placement text, OUT rules request_rules)
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $body$
BEGIN
END
$body$;

COMMENT ON FUNCTION installed_rules IS 'Internal: a placement''s rules by attribute. install_rules writes its body.';

-- This runs the first of rule_statements. The setting keeps a caller's own from changing how the body is read.
CREATE OR REPLACE FUNCTION installed_verdicts(
    pages jsonb[],
    candidates list_entry[],
    sifts boolean,
    placement text,
    OUT entries list_entry[],
    OUT factors float8[],
    OUT value_keys bigint[]
) LANGUAGE plpgsql STABLE PARALLEL SAFE SET standard_conforming_strings = on AS $body$
BEGIN
END
$body$;

COMMENT ON FUNCTION installed_verdicts IS 'Internal: what a placement''s rules say of some entries. install_rules writes its body.';

-- This runs the second of rule_statements.
CREATE OR REPLACE FUNCTION installed_contenders(pages jsonb[], least_factor float8, full_keys bigint[], placement text)
RETURNS TABLE (contender integer, id {{item_id}})
LANGUAGE plpgsql STABLE PARALLEL SAFE SET standard_conforming_strings = on AS $body$
BEGIN
END
$body$;

COMMENT ON FUNCTION installed_contenders IS 'Internal: the items that may still join a list. install_rules writes its body.';

-- This gives one of our functions another body, unless it has that already. Its settings and its grants stay.
CREATE OR REPLACE FUNCTION replace_body(target regproc, body text) RETURNS void
LANGUAGE plpgsql AS $body$
BEGIN
    IF body <> (SELECT prosrc FROM pg_proc WHERE oid = target) THEN
        EXECUTE split_part(pg_get_functiondef(target), E'\nAS $function', 1) || ' AS ' || quote_literal(body);
    END IF;
END
$body$;

COMMENT ON FUNCTION replace_body IS 'Internal: gives a function another body.';

-- This brings the first three functions in step with attribute_rules and item_attributes.
CREATE OR REPLACE FUNCTION install_rules() RETURNS void
LANGUAGE plpgsql AS $body$
DECLARE
    stored attribute_rules;
    rules request_rules;
    branch text := E'IF placement = %L THEN %s; RETURN; END IF;\n';
    of_rules text := E'BEGIN\n';
    of_verdicts text := E'BEGIN\n';
    of_contenders text := E'BEGIN\n';
BEGIN
    FOR stored IN SELECT * FROM attribute_rules ORDER BY placement LOOP
        PERFORM index_attributes(stored.where_sql);
        rules := surveyed_rules(stored);
        of_verdicts := of_verdicts || format(
            branch, stored.placement, rules.statements[1] || 'INTO entries, factors, value_keys'
        );
        of_contenders := of_contenders || format(branch, stored.placement, 'RETURN QUERY ' || rules.statements[2]);
        rules.statements := NULL;
        of_rules := of_rules || format(branch, stored.placement, format($set$ rules := %L::request_rules $set$, rules));
    END LOOP;
    -- A request that began before its rules were removed finds no branch for them, and lets every item through.
    of_verdicts := of_verdicts || 'entries := candidates; factors := array_fill(1, ARRAY[cardinality(candidates)]); ';

    PERFORM replace_body(CAST('installed_rules' AS regproc), of_rules || 'END');
    PERFORM replace_body(CAST('installed_verdicts' AS regproc), of_verdicts || 'END');
    PERFORM replace_body(CAST('installed_contenders' AS regproc), of_contenders || 'END');
END
$body$;

COMMENT ON FUNCTION install_rules IS 'Internal: writes the rules by attribute into the functions that run them.';

-- Applying this file has emptied those three. The files of the functions that this calls come before it.
SELECT install_rules();
