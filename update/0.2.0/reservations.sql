-- Reservations and the views on them.
\i src/reservation/reserve.sql
\i src/reservation/conflicts.sql
\i src/console/status.sql
\i src/console/report.sql
