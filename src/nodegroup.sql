\echo Use "CREATE EXTENSION nodegroup" to load this file. \quit

-- With the schema on the path, a closer overload in it would win over a built-in one.
SET LOCAL search_path = pg_catalog, pg_temp;

-- The types are for everyone. The tables are closed until grant_access opens them.
GRANT USAGE ON SCHEMA nodegroup TO PUBLIC;
