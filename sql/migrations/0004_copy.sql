-- Every kept version is copied into the new tables. Nothing here takes a lock that a reader waits for.

-- A run that died left rows that belong to no version.
DELETE FROM user_lists WHERE version NOT IN (SELECT version FROM popular_lists);

-- Versions of release 0.1.0 have nothing but their lists. Until their artifacts have been read, requests choose among a
-- user's own list and the popular items that they may get.
DO $body$
DECLARE
    bare integer;
BEGIN
    FOR bare IN SELECT version FROM popular_lists EXCEPT SELECT version FROM version_scoring WHERE first_visit_weight > 0 LOOP
        DELETE FROM version_scoring WHERE version = bare;
        DELETE FROM item_factors WHERE version = bare;
        DELETE FROM item_weights WHERE version = bare;
        DELETE FROM item_pairs WHERE version = bare;
        DELETE FROM user_histories WHERE version = bare;

        INSERT INTO item_factors
        SELECT bare, row_number() OVER (ORDER BY place, item_id), item_id, 0, coalesce(score, 0), 1, '{}'
        FROM (
            SELECT item_id, score, place FROM popular_lists, unnest(item_ids, scores) WITH ORDINALITY AS entry (item_id, score, place)
            WHERE version = bare
        ) AS popular FULL JOIN (
            SELECT unnest(item_ids || array_remove(because_item_ids, NULL)) AS item_id FROM user_lists WHERE version = bare
            UNION SELECT unnest(item_ids || item_id) FROM item_lists WHERE version = bare
        ) AS listed USING (item_id);
        INSERT INTO user_histories
        SELECT version, user_id, 1, 0, 0, 0, '{}', '{}', '{}', blocked_popular_ranks FROM user_lists WHERE version = bare;
        INSERT INTO version_scoring SELECT bare, count(*), true, NULL, NULL, 0 FROM item_factors WHERE version = bare;
    END LOOP;
END
$body$;

-- Until the rules are read, the latest published version says what is on offer.
INSERT INTO numbered_items
SELECT coalesce(own, coalesce(max(own) OVER (), 0) + row_number() OVER (PARTITION BY own IS NULL ORDER BY item_id)), item_id, is_offered
FROM (
    SELECT item_id, bool_and(number <= eligible OR version IS DISTINCT FROM (
               SELECT max(version) FROM version_records WHERE status = 'published' AND is_kept
           )) AS is_offered,
           -- A small whole id is its own number.
           CASE WHEN CAST(item_id AS text) !~ '^[1-9][0-9]{0,7}$' THEN NULL
                WHEN CAST(CAST(item_id AS text) AS integer) <= greatest(65535, 16 * count(*) OVER ()) THEN CAST(CAST(item_id AS text) AS integer)
           END AS own
    FROM item_factors JOIN version_scoring USING (version)
    GROUP BY item_id
) AS items;
ANALYZE numbered_items;

CREATE FUNCTION copy_packed(numbers integer[], width integer) RETURNS varbit IMMUTABLE
RETURN CAST('x' || array_to_string(ARRAY(SELECT lpad(to_hex(coalesce(number, 0)), width / 4, '0') FROM unnest(numbers) AS number), '') AS varbit);

CREATE FUNCTION copy_numbers(ids {{item_id}}[]) RETURNS integer[] LANGUAGE plpgsql STABLE SET enable_seqscan = off AS $body$
BEGIN
    RETURN ARRAY(SELECT (SELECT number FROM numbered_items WHERE item_id = id) FROM unnest(ids) AS id);
END
$body$;

DO $body$
DECLARE
    bits CONSTANT integer := (SELECT 8 * ceil(log(256, max(number) + 1)) FROM numbered_items);
    copied integer;
    is_proof_needed boolean;
    lasting integer[];  -- each item's lasting number, under the number that it had in this version
BEGIN
    FOR copied, is_proof_needed IN
        SELECT version, coalesce((settings #>> '{publish,min_shared_users}')::integer > 1, false)
        FROM version_scoring JOIN version_records USING (version)
    LOOP
        INSERT INTO item_terms
        SELECT version, i.number, f.number, bias, popularity, boost, groups
        FROM item_factors AS f JOIN numbered_items AS i USING (item_id) WHERE version = copied;
        -- An assignment to an element keeps the array in the form that is quick to read from.
        lasting := ARRAY(SELECT number FROM item_terms WHERE version = copied ORDER BY standing);
        lasting[1] := lasting[1];

        INSERT INTO fallback_lists
        SELECT version, bits, scores, copy_packed(copy_numbers(item_ids), bits) FROM popular_lists WHERE version = copied;

        INSERT INTO together_lists
        SELECT version, bits, number, baskets, scores, copy_packed(copy_numbers(item_ids), bits)
        FROM item_pairs JOIN numbered_items USING (item_id) WHERE version = copied;

        -- Release 0.2.0 applied publish.min_shared_users only to the entries that its views showed. So the others go,
        -- and a positive weight stays only if a view shows its pair.
        INSERT INTO similar_lists
        SELECT version, bits, number, shown, scores[1 : kept], copy_packed(copy_numbers(item_ids[1 : kept]), bits)
        FROM item_lists JOIN numbered_items USING (item_id),
             LATERAL (SELECT CASE WHEN is_proof_needed THEN shown ELSE cardinality(scores) END) AS length (kept)
        WHERE version = copied;

        INSERT INTO weight_lists
        SELECT copied, bits, lasting[w.number], coalesce(kept.weights, '{}'), copy_packed(kept.targets, bits), source_weights,
               copy_packed(ARRAY(SELECT lasting[source] FROM unnest(sources) AS source), bits)
        FROM item_weights AS w JOIN item_factors AS f USING (version, number), LATERAL (
            SELECT array_agg(weight ORDER BY place) AS weights, array_agg(lasting[target] ORDER BY place) AS targets
            FROM unnest(w.targets, w.weights) WITH ORDINALITY AS entry (target, weight, place)
            WHERE weight < 0 OR NOT is_proof_needed OR lasting[target] = ANY (CAST((SELECT copy_numbers(
                (SELECT item_ids[1 : shown] FROM item_lists WHERE version = copied AND item_id = f.item_id)
                || (SELECT item_ids FROM item_pairs WHERE version = copied AND item_id = f.item_id)
            )) AS integer[]))
        ) AS kept
        WHERE version = copied;

        -- A released history has tonight's factors in its weights, so it is stored as amounts, and shared with no other version.
        INSERT INTO shared_histories
        SELECT hashtextextended(CAST(user_id AS text) COLLATE "C", version), ARRAY(SELECT lasting[item] FROM unnest(items) AS item),
               weights, ARRAY(SELECT lasting[item] FROM unnest(banned) AS item)
        FROM user_histories WHERE version = copied;

        INSERT INTO personal_lists
        SELECT version, bits, hashtextextended(CAST(h.user_id AS text) COLLATE "C", version), h.user_id, fade, visit_weight,
               again_unit, audience_factor, 1, coalesce(top, 0), coalesce(scores, '{}'), copy_packed(copy_numbers(item_ids), bits),
               copy_packed(copy_numbers(because_item_ids), bits), '', copy_packed(ARRAY(
                   SELECT CASE WHEN chance > 0 THEN greatest(round(chance::float8 / top * 16777215), 1)::integer END FROM unnest(again) AS chance
               ), 24)
        FROM user_histories AS h LEFT JOIN user_lists USING (version, user_id),
             LATERAL (SELECT max(chance) FROM unnest(again) AS chance) AS chances (top)
        WHERE version = copied;
    END LOOP;
END
$body$;

DROP FUNCTION copy_packed, copy_numbers;

-- Where the source takes several spellings for one id, ids are searched in their comparable form.
DO $body$
DECLARE
    searched record;
BEGIN
    FOR searched IN
        SELECT name, columns, replace(comparisons ->> role, '$id', role || '_id') AS expression,
               left(encode(sha256(convert_to(comparisons ->> role, 'UTF8')), 'hex'), 8) AS suffix
        FROM installation, (VALUES
            ('user', 'personal_lists', 'version, '), ('user', 'banned_pairs', ''), ('item', 'numbered_items', '')
        ) AS indexes (role, name, columns)
        WHERE comparisons ->> role IS NOT NULL
    LOOP
        EXECUTE format('CREATE INDEX %1$s_%2$s ON %1$s (%3$s(%4$s))', searched.name, searched.suffix, searched.columns, searched.expression);
    END LOOP;
EXCEPTION WHEN undefined_object THEN
    NULL;  -- This database lacks the source's collation, so the functions compare ids as they are spelled.
END
$body$;

ANALYZE personal_lists, shared_histories, similar_lists, together_lists, fallback_lists, weight_lists, item_terms;
