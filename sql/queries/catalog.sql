-- name: find_table
-- Give the schema and name of anything that can be selected from.
SELECT nspname::text, relname::text
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE pg_class.oid = to_regclass(%s) AND relkind IN ('r', 'p', 'v', 'm', 'f');

-- name: table_names
-- Give the names that a misspelled table could have meant.
SELECT oid::regclass::text
FROM pg_class
WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
  AND relnamespace::regnamespace::text !~ '^(pg_|information_schema)';

-- name: describe_types
-- Give the name and category of each type, in the order given. A user's own type carries its schema.
SELECT CASE
           WHEN typnamespace = 'pg_catalog'::regnamespace THEN format_type(pg_type.oid, NULL)
           ELSE format('%%s.%%I', typnamespace::regnamespace, typname)
       END,
       typcategory::text
FROM unnest(%s::oid[]) WITH ORDINALITY AS wanted (oid, position)
JOIN pg_type USING (oid)
ORDER BY position;

-- name: source_identity
-- Give the source's clock, and what tells its database from another behind the same address.
SELECT date_part('epoch', now()),
       oid::bigint, datname::text, current_user::text,
       current_setting('search_path')
FROM pg_database
WHERE datname = current_database();

-- name: has_relation
-- Say whether a table or view of this quoted name exists.
SELECT to_regclass(:name) IS NOT NULL;

-- name: has_schema
-- Say whether a schema exists. This is asked first, as even CREATE SCHEMA IF NOT EXISTS needs the right to create one.
SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = :name);

-- name: has_role
-- Say whether a role exists, such as publish.reader_role.
SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = :name);

-- name: has_rights_of_owner
-- Say whether our role can do all that a schema's owner can. There is no row if the schema does not exist.
SELECT pg_catalog.pg_has_role(nspowner, 'USAGE') FROM pg_catalog.pg_namespace WHERE nspname = %s;

-- name: taken_names
-- Give those of some names that a relation or a function in the schema has.
SELECT relname
FROM pg_class
WHERE relnamespace = to_regnamespace(:schema) AND relname = ANY (:names)
UNION
SELECT proname
FROM pg_proc
WHERE pronamespace = to_regnamespace(:schema) AND proname = ANY (:names)
ORDER BY 1;

-- name: grants
-- Give each object of a schema, with each privilege on it that a role other than its owner has. A grant is a default if
-- Postgres would make it on a new object of that kind.
WITH objects (kind, code, oid, name, quoted, owner, acl) AS (
    SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' ELSE 'TABLE' END,
           CASE relkind WHEN 'S' THEN 'S' ELSE 'r' END,
           oid, relname,
           CAST(CAST(oid AS regclass) AS text),
           relowner, relacl
    FROM pg_class
    WHERE relnamespace = to_regnamespace(:schema) AND relkind IN ('r', 'v', 'S')
    UNION ALL
    SELECT 'FUNCTION', 'f', oid, proname, CAST(CAST(oid AS regprocedure) AS text), proowner, proacl
    FROM pg_proc
    WHERE pronamespace = to_regnamespace(:schema)
    UNION ALL
    SELECT 'SCHEMA', 'n', oid, nspname, quote_ident(nspname), nspowner, nspacl
    FROM pg_namespace
    WHERE oid = to_regnamespace(:schema)
)
SELECT kind, oid, name, quoted,
       (SELECT oidvectortypes(proargtypes) FROM pg_proc WHERE code = 'f' AND pg_proc.oid = objects.oid) AS arguments,
       acl IS NULL AS was_never_set,
       privilege_type AS privilege,
       CASE grantee WHEN 0 THEN 'PUBLIC' ELSE CAST(CAST(grantee AS regrole) AS text) END AS role,
       (code = 'f' AND grantee = 0) OR EXISTS (
           SELECT FROM pg_default_acl, aclexplode(defaclacl) AS usual
           WHERE defaclrole = owner
             AND defaclnamespace IN (0, to_regnamespace(:schema))
             AND CAST(defaclobjtype AS text) = code
             AND (usual.grantee, usual.privilege_type) = (granted.grantee, granted.privilege_type)
       ) AS is_default
FROM objects
LEFT JOIN aclexplode(coalesce(acl, CASE code WHEN 'f' THEN acldefault('f', owner) END)) AS granted ON grantee <> owner;

-- name: foreign_tables_read
-- Give the postgres_fdw tables that this transaction has read, if their server lets row-level security hide rows
-- silently.
SELECT CAST(CAST(ftrelid AS regclass) AS text) AS name,
       quote_ident(srvname) AS server,
       coalesce((
           SELECT option_value FROM pg_options_to_table(ftoptions) WHERE option_name = 'schema_name'
       ), nspname::text) AS far_schema,
       coalesce((
           SELECT option_value FROM pg_options_to_table(ftoptions) WHERE option_name = 'table_name'
       ), relname::text) AS far_table,
       coalesce(option_value, '') AS options
FROM pg_foreign_table
JOIN pg_class ON pg_class.oid = ftrelid
JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_foreign_server ON pg_foreign_server.oid = ftserver
JOIN pg_foreign_data_wrapper ON pg_foreign_data_wrapper.oid = srvfdw
JOIN pg_proc ON pg_proc.oid = fdwhandler AND proname = 'postgres_fdw_handler'
LEFT JOIN pg_options_to_table(srvoptions) ON option_name = 'options'
WHERE ftrelid IN (SELECT relation FROM pg_locks WHERE pid = pg_backend_pid())
  AND coalesce(option_value, '') !~* 'row[_-]security=(off|false|no|0)';

-- name: look_at_far_catalog
-- Make a foreign server's catalog readable, in a transaction that is rolled back. The placeholder is a foreign server's
-- quoted name.
CREATE FOREIGN TABLE pg_temp.far_tables (relname name, relnamespace oid, relkind "char", relrowsecurity boolean)
SERVER {server} OPTIONS (schema_name 'pg_catalog', table_name 'pg_class');
CREATE FOREIGN TABLE pg_temp.far_schemas (oid oid, nspname name)
SERVER {server} OPTIONS (schema_name 'pg_catalog', table_name 'pg_namespace');

-- name: far_table_has_no_policy
-- Give a row if a table on the foreign server has no row-level security. A view could read any table, so only a stored
-- one is known to hide nothing.
SELECT FROM pg_temp.far_tables
JOIN pg_temp.far_schemas ON far_schemas.oid = relnamespace
WHERE nspname = %s
  AND relname = %s
  AND relkind IN ('r', 'p', 'm')
  AND NOT relrowsecurity;

-- name: this_database
-- Give the database's oid, the server's start, and whether this role may run this_cluster. A dump changes the oid or
-- the cluster. A failover changes only the start.
SELECT CAST(oid AS text),
       CAST(pg_postmaster_start_time() AS text) AS started,
       has_function_privilege('pg_control_system()', 'EXECUTE') AS may_ask_cluster
FROM pg_database
WHERE datname = current_database();

-- name: this_cluster
-- Give the cluster's identifier, which is set by initdb, and shared by physical replicas.
SELECT CAST(system_identifier AS text) FROM pg_control_system();

-- name: installed_schemas
-- Give the schemas of ours in this database whose records this role may read.
SELECT CAST(nspname AS text)
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE relname IN ('ease_schema_version', 'installation', 'version_records', 'erased_users')
  AND has_schema_privilege(pg_namespace.oid, 'USAGE')
  AND has_table_privilege(pg_class.oid, 'SELECT')
GROUP BY 1
HAVING count(*) = 4
ORDER BY 1;

-- name: loose_collation
-- Give a collation's full name, if it can hold different spellings to be equal.
SELECT format('%%s.%%I', collnamespace::regnamespace, collname)
FROM pg_collation
WHERE oid = to_regcollation(%s) AND NOT collisdeterministic;

-- name: schema_revision
-- Give the last migration that was applied.
SELECT version_num FROM ease_schema_version;

-- name: readable_columns
-- Give `ease init` every column that the role may read, apart from those of our own tables. The parameter has the names
-- of those tables. The parts of a table count as its own.
WITH RECURSIVE parts (whole, part) AS (
    SELECT oid, oid
    FROM pg_class
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f')
    UNION
    SELECT whole, inhrelid
    FROM parts
    JOIN pg_inherits ON inhparent = part
), sizes AS MATERIALIZED (
    SELECT whole,
           sum(CASE WHEN reltuples > 0 THEN reltuples ELSE pg_relation_size(part) / 100.0 END)::float8 AS rows,
           bool_and(relkind IN ('r', 'p', 'm')) AS is_stored
    FROM parts
    JOIN pg_class ON pg_class.oid = part
    GROUP BY whole
)
SELECT c.oid::regclass::text,
       sizes.rows, sizes.is_stored,
       a.attname::text,
       quote_ident(a.attname),
       format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL),
       t.typcategory::text
FROM pg_class AS c
JOIN sizes ON sizes.whole = c.oid
JOIN pg_namespace AS n ON n.oid = c.relnamespace
JOIN pg_attribute AS a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type AS t ON t.oid = a.atttypid
WHERE NOT EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
  AND c.relispopulated
  AND n.nspname !~ '^(pg_|information_schema$)'
  AND has_schema_privilege(n.oid, 'USAGE')
  AND has_column_privilege(c.oid, a.attnum, 'SELECT')
  AND NOT (c.relname = ANY (%s) AND n.oid IN (SELECT relnamespace FROM pg_class WHERE relname = 'ease_schema_version'))
ORDER BY 1, a.attnum;

-- name: declared_keys
-- Give `ease init` every primary key, unique key and foreign key, with all its columns.
SELECT k.conrelid::regclass::text,
       k.contype::text,
       ARRAY(
           SELECT attname::text
           FROM unnest(k.conkey) WITH ORDINALITY AS c (attnum, place)
           JOIN pg_attribute USING (attnum)
           WHERE attrelid = k.conrelid
           ORDER BY place
       ),
       k.confrelid::regclass::text,
       ARRAY(
           SELECT attname::text
           FROM unnest(k.confkey) WITH ORDINALITY AS c (attnum, place)
           JOIN pg_attribute USING (attnum)
           WHERE attrelid = k.confrelid
           ORDER BY place
       )
FROM pg_constraint AS k
WHERE k.contype IN ('p', 'u', 'f') AND k.conparentid = 0
ORDER BY k.contype DESC, cardinality(k.conkey) DESC, k.conname;

-- name: shared_reference
-- Give a row if two columns of a table, which have one type, refer to the same column.
SELECT 1
FROM pg_constraint
JOIN pg_attribute ON attrelid = conrelid AND conkey = ARRAY[attnum]
WHERE contype = 'f'
  AND conrelid = CAST(%s AS regclass)
  AND attname = ANY (%s)
GROUP BY confrelid, confkey, atttypid
HAVING count(DISTINCT attname) = 2;

-- name: zone_evidence
-- Give a column's default, and the zone that a session has before it sets its own.
SELECT coalesce((
           SELECT pg_get_expr(adbin, adrelid)
           FROM pg_attrdef
           JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
           WHERE adrelid = to_regclass(%(table)s) AND attname = %(column)s
       ), ''),
       reset_val
FROM pg_settings
WHERE name = 'TimeZone';

-- name: stand_in_for_built_in
-- Name a function or an operator in a schema that could be called in place of a built-in one or of one of `names`, and
-- whose owner lacks our rights. An extension's own are trusted.
SELECT name
FROM (
    SELECT oid, 'the function ' || CAST(CAST(oid AS regprocedure) AS text), proowner
    FROM pg_proc
    WHERE pronamespace = to_regnamespace(:schema)
      AND (
          proname = ANY (:names)
          OR proname IN (SELECT proname FROM pg_proc WHERE pronamespace = to_regnamespace('pg_catalog'))
      )
    UNION ALL
    SELECT oid, 'the operator ' || CAST(CAST(oid AS regoperator) AS text), oprowner
    FROM pg_operator
    WHERE oprnamespace = to_regnamespace(:schema)
) AS found (object, name, owner)
WHERE NOT pg_has_role(owner, current_user, 'MEMBER')
  AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = object AND deptype = 'e')
  AND owner IS DISTINCT FROM (
      SELECT relowner
      FROM pg_class
      WHERE oid = to_regclass(:schema || '.ease_schema_version') AND pg_has_role(relowner, 'MEMBER')
  )
ORDER BY 1
LIMIT 1;

-- name: columns_by_name
-- Give those of some names that a table has, each with the table's definition if that is a materialized view.
SELECT CAST(attname AS text), CASE WHEN relkind = 'm' THEN pg_get_viewdef(attrelid) END
FROM pg_attribute
JOIN pg_class ON pg_class.oid = attrelid
JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s
  AND relname = %s
  AND attname = ANY (CAST(%s AS name[]))
  AND attnum > 0;
