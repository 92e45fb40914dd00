\echo Use "CREATE EXTENSION nodegroup" to load this file. \quit

-- The types are for everyone. The tables are closed until grant_access opens them.
GRANT USAGE ON SCHEMA nodegroup TO PUBLIC;

