"""A search of everything that the pipeline keeps."""

import pyarrow.parquet as pq


def traces(project, text):
    """The files and tables that hold the text, in any case."""
    text = text.lower()
    found = []
    for path, content in project.stored_files().items():
        readable = str(pq.read_table(path).to_pydict()) if path.suffix == ".parquet" else content.decode("latin-1")
        if text in readable.lower():
            found.append(path)
    tables = project.column(
        """SELECT oid::regclass::text FROM pg_class WHERE relkind = 'r' AND relnamespace IN (
               SELECT relnamespace FROM pg_class WHERE relname = 'ease_schema_version')"""
    )
    for name in tables:
        if project.sql(f"SELECT FROM {name} AS t WHERE strpos(lower(t::text), %s) > 0", text):
            found.append(name)
    return found
