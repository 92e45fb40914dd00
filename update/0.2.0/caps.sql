-- Accounts, limits and pools.
\i src/caps/accounts.sql
