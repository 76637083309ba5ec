-- A request knows its visitor, and what the asker has shown interest in.
SELECT;
