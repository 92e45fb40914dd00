-- openings lists exactly the starts at which pick finds a placement.
CREATE EXTENSION nodegroup;
\getenv source PG_ABS_SRCDIR
\set oracle :source /test/lib/load_oracle.sql
\i :oracle
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\pset format unaligned
\set SHOW_CONTEXT never

INSERT INTO nodes (name, properties, capacity) VALUES ('a', '{"rack": "x"}', 'cpus=8'), ('b', '{"rack": "x"}', 'cpus=8');
SELECT count(*) FROM reserve('{"hosts": "a", "start": "2140-01-04 10:00", "end": "2140-01-04 12:00", "per_node": "cpus=6"}');
SELECT FROM maintenance('b', '[2140-01-04 13:00, 2140-01-04 15:00)');
SELECT keys, regexp_replace(openings('{"nodes": 2, "duration": "1 hour"}' || keys, '[2140-01-04 08:00, 2140-01-04 18:00)')::text,
                            '2140-01-04 |:00\+00|"', '', 'g') AS starts
FROM unnest(ARRAY[
    '{}', '{"duration": null}', '{"duration": "infinity"}', '{"per_node": "cpus=2"}', '{"nodes": 3}', '{"nodes": 1}',
    '{"nodes": null, "total": "cpus=9"}', '{"start": "2001-01-01"}', '{"start": "earliest", "max_wait": "1 minute"}',
    '{"not_before": "2140-01-04 08:30", "deadline": "2140-01-04 17:00"}', '{"duration": null, "end": "2140-01-04 13:00"}',
    '{"otherwise": [{"duration": "30 minutes"}]}', '{"suppose": {"released": [1]}}', '{"filter": "total(cpus) = 8"}']::jsonb[]) AS keys;
SELECT during, openings('{"nodes": 2, "duration": "1 hour"}', during)
FROM unnest('{"[2140-01-04 12:00,)", "(2140-01-04 12:00, 2140-01-04 15:00]", "[2001-01-01, 2002-01-01)", empty}'::tstzrange[]) AS during;
SELECT openings('{}', NULL) = tstzmultirange(tstzrange(statement_timestamp(), NULL)) AS from_now_on,
       openings(NULL, NULL) IS NULL AS no_request;

\set VERBOSITY sqlstate
SELECT openings('{"duration": "1 hour", "every": "1 day", "not_before": "2140-01-01", "until": "2140-02-01"}', NULL);
SELECT openings('{"parts": [{"filter": "cpus > 2"}]}', NULL);
INSERT INTO load_adjustments VALUES ('load_avg', 1, '5 minutes');
SELECT openings('{"filter": "np_load_avg < 1"}', NULL);
TRUNCATE load_adjustments;
SET nodegroup.search_budget = 0;
INSERT INTO nodes (name, capacity) SELECT 'bin' || i, 'slots=100' FROM generate_series(1, 3) i;
SELECT openings(jsonb_build_object('share_nodes', true, 'parts', jsonb_agg(jsonb_build_object('per_node', 'slots=' || size))), NULL)
FROM unnest('{31,33,35,37,39,26,27,28,44}'::int[]) size;
RESET nodegroup.search_budget;
\set VERBOSITY default

-- Bookings and durations are whole hours, so the answer can change only on the hour. Each hour is
-- tried, with the microseconds beside it and the half hour after it.
CREATE TABLE oracle.outcomes (kind text, agrees boolean, stretches int, request jsonb);
CREATE PROCEDURE oracle.try_openings(fleets int, size int, most int, spread int) LANGUAGE plpgsql AS $$
DECLARE
    base constant timestamptz := '2140-01-04';
    request jsonb;
    found tstzmultirange;
BEGIN
    FOR fleet IN 1 .. fleets LOOP
        DELETE FROM reservations;
        DELETE FROM nodes;
        PERFORM oracle.add_nodes(1, size, spread);
        UPDATE nodes SET turnaround = oracle.hours(oracle.draw(3)) WHERE fleet % 2 = 0;
        FOR step IN 1 .. 2 * size LOOP
            PERFORM try_reserve(oracle.random_booking(size, most) - 'hosts' - 'filter' - 'otherwise'
                                || request(start => base + oracle.hours(oracle.draw(16)), duration => oracle.hours(1 + oracle.draw(3))));
        END LOOP;
        PERFORM maintenance('n' || 1 + oracle.draw(size), oracle.random_window(base));
        COMMIT;
        FOR step IN 1 .. 20 LOOP
            request := oracle.random_booking(size, most) - 'filter' - 'hosts' - 'otherwise'
                || oracle.one_of('[{"duration": "1 hour"}, {"duration": "2 hours"}, {"duration": "3 hours"}, {}, {"duration": "infinity"},
                                   {"end": "2140-01-04 12:00"}, {"duration": "1 hour", "deadline": "2140-01-04 15:00"}]')
                || oracle.one_of('[{}, {}, {}, {"max_per": {"switch": 2}}, {"nodes": null, "total": "cpus=14", "per_node": null},
                                   {"nodes": "all", "max_per": {"rack": 2}}, {"nodes": "all", "same": "switch", "max_groups": {"rack": 1}},
                                   {"nodes": null, "per_node": null, "parts": [{"nodes": 2}, {"per_node": "cpus=2", "exclusive": ["rack"]}]},
                                   {"otherwise": [{"same": null}]}]');
            found := openings(request, tstzrange(base - interval '2 hours', base + interval '20 hours'));
            INSERT INTO oracle.outcomes
            SELECT CASE WHEN request ->> 'nodes' = 'all' THEN 'all' WHEN request ?| '{max_per,total,parts}' THEN 'shape' ELSE 'plain' END,
                   bool_and((found @> start) = CASE WHEN start >= (request ->> 'end')::timestamptz
                                                      OR start + interval '1 hour' > (request ->> 'deadline')::timestamptz THEN false
                                                    ELSE EXISTS (SELECT FROM pick(request || request(start => start))) END),
                   (SELECT count(*) FROM unnest(found)), request
            FROM generate_series(base - interval '1 hour', base + interval '19 hours', '1 hour') AS tick,
                 unnest('{-1 microsecond, 0, 1 microsecond, 30 minutes}'::interval[]) AS shift, LATERAL (VALUES (tick + shift)) AS t (start);
        END LOOP;
    END LOOP;
END $$;
SELECT FROM setseed(0.19);
CALL oracle.try_openings(25, 8, 3, 2);
CALL oracle.try_openings(8, 24, 8, 3);
SELECT request AS differs FROM oracle.outcomes WHERE NOT agrees;
SELECT kind, count(*) > 100 AS many, count(*) FILTER (WHERE stretches > 1) > 10 AS some_have_gaps FROM oracle.outcomes GROUP BY kind ORDER BY kind;

-- A large group is sampled first.
TRUNCATE nodes, reservations, allocations;
INSERT INTO nodes (name) SELECT 'n' || i FROM generate_series(1, 600) i;
SELECT count(*) FROM generate_series(0, 11) i,
     reserve(request(nodes => 600 - i, start => timestamptz '2140-01-04' + oracle.hours(i * 7 % 12), duration => '1 hour'));
SELECT regexp_replace(openings('{"nodes": 9, "duration": "1 hour"}', '[2140-01-04, 2140-01-04 13:00)')::text, '2140-01-04 |:00\+00|"', '', 'g');

-- The time from a booking's start to that of a request need not fit into 64 bits.
TRUNCATE nodes, reservations, allocations;
INSERT INTO nodes (name) VALUES ('n1');
SELECT node FROM reserve('{"end": "294000-01-01"}');
UPDATE allocations SET during = tstzrange('4000-01-01 BC', upper(during));
SELECT lower(openings('{"duration": "1 day"}', '[293999-01-01, 294000-06-01)')) = '294000-01-01' AS opens_after_it;
SELECT lower(during) = '294000-01-01' AS starts_after_it FROM pick('{"start": "earliest", "not_before": "293000-01-01", "duration": "1 day"}');

SET client_min_messages = warning;
DROP SCHEMA oracle CASCADE;
DROP EXTENSION nodegroup;
