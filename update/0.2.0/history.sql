-- The past of nodes. Those that exist now count as having always been as they are.
\i src/history/past_nodes.sql
\i src/history/group_usage.sql
\i src/reservation/capacity.sql
