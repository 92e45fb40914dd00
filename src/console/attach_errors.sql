-- Under row security, a row with no node is hidden too, as is the cause of missed changes.
-- Either may name a hidden node. The planner keeps the barrier only if the UNION is in a subquery.
-- These small tables are seldom analyzed, so a subquery for each row would have the server compile the plan.
CREATE VIEW nodegroup.attach_errors WITH (security_barrier) AS
SELECT source, key, name, error FROM (
SELECT source::regclass, nullif(key, '') AS key, CASE WHEN key <> '' OR copies = 1 THEN name END AS name, error
FROM nodegroup._attached_rows, pg_catalog.generate_series(1, CASE key WHEN '' THEN copies ELSE 1 END)
WHERE error IS NOT NULL
  AND CASE WHEN NOT pg_catalog.row_security_active('nodegroup.nodes'::regclass) THEN true
           WHEN pg_catalog.has_column_privilege('nodegroup.nodes'::regclass, 'id', 'SELECT')
           THEN nodegroup._sees_node(node_id) END
UNION ALL
SELECT a.source, NULL, NULL, trouble.error
FROM nodegroup.attachments a LEFT JOIN nodegroup._attached_sources s ON s.source = a.source
     LEFT JOIN (SELECT source, pg_catalog.string_agg(DISTINCT error, '; ') AS missed FROM nodegroup._attach_faults
                GROUP BY source) AS faults ON faults.source = a.source
     LEFT JOIN pg_catalog.pg_class c ON c.oid = a.source,
     nodegroup._source_fault(a.source, compares => missed IS NULL) AS fault,
     LATERAL (SELECT CASE
         WHEN s.relation <> a.source AND c.oid IS NULL
             THEN 'the source ' || s.name || ' was not restored, or was dropped; call detach'
         WHEN s.name IS NOT NULL AND c.oid IS NULL
             THEN 'the source ' || s.name || ' was dropped; make it again and attach it, or call detach'
         WHEN fault IS NOT NULL THEN fault
         WHEN missed IS NOT NULL AND pg_catalog.row_security_active('nodegroup.nodes'::regclass)
             THEN 'changes were missed; call refresh'
         WHEN missed IS NOT NULL THEN 'changes were missed (' || missed || '); call refresh'
     END) AS trouble (error)
WHERE trouble.error IS NOT NULL
UNION ALL
SELECT DISTINCT source::regclass, NULL, NULL, 'it has nodes but is not attached; call attach with its mapping, or detach'
FROM nodegroup._attached_rows WHERE source <> ALL (ARRAY(SELECT a.source::oid FROM nodegroup.attachments a))
) AS errors;
COMMENT ON VIEW nodegroup.attach_errors IS 'the rows of attached sources that are skipped, and the sources that are out of step';
