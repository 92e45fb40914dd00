-- Each NG error's hint is followed here. That must help, and leave what was booked as it was.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET TimeZone = 'UTC';
SET DateStyle = ISO;
\pset format unaligned
\pset tuples_only on

CREATE FUNCTION pg_temp.hint(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE command;
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN SQLSTATE || ' ' || hint;
END $$;

SELECT count(register_node(host, jsonb_build_object('rack', left(host, 1)), 'cpus=8')) FROM hostlist('a[1-3],b1') AS host;
SELECT node FROM reserve('{"nodes": 2, "same": "rack", "end": "2130-01-01"}', 'running');
SELECT node FROM reserve('{"hosts": "a3", "end": "2130-01-02"}', 'neighbour');
SELECT count(*) FROM reserve('{"nodes": 2, "same": "rack", "start": "2130-02-01", "duration": "1 day", "every": "1 week", "until": "2130-02-10"}', 'series');
CREATE TEMP TABLE booked AS TABLE allocations;

-- A new booking.
SELECT pg_temp.hint($$SELECT reserve('{"hosts": "a3", "start": "2129-01-01", "duration": "1 hour"}')$$);
SELECT node FROM pick('{"hosts": "a3", "start": "2130-01-02", "duration": "1 hour"}');
SELECT pg_temp.hint($$SELECT reserve('{"nodes": 4, "same": "rack", "start": "2131-01-01", "duration": "1 hour"}')$$);
SELECT count(*) FROM pick('{"nodes": 4, "start": "2131-01-01", "duration": "1 hour"}');

-- A change is never advised to drop a rule, a node or the rest of a series.
SELECT pg_temp.hint($$SELECT amend(1, '{"nodes": 3}')$$);
SELECT pg_temp.hint($$SELECT amend(1, '{"nodes": 9}')$$);
SELECT pg_temp.hint($$SELECT amend(3, '{"nodes": 4}')$$);
SELECT node FROM pick('{"duration": "1 hour"}');
SELECT pg_temp.hint($$SELECT amend(3, '{"start": "2129-12-31"}')$$);
BEGIN;
SELECT count(*) > 0 FROM amend(3, '{"start": "2130-01-01"}');
ROLLBACK;
SELECT pg_temp.hint($$SELECT extend(1, '2130-03-01')$$);
SELECT count(*) FROM pick('{"start": "2130-01-01", "end": "2130-03-01"}');

-- A repair.
BEGIN;
SELECT set_available('a2', false);
SELECT pg_temp.hint('SELECT repair(1)');
SELECT node FROM pick('{"duration": "1 hour"}');
SELECT FROM release(2);
SELECT node FROM repair(1);
ROLLBACK;
BEGIN;
UPDATE nodes SET properties = '{"rack": "c"}' WHERE name IN ('a2', 'a3');
SELECT pg_temp.hint('SELECT repair(1)');
SELECT node FROM pick('{"duration": "1 hour"}');
ROLLBACK;

-- Limits and pools.
BEGIN;
INSERT INTO limits (name, account, at_once, max_duration) VALUES ('two', 'ada', '{"nodes": 2}', '2 days');
INSERT INTO pools (name, capacity) VALUES ('seats', 'seats=1');
SELECT reservation AS ada FROM reserve('{"start": "2131-01-01", "duration": "1 day", "pooled": "seats=1"}', owner => 'ada') \gset
SELECT pg_temp.hint($$SELECT reserve('{"nodes": 2, "start": "2131-01-01", "duration": "1 hour"}', owner => 'ada')$$);
SELECT count(*) FROM pick('{"nodes": 2, "start": "2131-01-02", "duration": "1 hour", "owner": "ada"}');
SELECT detail FROM explain('{"nodes": 2, "start": "2131-01-01", "duration": "1 hour", "owner": "ada"}') WHERE step = 'verdict';
SELECT pg_temp.hint($$SELECT reserve('{"nodes": 3, "start": "2132-01-01", "duration": "1 hour"}', owner => 'ada')$$);
SELECT count(*) FROM pick('{"nodes": 2, "start": "2132-01-01", "duration": "1 hour", "owner": "ada"}');
SELECT pg_temp.hint($$SELECT reserve('{"start": "2132-01-01", "duration": "3 days"}', owner => 'ada')$$);
SELECT pg_temp.hint($$SELECT reserve('{"start": "2131-01-01", "duration": "1 hour", "pooled": "seats=1"}')$$);
SELECT count(*) FROM pick('{"start": "2131-01-02", "duration": "1 hour", "pooled": "seats=1"}');
SELECT pg_temp.hint(format($$SELECT extend(%s, '2131-01-09')$$, :ada));
SELECT pg_temp.hint(format($$SELECT amend(%s, '{"nodes": 3}')$$, :ada));
UPDATE limits SET max_ahead = '1 year';
SELECT pg_temp.hint($$SELECT reserve('{"nodes": 2, "start": "2131-01-01", "duration": "1 hour"}', owner => 'ada')$$);
ROLLBACK;

-- A search that gives up.
BEGIN;
INSERT INTO nodes (name, capacity) SELECT 'bin' || i, 'slots=100' FROM generate_series(1, 3) i;
SELECT jsonb_build_object('share_nodes', true, 'parts', jsonb_agg(jsonb_build_object('per_node', 'slots=' || size))) AS hard
FROM unnest('{31,33,35,37,39,26,27,28,44}'::int[]) AS size \gset
SET nodegroup.search_budget = 0;
SELECT pg_temp.hint(format('SELECT pick(%L)', :'hard'));
RESET nodegroup.search_budget;
SELECT pg_temp.hint(format('SELECT pick(%L)', :'hard'));
ROLLBACK;

-- A document that asks for nothing.
\set job '<JobDefinition xmlns="http://schemas.ggf.org/jsdl/2005/11/jsdl"><JobDescription><Resources><TotalResourceCount><UpperBoundedRange>%s</UpperBoundedRange></TotalResourceCount></Resources></JobDescription></JobDefinition>'
SELECT pg_temp.hint(format('SELECT translate_job(%L)', format(:'job', 0)));
SELECT pg_temp.hint(format('SELECT translate_job(%L)', format(:'job', 2)));

-- A booking that row security hides must not make the hint name a start that is refused again.
CREATE ROLE regress_booker;
SELECT FROM grant_access('regress_booker', 'booker');
BEGIN;
ALTER TABLE allocations ENABLE ROW LEVEL SECURITY;
CREATE POLICY some_hidden ON allocations USING (reservation <> 2);
SET LOCAL ROLE regress_booker;
SELECT pg_temp.hint($$SELECT reserve('{"hosts": "a3", "start": "2129-01-01", "duration": "1 hour"}')$$);
ROLLBACK;

SELECT count(*) AS lost FROM (TABLE booked EXCEPT TABLE allocations) AS rows;

DROP TABLE booked;
DROP EXTENSION nodegroup;
DROP OWNED BY regress_booker;
DROP ROLE regress_booker;
