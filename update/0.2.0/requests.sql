-- Labels and forced terms.
\i src/request/labels.sql
\i src/placement/forced_terms.sql
