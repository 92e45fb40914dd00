-- Load passes, so it makes a request busy and never impossible.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, public;
\pset format unaligned
\pset tuples_only on
SELECT register_node('n1', '{"os": "linux", "rack": "r1"}', 'cpus=8', '{"load_avg": 20, "heat": 90}');
SELECT register_node('n2', '{"os": "linux", "rack": "r1"}', 'cpus=8', '{"load_avg": 20}');
SELECT filter, detail FROM unnest(ARRAY[
    'np_load_avg < 1.75', 'heat < 70', 'metrics_age > 1e6', 'mem_free > 1GiB', 'load_avg is null', 'not load_avg > 1',
    'cpus - load_avg > 0', 'os = ''aix'' or load_avg < 1', 'if(load_avg < 1, true, false)',
    'os = ''aix'' and load_avg < 1', 'not (os = ''linux'' or load_avg > 1)', 'cpus > 8 and heat < 70']) AS filter,
    explain(request(filter => filter))
WHERE step = 'verdict';

-- The other rules still count. With load, "all" may come to mean one node.
SELECT keys, detail FROM unnest(ARRAY['{"nodes": 3}', '{"nodes": 2}', '{"parts": [{}, {}]}',
                                      '{"nodes": "all", "max_per": {"rack": 1}}']::jsonb[]) AS keys,
    explain(keys || '{"filter": "load_avg < 1"}')
WHERE step = 'verdict';

\set VERBOSITY sqlstate
SELECT * FROM reserve('{"filter": "load_avg < 1", "start": "earliest", "duration": "1 hour"}');
SELECT add_dag('d'), add_job('d', 'j', request => '{"filter": "load_avg < 1", "duration": "1 hour"}');
SELECT job, outcome FROM schedule();
SELECT reservation AS id FROM reserve('{"filter": "load_avg < 30", "duration": "1 day"}') \gset
SELECT set_available('n1', false), report_load('n1', '{"load_avg": 40}'), report_load('n2', '{"load_avg": 40}');
SELECT * FROM repair(:id);
DROP EXTENSION nodegroup;
