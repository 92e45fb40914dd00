-- Attached tables may have been written to since the new library was installed. This comes last,
-- because no table can be altered while a site's deferred checks on it are pending.
INSERT INTO nodegroup._attached_sources (source, mapping, follows, name)
SELECT source, mapping, follows, source::text FROM nodegroup.attachments;

-- Views and foreign tables have missed nothing, and the update runs none of their code.
UPDATE nodegroup._attached_sources s
SET server = (SELECT system_identifier FROM pg_control_system()), relation = s.source
WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = s.source AND tgfoid = 'nodegroup._mirror'::regproc);

DO $$
DECLARE
    attached regclass;
BEGIN
    FOR attached IN
        SELECT s.source FROM nodegroup._attached_sources s JOIN pg_class c ON c.oid = s.source
        WHERE s.server IS NULL AND c.relkind IN ('r', 'p') AND c.relpersistence <> 't' ORDER BY c.oid
    LOOP
        BEGIN
            IF EXISTS (SELECT FROM pg_partition_tree(attached) JOIN pg_class c ON c.oid = relid WHERE c.relkind = 'f') THEN
                RAISE 'a partition is a foreign table';
            END IF;
            PERFORM nodegroup.refresh(attached);
            SET CONSTRAINTS ALL IMMEDIATE;
        EXCEPTION WHEN OTHERS THEN
            INSERT INTO nodegroup._attach_faults SELECT attached, 'the update could not refresh it: ' || SQLERRM
            WHERE NOT EXISTS (SELECT FROM nodegroup._attach_faults WHERE source = attached);
        END;
    END LOOP;
END
$$;
