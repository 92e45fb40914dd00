\echo Use "ALTER EXTENSION nodegroup UPDATE" to load this file. \quit

-- With the schema on the path, a closer overload in it would win over a built-in one.
SET LOCAL search_path = pg_catalog, pg_temp;

\i src/pg/check_schema.sql
\i update/0.2.0/versions.sql
\i update/0.2.0/existing_additions.sql
\i update/0.2.0/changes.sql
\i update/0.2.0/old_functions.sql
\i update/0.2.0/arguments.sql
\i update/0.2.0/nodes.sql
\i update/0.2.0/devices.sql
\i update/0.2.0/index.sql
\i update/0.2.0/requests.sql
\i update/0.2.0/caps.sql
\i update/0.2.0/reservations.sql
\i update/0.2.0/workflows.sql
\i update/0.2.0/replaced_functions.sql
\i update/0.2.0/inventories.sql
\i update/0.2.0/readers.sql
\i update/0.2.0/history.sql
\i update/0.2.0/calendars.sql
\i update/0.2.0/events.sql
\i update/0.2.0/site_additions.sql
\i src/console/attach_errors.sql
\i src/console/node_history.sql
\i src/console/name_arrays.sql
\i src/console/privileges.sql
\i update/0.2.0/grants.sql
\i update/0.2.0/refresh_sources.sql
