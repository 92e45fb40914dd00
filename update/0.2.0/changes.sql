-- Changing a booking. The library needs the new columns, so this comes before any step that calls it.
DO $$
DECLARE
    taken record;
BEGIN
    FOR taken IN
        SELECT attrelid::regclass AS relation, attname FROM pg_attribute
        WHERE (attrelid, attname) IN (('nodegroup.allocations'::regclass, 'past_owner'),
                                      ('nodegroup.allocations'::regclass, 'turnaround'),
                                      ('nodegroup.nodes'::regclass, 'turnaround'),
                                      ('nodegroup.allocations'::regclass, 'devices'),
                                      ('nodegroup.nodes'::regclass, 'devices'),
                                      ('nodegroup.reservations'::regclass, 'overruns_at'),
                                      ('nodegroup.reservations'::regclass, 'pooled'))
           OR attrelid = 'nodegroup.reservations'::regclass AND attname IN ('preemptible', 'preempted_at')
           OR attrelid = 'nodegroup.dags'::regclass AND attname IN ('owner', 'throttles')
           OR attrelid = 'nodegroup.jobs'::regclass
              AND attname IN ('submitted_at', 'attempt', 'max_attempts', 'labels', 'category', 'submitted_by')
    LOOP
        RAISE duplicate_column USING
            MESSAGE = format('nodegroup 0.2.0 needs the name of the column "%s" that was added to %s', taken.attname, taken.relation),
            HINT = 'Rename that column, and update again.';
    END LOOP;
END
$$;
\i src/tables/later_columns.sql
\i src/reservation/change/changes.sql
