-- Labels, forced terms and preemption.
\i src/request/labels.sql
\i src/placement/search/forced_terms.sql
\i src/placement/victims.sql
