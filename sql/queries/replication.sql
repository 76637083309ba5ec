-- name: columns_in_publications
-- Give each column of a schema's tables that a publication covers. NULL stands for the schema that new tables go to.
SELECT quote_ident(schemaname),
       quote_ident(tablename),
       quote_ident(attname),
       format_type(atttypid, atttypmod) || coalesce(' DEFAULT ' || pg_get_expr(adbin, adrelid), ''),
       coalesce(attnum = ANY (conkey), false),
       NOT attnotnull,
       pubname::text
FROM pg_publication_tables
JOIN pg_namespace ON nspname = schemaname
JOIN pg_class ON relnamespace = pg_namespace.oid AND relname = tablename
JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON adrelid = attrelid AND adnum = attnum
LEFT JOIN pg_constraint ON conrelid = attrelid AND contype = 'p'
WHERE schemaname = coalesce(%s, current_schema())
ORDER BY tablename, attnum;
