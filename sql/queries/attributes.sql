-- name: describe_attribute_type
-- Give the plain type behind a column's type, whether the column holds arrays of it, and the labels of an enum.
WITH RECURSIVE layers (type, is_array, depth) AS (
    SELECT CAST(CAST(CAST(%s AS text) AS regtype) AS oid), false, 0
    UNION ALL
    SELECT CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END, is_array OR typtype <> 'd', depth + 1
    FROM layers
    JOIN pg_type ON pg_type.oid = type
    WHERE typtype = 'd' OR typcategory = 'A'
)
SELECT CAST(typname AS text),
       CAST(typcategory AS text),
       is_array,
       ARRAY(SELECT CAST(enumlabel AS text) FROM pg_enum WHERE enumtypid = type ORDER BY enumsortorder)
FROM layers
JOIN pg_type ON pg_type.oid = type
ORDER BY depth DESC
LIMIT 1;

-- name: copied_types
-- Give the types of the attributes that are copied, and the zone of their times.
SELECT types, timezone FROM attribute_layout;

-- name: record_copied_types
-- Record the types of the attributes that are copied, and the zone of their times.
UPDATE attribute_layout
SET types = CAST(:types AS jsonb),
    timezone = :timezone;

-- name: items_without_numbers
-- Give those of some ids that have no number. The placeholder is the items' id type.
SELECT ARRAY(
    SELECT id
    FROM unnest(CAST(%b AS text[])) AS id
    WHERE NOT EXISTS (SELECT FROM numbered_items AS i WHERE comparable_item(i.item_id) = comparable_item(CAST(id AS {type})))
);

-- name: write_attributes
-- Write the attributes of some items. Those that are `frozen` keep the values that they have. The placeholders are
-- the copy's table and the items' id type.
INSERT INTO {table} AS a (number, attributes, digest)
SELECT i.number, CAST(given.attributes AS jsonb), given.digest
FROM unnest(
    CAST(%(ids)b AS text[]),
    CAST(%(attributes)b AS text[]),
    CAST(%(digests)b AS bigint[])
) AS given (id, attributes, digest)
JOIN numbered_items AS i ON comparable_item(i.item_id) = comparable_item(CAST(id AS {type}))
ON CONFLICT (number) DO UPDATE
SET digest = excluded.digest,
    attributes = excluded.attributes || coalesce((
        SELECT jsonb_object_agg(name, a.attributes -> name)
        FROM unnest(CAST(%(frozen)s AS text[])) AS name
        WHERE a.attributes ? name
    ), jsonb_build_object());

-- name: delete_outdated_attributes
-- Delete those of some rows that were not written anew, and count the ones that stay because their item is still on
-- offer. That happens while a change of the stock is refused. The placeholder is the copy's table.
WITH outdated AS (
    SELECT a.number, i.is_offered
    FROM unnest(CAST(%(numbers)b AS integer[]), CAST(%(digests)b AS bigint[])) AS given (number, digest)
    JOIN {table} AS a USING (number, digest)
    LEFT JOIN numbered_items AS i USING (number)
), gone AS (
    DELETE FROM {table} WHERE number IN (SELECT number FROM outdated WHERE is_offered IS NOT TRUE)
)
SELECT count(*) FROM outdated WHERE is_offered;

-- name: delete_all_attributes
-- Empty the copy of the attributes.
DELETE FROM item_attributes;

-- name: try_rule
-- Run a compiled rule, which is the placeholder, on pairs of a few items and of one that has no attributes.
WITH sample (attributes) AS (
    (SELECT attributes FROM item_attributes LIMIT 5)
    UNION ALL
    SELECT jsonb_build_object()
)
SELECT count({rule}) FROM sample AS items (item), sample AS pages (page);

-- name: is_met_on_offer
-- Say whether any item on offer meets a compiled condition, which is the placeholder. Without a copy, any may.
SELECT NOT EXISTS (SELECT FROM item_attributes) OR EXISTS (
    SELECT FROM item_attributes AS a (number, item)
    JOIN numbered_items USING (number)
    WHERE is_offered AND {rule}
);

-- name: is_met_on_a_page
-- Say whether a compiled condition holds for any pair of a sample. The placeholders are that and the sample's sizes.
WITH sample AS MATERIALIZED (
    SELECT number, attributes
    FROM item_attributes
    JOIN numbered_items USING (number)
    WHERE is_offered
    LIMIT {items}
)
SELECT (SELECT count(*) FROM sample) < 2 OR EXISTS (
    SELECT FROM (SELECT * FROM sample ORDER BY hashint4(number) LIMIT {pages}) AS pages (number, page)
    WHERE EXISTS (SELECT FROM sample AS items (number, item) WHERE items.number <> pages.number AND {rule} OFFSET 0)
);

-- name: misspelt_value
-- Give one of some values of attributes that no item has, with the spelling that one of the first items has of it.
WITH wanted (name, given) AS (
    SELECT * FROM unnest(CAST(:names AS text[]), CAST(:values AS text[]))
), present AS (
    SELECT DISTINCT name, spelling
    FROM (SELECT attributes FROM item_attributes LIMIT :most) AS sample,
         (SELECT DISTINCT name FROM wanted) AS names,
         jsonb_array_elements_text(CAST('[]' AS jsonb) || (attributes -> name)) AS spelling
), suspects AS MATERIALIZED (
    SELECT name, given, min(spelling) AS spelling
    FROM wanted
    JOIN present USING (name)
    WHERE lower(trim(spelling)) = lower(trim(given))
    GROUP BY name, given
    HAVING NOT bool_or(spelling = given)
)
SELECT name, given, spelling
FROM suspects
WHERE NOT EXISTS (SELECT FROM item_attributes WHERE attributes -> name @> to_jsonb(given) OFFSET 0)
ORDER BY name, given
LIMIT 1;

-- name: profile_attribute
-- Count the items, and those whose value is not blank, and give the geometric mean of the numbers among those values.
-- The placeholders are a jsonb value and the relation that has it.
SELECT count(*) AS items,
       count(*) FILTER (WHERE value NOT IN ('null', '0', '""', '[]')) AS filled,
       exp(avg(CASE WHEN jsonb_typeof(value) = 'number' THEN ln(nullif(abs(CAST(value AS float8)), 0)) END)) AS size
FROM (SELECT {value} AS value FROM {relation} OFFSET 0) AS attribute;

-- name: numbered_for_attributes
-- Give those of some numbers that an item has only because its attributes were copied.
SELECT ARRAY(
    SELECT number FROM item_attributes WHERE number = ANY (CAST(:numbers AS integer[]))
    EXCEPT
    SELECT number FROM item_terms WHERE number = ANY (CAST(:numbers AS integer[]))
    EXCEPT
    SELECT number FROM stock_changes
);

-- name: rules_by_attribute
-- Give the last good where, boost and max_per of each placement that has any.
SELECT placement, where_text, where_sql, where_reads_page, boost_text, boost_sql, boost_reads_page, max_per
FROM attribute_rules
ORDER BY placement;

-- name: record_rules_by_attribute
-- Record a placement's where, boost and max_per.
INSERT INTO attribute_rules (
    placement, where_text, where_sql, where_reads_page, boost_text, boost_sql, boost_reads_page, max_per
)
VALUES (
    :placement, :where_text, :where_sql, :where_reads_page, :boost_text, :boost_sql, :boost_reads_page,
    CAST(:max_per AS jsonb)
)
ON CONFLICT (placement) DO UPDATE
SET where_text = excluded.where_text,
    where_sql = excluded.where_sql,
    where_reads_page = excluded.where_reads_page,
    boost_text = excluded.boost_text,
    boost_sql = excluded.boost_sql,
    boost_reads_page = excluded.boost_reads_page,
    max_per = excluded.max_per;

-- name: drop_rules_by_attribute
-- Delete the where, boost and max_per of some placements, and give a row for each that had any.
DELETE FROM attribute_rules WHERE placement = ANY (:names) RETURNING placement;

-- name: delete_all_labels
-- Empty the copy of the labels.
DELETE FROM item_labels;

-- name: drop_other_labels
-- Take what is no longer public from the items that have left the catalogue, and are still on offer.
UPDATE item_labels
SET attributes = attributes - ARRAY(SELECT jsonb_object_keys(attributes - CAST(:keys AS text[])))
WHERE attributes - CAST(:keys AS text[]) <> '{}';
