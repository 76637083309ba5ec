-- This indexes each attribute that a condition reads, so that a search for few items need not read the catalogue.
--
-- An index is on the very expression by which the compiled condition reads the attribute, so the planner works out by
-- itself which comparisons it can serve. A text may be too long for a B-tree, and goes into a radix tree. No index is
-- ever dropped, since that would make readers wait.
CREATE OR REPLACE FUNCTION index_attributes(where_sql text) RETURNS void
LANGUAGE plpgsql AS $body$
DECLARE
    indexed regclass := CAST('item_attributes' AS regclass);
    key_pattern text := 'CAST[(]E?''[^'']*'' AS text[)]';
    text_pattern text := format('[(]item ->> %s[)]', key_pattern);
    typed_pattern text := format(
        'CASE WHEN jsonb_typeof[(]%1$s[)] = ''(?:number|boolean)'' THEN CAST[(]%1$s AS [a-z]+[)] END',
        format('[(]item -> %s[)]', key_pattern)
    );
    reading text;
    index_name text;
    is_new boolean := false;
BEGIN
    FOR reading IN
        SELECT DISTINCT parts[1] FROM regexp_matches(where_sql, text_pattern || '|' || typed_pattern, 'g') AS parts
    LOOP
        index_name := 'item_attributes_' || left(encode(sha256(convert_to(reading, 'UTF8')), 'hex'), 16);
        CONTINUE WHEN EXISTS (
            SELECT FROM pg_index AS i JOIN pg_class AS c ON c.oid = i.indexrelid
            WHERE i.indrelid = indexed AND c.relname = index_name
        );
        EXECUTE format(
            'CREATE INDEX %I ON %s USING %s ((%s))',
            index_name,
            indexed,
            CASE WHEN starts_with(reading, 'CASE') THEN 'btree' ELSE 'spgist' END,
            replace(reading, '(item ->', '(attributes ->')
        );
        is_new := true;
    END LOOP;
    IF is_new THEN
        EXECUTE format('ANALYZE %s', indexed);
    END IF;
END
$body$;

COMMENT ON FUNCTION index_attributes IS 'Internal: indexes the attributes that a placement''s where reads.';
