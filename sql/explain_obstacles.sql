-- explain names the bookings whose claims clash with the request's, and no others.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
\pset format unaligned
CREATE FUNCTION pg_temp.at(hour int, request jsonb) RETURNS jsonb
RETURN jsonb_build_object('start', format('2100-01-01 %s:00Z', hour), 'duration', '1 hour') || request;
CREATE FUNCTION pg_temp.in_the_way(request jsonb) RETURNS text LANGUAGE sql
RETURN (SELECT string_agg(concat(coalesce(data ->> 'name', step), ':', data ->> 'hosts'), ' ')
        FROM explain(request) WHERE step IN ('reservation', 'maintenance', 'unavailable'));

SELECT count(register_node(h, jsonb_build_object('rack', left(h, 1)), 'cpus=4,gpus=1')) FROM hostlist('a[1-3],b[1-3]') h;
SELECT count(*) FROM (VALUES
    ('gpu', 1, '{"hosts": "a1", "per_node": "gpus=1"}'), ('cpus', 1, '{"hosts": "a1", "per_node": "cpus=3"}'),
    ('between', 2, '{"hosts": "a1"}'), ('small', 3, '{"hosts": "a1", "per_node": "cpus=1"}'),
    ('rack', 1, '{"hosts": "b[1-2]", "nodes": 2, "exclusive": ["rack"]}')) v (name, hour, request),
    reserve(pg_temp.at(hour, request::jsonb), name);
SELECT count(*) FROM maintenance('a2', '[2100-01-01 01:00Z, 2100-01-01 02:00Z)');

SELECT request, pg_temp.in_the_way(pg_temp.at(1, request)) FROM unnest(ARRAY[
    '{"hosts": "a1"}',
    '{"hosts": "a1", "per_node": "cpus=2"}',
    '{"hosts": "a1", "per_node": "cpus=1,gpus=1"}',
    '{"hosts": "a1", "per_node": "cpus=1", "filter": "gpus > 0"}',
    '{"hosts": "a1", "every": "2 hours", "until": "2100-01-01 04:00Z"}',
    '{"hosts": "a1", "per_node": "cpus=2", "every": "2 hours", "until": "2100-01-01 04:00Z"}',
    '{"hosts": "a2", "per_node": "cpus=1"}',
    '{"hosts": "a3", "exclusive": ["rack"]}',
    '{"hosts": "b3", "per_node": "cpus=1"}']::jsonb[]) AS request;

DROP FUNCTION pg_temp.in_the_way;
DROP EXTENSION nodegroup;
