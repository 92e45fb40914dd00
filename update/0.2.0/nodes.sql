-- Nodes, metrics and the vocabulary.
\i src/tables/group_maintenance.sql
\i src/tables/nodes/vocabulary_checks.sql
\i src/tables/nodes/vocabulary_changes.sql
\i src/tables/nodes/topology.sql
