-- Forced terms.
\i src/placement/forced_terms.sql
