-- For pg_regress: loads the oracle and its generators without echoing them.
\set ECHO none
\ir oracle.sql
\ir random_fleet.sql
\ir random_bookings.sql
SET jit = off;
\set ECHO all
