-- Accounts, limits and pools.
\i src/caps/accounts.sql
\i src/caps/caps.sql
\i src/caps/cap_status.sql
