-- The record of what the site has added to the tables, and access to them.
\i src/console/hidden_nodes.sql
\i src/console/additions_watch.sql

-- The steps above may have dropped an addition along with something of ours.
DELETE FROM nodegroup._additions
WHERE (relation, kind, name) NOT IN (SELECT relation, kind, name FROM nodegroup._seen_objects);
SELECT nodegroup._apply_safeguards();
