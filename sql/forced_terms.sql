-- A node that has a forced term serves only the parts that ask for it.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
\pset format unaligned
CREATE FUNCTION pg_temp.taken(request jsonb) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(part || ':' || node, ' ' ORDER BY part, node) FROM pick(request));

INSERT INTO nodes (name, properties, capacity) VALUES
    ('g1', '{"rack": "a"}', 'cpus=8,gpus=2'), ('g2', '{"rack": "a"}', 'cpus=8,gpus=2'),
    ('both', '{"rack": "a", "taint": "ml"}', 'cpus=8,gpus=2'), ('t1', '{"rack": "b", "taint": false}', 'cpus=8'),
    ('n1', '{"rack": "b", "taint": []}', 'cpus=8'), ('n2', '{"rack": "b"}', 'cpus=8,gpus=0');
SELECT report_load('n1', '{"load_avg": 1}');
SELECT node FROM pick(3, '{rack}');

-- An alias, another letter case, a metric and a name that nobody has.
INSERT INTO forced_terms VALUES ('ngpus'), ('Taint'), ('load_avg'), ('unheard_of');
INSERT INTO forced_terms VALUES ('');
SELECT node FROM pick(3, '{rack}');
SELECT * FROM groups(1, '{rack}');
SELECT request, pg_temp.taken(request) FROM unnest(ARRAY[
    '{"nodes": "all"}',
    '{"nodes": "all", "per_node": "gpus=1"}',
    '{"nodes": "all", "per_node": "cpus=1,gpus=0"}',
    '{"nodes": "all", "per_node": {"cpus": 1, "gpus": "[0,1]"}}',
    '{"nodes": "all", "filter": "gpus > 0", "rank": "-gpus"}',
    '{"nodes": "all", "same": "taint"}',
    '{"nodes": "all", "match": {"taint": [false, "ml"]}}',
    '{"nodes": "all", "match": {"taint": "ml"}, "per_node": "gpus=1"}',
    '{"nodes": "all", "hosts": "both,t1,n1"}',
    '{"total": "gpus=4"}',
    '{"total": "gpus=5"}',
    '{"tasks": 4, "per_task": "gpus=1"}',
    '{"parts": [{"nodes": "all"}, {"nodes": 2, "per_node": "gpus=1"}]}',
    '{"parts": [{"nodes": 3}, {"per_node": "gpus=1"}]}',
    '{"match": {"taint": "ml"}, "parts": [{"per_node": "gpus=1"}]}',
    '{"hosts": "g[1-2]", "parts": [{"copies": 2}]}',
    '{"nodes": 3, "otherwise": [{"hosts": "n[1-2],t1"}]}']::jsonb[]) AS request;

-- explain names the terms that rule nodes out.
SELECT step, nodes, detail, data -> 'term' AS term FROM explain('{"nodes": 3}');
SELECT step, nodes, detail FROM explain('{"match": {"rack": "a"}, "per_node": "gpus=1", "nodes": 2}');
SELECT FROM reserve('{"match": {"rack": "a"}, "duration": "1 hour"}');

-- An earliest start waits for the other nodes, also where only an inner part asks for the kept ones.
SELECT node FROM reserve('{"nodes": 2, "start": "2100-01-01", "duration": "1 day"}');
SELECT part, node, lower(during) FROM pick('{"start": "earliest", "not_before": "2100-01-01", "duration": "1 hour"}');
SELECT part, node, lower(during) FROM pick('{"start": "earliest", "not_before": "2100-01-01", "duration": "1 hour",
                                             "parts": [{"nodes": 2}, {"per_node": "gpus=1"}]}');
DELETE FROM reservations;

-- A repair may take what the request asked for, even if the lost share had none of it.
SELECT min(reservation) AS plain FROM reserve('{"nodes": 2, "start": "2100-01-01", "duration": "1 day"}') \gset
SELECT min(reservation) AS ranged FROM reserve('{"per_node": {"cpus": 1, "gpus": "[0,1]"}, "rank": "name <> ''n1''",
                                                 "start": "2100-02-01", "duration": "1 day"}') \gset
SELECT node, share FROM allocations WHERE reservation = :ranged;
SELECT set_available('n[1-2]', false);
\set VERBOSITY sqlstate
SELECT node FROM repair(:plain);
\set VERBOSITY default
SELECT node, share FROM repair(:ranged);
SELECT set_available('n[1-2]', true);

-- Forcing a term breaks no booking.
INSERT INTO forced_terms VALUES ('rack');
TABLE conflicts;
DELETE FROM forced_terms WHERE name = 'rack';
DELETE FROM reservations;

SELECT add_dag('d'), add_job('d', 'two', request => '{"nodes": 2}'), add_job('d', 'one', request => '{}'),
       add_job('d', 'three', request => '{"nodes": 3}'), add_job('d', 'gpu', request => '{"per_node": "gpus=1"}');
SELECT job, outcome FROM schedule();
DELETE FROM dags;
DELETE FROM reservations;

-- A statement reads the table under its own snapshot, and a rollback takes a change back.
BEGIN;
DECLARE earlier CURSOR FOR SELECT count(*) FROM pick('{"nodes": "all"}');
DELETE FROM forced_terms;
FETCH earlier;
SELECT count(*) FROM pick('{"nodes": "all"}');
ROLLBACK;
SELECT count(*) FROM pick('{"nodes": "all"}');

-- Random requests, series and earliest starts agree with the oracle, as the forced terms change.
RESET search_path;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SELECT FROM setseed(0.18);
DO $$
BEGIN
    FOR fleet IN 1 .. 12 LOOP
        DELETE FROM nodegroup.reservations;
        DELETE FROM nodegroup.nodes;
        PERFORM oracle.add_nodes(1, CASE fleet WHEN 12 THEN 300 ELSE 12 END, 2);
        FOR step IN 1 .. CASE fleet WHEN 12 THEN 8 ELSE 20 END LOOP
            DELETE FROM nodegroup.forced_terms;
            INSERT INTO nodegroup.forced_terms SELECT jsonb_array_elements_text(oracle.one_of(
                '[["gpus"], ["gpus"], ["slots"], ["tags"], ["memory"], ["gpus", "slots"], ["gpus", "site"]]'));
            IF oracle.chance(70) THEN
                COMMIT;
            END IF;
            PERFORM oracle.check(oracle.random_request(12, 3));
            CONTINUE WHEN fleet = 12;
            PERFORM oracle.booking_step(12, 3, 2, '2130-01-01', 'UTC');
        END LOOP;
    END LOOP;
END $$;
TABLE oracle.booking_tally;

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup CASCADE;
