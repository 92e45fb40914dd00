-- The readers of inventories and of load reports.
\i src/connect/import/node_documents.sql
\i src/connect/import/imported_terms.sql
\i src/connect/import/imported_devices.sql
\i src/connect/import/import.sql
DROP FUNCTION nodegroup._read_nodes(text, text);
\i src/index/report_load.sql
