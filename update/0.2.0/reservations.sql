-- Reservations and the views on them.
DROP TRIGGER guard_updated ON nodegroup.allocations;
\i src/reservation/write/triggers.sql
\i src/reservation/reserve.sql
\i src/tables/foreign_keys.sql
\i src/reservation/maintenance.sql
\i src/reservation/conflicts.sql
\i src/console/status.sql
\i src/console/report.sql
DROP FUNCTION nodegroup._conflicts(bigint[]), nodegroup._match_rules(jsonb, integer), nodegroup._held_nodes();
