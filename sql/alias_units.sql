-- An alias's unit applies to bare numbers only, wherever an amount is written.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
INSERT INTO aliases (name, term, unit) VALUES ('freemib', 'mem_free', 'MiB'), ('sysmib_mem', 'memory', 'MiB');

SELECT register_node('n1', capacity => 'RealMemory=1048576,TotalDisk=104857604', metrics => '{"FreeMiB": "2GiB"}');
SELECT register_node('n2', capacity => 'RealMemory=1024', metrics => '{"FreeMiB": "2048"}');
SELECT register_node('n3', capacity => 'RealMemory=2GiB');
INSERT INTO nodes (name, capacity) VALUES ('n3', 'TotalDisk=500MiB');
UPDATE nodes SET capacity = '{"ram_gb": "64GiB"}'::jsonb;
SELECT name, capacity, metrics FROM nodes JOIN metrics ON node_id = id ORDER BY id;

SELECT request -> 'per_node', node, share
FROM unnest(ARRAY['{"per_node": "RealMemory=2GiB"}', '{"per_node": {"RealMemory": "2GiB"}}',
                  '{"per_node": {"RealMemory": 2048}}',
                  request(per_node => 'RealMemory=2048'::resources),
                  request(per_node => 'sysmib_mem=2048'::resources),
                  jsonb_build_object('per_node', 'RealMemory=2048'::resources)]) AS request,
     pick(request);
SELECT request(per_node => 'RealMemory=512MiB'::resources);

SELECT filter, node
FROM unnest(ARRAY['RealMemory >= 2048 and disk > 1GiB', 'RealMemory * 1MiB >= 2GiB']) AS filter,
     rank_nodes('0', filter);
SELECT node FROM rank_nodes('0', 'RealMemory >= 2GiB');
\set VERBOSITY sqlstate
SELECT node FROM rank_nodes('0', '2 * 1GiB < total(RealMemory)');
SELECT node FROM rank_nodes('0', 'RealMemory in (1, 1GiB)');
SELECT node FROM rank_nodes('FreeMiB - 1GiB');
DROP EXTENSION nodegroup;
