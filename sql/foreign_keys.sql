CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\set SHOW_CONTEXT never
\pset format unaligned
\pset tuples_only on

-- No write leaves a row that refers to nothing.
INSERT INTO metrics (node_id, metrics) VALUES (1, '{"load_avg": 99}');
\echo :LAST_ERROR_SQLSTATE
SELECT register_node('n1', metrics => '{"load_avg": 1}');
UPDATE metrics SET node_id = 2;
SELECT reservation FROM reserve('{"duration": "1 hour"}');
INSERT INTO allocations (reservation, node, during) VALUES (2, 'n1', '[2200-01-01,2200-01-02)');
UPDATE allocations SET reservation = 2;
UPDATE reservations SET id = DEFAULT;
SELECT add_dag('d'), add_job('d', 'a'), add_job('d', 'b', parents => '{a}');
UPDATE jobs SET reservation = 2;
INSERT INTO dependencies VALUES ('e', 'a', 'b');
UPDATE dependencies SET parent = 'c';

-- A job forgets a deleted reservation, and so cannot release the next one with that id.
UPDATE jobs SET state = 'running', reservation = 1 WHERE name = 'a';
DELETE FROM reservations;
ALTER SEQUENCE reservations_id_seq RESTART;
SELECT reservation FROM reserve('{"duration": "1 hour"}');
SELECT finish_job('d', 'a');
SELECT count(*) FROM reservation_status;

-- Renames follow one another within a statement, but a job cannot be renamed with its sub-DAG.
SELECT add_job('d', 'x', subdag => 'a'), add_job('d', 'y', parents => '{x}', subdag => 'a');
UPDATE jobs SET name = name || '2' WHERE name IN ('a', 'a/x');
UPDATE jobs SET name = name || '2' WHERE subdag IS NULL;
SELECT parent, child FROM dependencies ORDER BY 1;

-- A node's history outlives it, and no later node gets it.
SELECT release(1), register_node('n2');
TRUNCATE nodes RESTART IDENTITY;
SELECT register_node('new');
SELECT node, node_id FROM allocations;
DELETE FROM nodes;
ALTER SEQUENCE nodes_id_seq RESTART;
SELECT register_node('other');
INSERT INTO nodes (id, name) OVERRIDING SYSTEM VALUE VALUES (1, 'n1');
TRUNCATE nodes, reservations RESTART IDENTITY;
SELECT register_node('first');

-- A restore may bring the load of no node, which no later node gets.
SET check_function_bodies = false;
SELECT set_config('search_path', '', false);
INSERT INTO nodegroup.metrics VALUES (2, '2100-01-01', '{"load_avg": 99}'), (3, '2100-01-01', '{"load_avg": 3}');
INSERT INTO nodegroup.nodes (id, name) OVERRIDING SYSTEM VALUE VALUES (3, 'restored');
DO $$ BEGIN INSERT INTO nodegroup.metrics (node_id) VALUES (4); END $$;
RESET check_function_bodies;
SET search_path = nodegroup;
SELECT register_node('second');
INSERT INTO nodes (id, name) OVERRIDING SYSTEM VALUE VALUES (3, 'again') ON CONFLICT DO NOTHING;
SELECT node, score FROM rank_nodes('load_avg');

-- A statement looks each referenced row up once for the key, and once for its event.
INSERT INTO nodes (id, name) OVERRIDING SYSTEM VALUE SELECT n, 'many' || n FROM generate_series(101, 116) AS n;
INSERT INTO reservations (during) VALUES ('[2200-01-01,2200-01-02)');
BEGIN;
SELECT pg_stat_get_xact_numscans('reservations_pkey'::regclass) AS before \gset
INSERT INTO allocations (reservation, node, during) SELECT 1, name, '[2200-01-01,2200-01-02)' FROM nodes;
SELECT pg_stat_get_xact_numscans('reservations_pkey'::regclass) - :before;
COMMIT;

DROP EXTENSION nodegroup;
