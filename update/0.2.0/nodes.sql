-- Nodes, metrics and the vocabulary.
\i src/tables/group_maintenance.sql
\i src/tables/vocabulary_checks.sql
\i src/tables/vocabulary_changes.sql
\i src/tables/topology.sql
