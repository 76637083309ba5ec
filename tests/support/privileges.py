"""Who may do what in our schema."""


def open_by_default(project, role):
    """Gives the role every right on whatever is created from now on."""
    for kind in ("TABLES", "SEQUENCES", "FUNCTIONS", "SCHEMAS"):
        project.sql(f'ALTER DEFAULT PRIVILEGES GRANT ALL ON {kind} TO "{role}"')


def rights_of(project, role):
    """What the role may do in the schema ease, as pairs of an object's name and a privilege."""
    rights = """SELECT relname, privilege FROM pg_class, unnest('{SELECT, INSERT, UPDATE, DELETE}'::text[]) AS privilege
                WHERE relnamespace = 'ease'::regnamespace AND relkind IN ('r', 'v', 'S')
                  AND has_table_privilege(%s, oid, privilege)
                UNION SELECT proname, 'EXECUTE' FROM pg_proc
                WHERE pronamespace = 'ease'::regnamespace AND has_function_privilege(%s, oid, 'EXECUTE')"""
    return set(project.sql(rights, role, role))
