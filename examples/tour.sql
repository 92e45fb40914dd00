-- Three teams share a small GPU cluster. `make demo` runs this in psql, on a database with no nodes.
SET search_path = public, nodegroup;
SET TimeZone = 'UTC';
\pset footer off

\echo Twelve nodes stand in three racks. Those of rack c have four GPUs, linked in pairs.
SELECT count(register_node(rack || i, jsonb_build_object('rack', rack), 'cpus=64,memory=256GiB')) AS nodes
FROM unnest('{a,b,c}'::text[]) rack, generate_series(1, 4) i;
SELECT set_devices('gpus', 'c[1-4]', jsonb_agg(jsonb_build_object('name', i::text, 'nvlink', i / 2))) AS gpu_nodes
FROM generate_series(0, 3) i \gset
UPDATE nodes SET turnaround = '1 hour';
INSERT INTO forced_terms VALUES ('gpus');

\echo The team vision may hold four nodes at a time. It books three in one rack, and then amends that to four.
INSERT INTO limits (name, account, at_once) VALUES ('vision quota', 'vision', '{"nodes": 4}');
SELECT reservation AS id, hostlist_agg(node) AS nodes
FROM reserve('{"nodes": 3, "same": "rack", "duration": "18 hours"}', 'training', 'vision') GROUP BY 1 \gset training_
SELECT :'training_nodes' AS booked, hostlist_agg(node) AS amended FROM amend(:training_id, '{"nodes": 4}');

\echo A fifth node is idle, but past the limit.
SELECT step, detail FROM explain('{"owner": "vision", "duration": "8 hours"}') WHERE step IN ('verdict', 'cause');

\echo So vision takes the earliest start that its limit allows.
SELECT hostlist_agg(node) AS nodes, date_trunc('minute', lower(during) - now() + '30 seconds') AS starts_in
FROM reserve('{"start": "earliest", "duration": "12 hours"}', 'evaluation', 'vision') GROUP BY during;

\echo The team speech books half a GPU, and two linked GPUs on each of three nodes. It is told which.
SELECT node, devices FROM reserve('{"per_node": "cpus=4,gpus=0.5", "duration": "30 hours"}', 'notebook', 'speech')
UNION ALL
SELECT node, devices FROM reserve('{"nodes": 3, "per_node": "cpus=16,gpus=2", "devices": {"gpus": {"same": ["nvlink"]}},
                                    "duration": "10 hours"}', 'fine-tuning', 'speech');

\echo The team storage books two nodes. One then needs a new disk, and repair replaces it from that time on.
SELECT reservation AS id, min(node) AS node
FROM reserve('{"nodes": 2, "match": {"rack": "b"}, "duration": "40 hours"}', 'benchmark', 'storage') GROUP BY 1 \gset storage_
SELECT maintenance(:'storage_node', tstzrange(now() + '20 hours', now() + '26 hours'), 'new disk') \gset
SELECT count(*) FROM repair(:storage_id) \gset

\echo The calendar of rack b, in hours from now:
SELECT node, round(extract(epoch FROM starts - now()) / 3600) AS starts, round(extract(epoch FROM ends - now()) / 3600) AS ends,
       state, name, owner
FROM calendar(tstzrange(now(), NULL)) WHERE node LIKE 'b%';

\echo Every change is on record.
SELECT reservation, action, owner, nodes FROM events ORDER BY id;
