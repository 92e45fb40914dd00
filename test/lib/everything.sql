-- Rows in every table of the extension, on top of plain.sql and its twelve nodes.
INSERT INTO nodegroup.aliases (name, term) VALUES ('cabinet', 'rack');
INSERT INTO nodegroup.forced_terms VALUES ('vlan');
INSERT INTO nodegroup.accounts VALUES ('ada', 'lab', 2), ('lab', NULL, 1);
INSERT INTO nodegroup.pools VALUES ('licences', 'matlab=2');
INSERT INTO nodegroup.limits (name, account, at_once, hours, period) VALUES ('lab', 'lab', '{"nodes": 4, "matlab": 1}', '{"cpus": 100}', 'month');
INSERT INTO nodegroup.load_adjustments VALUES ('np_load_avg', 0.5, '5 minutes');
SELECT nodegroup.import_nodes(E'name,room\nn3,b');

CREATE TABLE hosts (name text PRIMARY KEY, cpus int);
INSERT INTO hosts VALUES ('attached', 2), ('unusable', -1);
SELECT nodegroup.attach('hosts');
INSERT INTO hosts VALUES ('away', 1);
SELECT nodegroup.set_available('away', false, 'in repair');
DELETE FROM hosts WHERE name = 'away';
CREATE TABLE spares AS SELECT 1 AS id, 'spare' AS name;
CREATE VIEW spare_nodes AS TABLE spares;
SELECT nodegroup.attach('spare_nodes', '{"name": "name", "via": {"spares": {"id": "id"}}}');
CREATE TABLE broken AS SELECT 'broken' AS name, 1 AS cpus;
SELECT nodegroup.attach('broken');
ALTER TABLE broken DROP COLUMN cpus CASCADE;
INSERT INTO broken VALUES ('too late');

SELECT nodegroup.add_dag('dag');
SELECT nodegroup.add_job('dag', 'first', request => '{"hosts": "n12", "duration": "1 day"}');
SELECT nodegroup.add_job('dag', 'second', parents => '{first}');
INSERT INTO nodegroup._ready_jobs VALUES ('dag', 'first', '2020-01-01');

SELECT nodegroup.reserve('{"hosts": "n1", "per_node": "cpus=3", "duration": "infinity"}', 'shrunk');
SELECT nodegroup.reserve('{"hosts": "n2", "duration": "1 day"}', 'drained');
SELECT nodegroup.reserve('{"hosts": "n4", "exclusive": ["rack"], "start": "2100-01-01", "duration": "1 day"}', 'rack');
SELECT nodegroup.reserve('{"hosts": "n8", "start": "2100-01-01", "duration": "1 hour", "every": "1 day",
                           "until": "2100-01-05", "time_zone": "Europe/Paris"}', 'series');
SELECT nodegroup.release(min(reservation)) FROM nodegroup.reserve('{"hosts": "n9", "duration": "1 day"}');

-- States that no booking could be made in, and that a restore must load all the same.
SELECT nodegroup.maintenance('n8', '[2100-01-02, 2100-01-03)');
SELECT nodegroup.group_maintenance('{"rack": "r1"}', '[2101-01-01, 2101-01-02)');
UPDATE nodegroup.nodes SET capacity = 'cpus=2' WHERE name = 'n1';
SELECT nodegroup.reserve('{"hosts": "n8", "start": "2200-01-01", "duration": "1 day", "preemptible": "1 hour"}');
SELECT nodegroup.reserve('{"hosts": "n8", "start": "2200-01-01 02:00", "duration": "1 hour", "preempt": true}');
SELECT nodegroup.set_available('n2', false);
SELECT nodegroup.unregister_node('n9');

-- The rows that a restore brings back to each table, and each sequence's position.
CREATE FUNCTION plain.contents(OUT name text, OUT contents text) RETURNS SETOF record
    LANGUAGE plpgsql AS $$
DECLARE
    relation record;
BEGIN
    FOR relation IN
        SELECT c.oid::regclass AS name, relkind,
               CASE WHEN relname <> 'attachments' THEN extcondition[array_position(extconfig, c.oid)] END AS filter
        FROM pg_class c, pg_extension
        WHERE extname = 'nodegroup' AND relnamespace = extnamespace AND relkind IN ('r', 'S')
          AND relname !~ 'consumer|_event_prunings|_settled_usage|_steady_queue'
        ORDER BY relname
    LOOP
        name := relation.name;
        EXECUTE CASE relation.relkind
            WHEN 'S' THEN format('SELECT last_value FROM %s', name)
            ELSE format('SELECT string_agg(t::text, '' '' ORDER BY t::text) FROM %s t %s', name, relation.filter)
        END INTO contents;
        RETURN NEXT;
    END LOOP;
END $$;
