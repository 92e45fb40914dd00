CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\set SHOW_CONTEXT never
SELECT report() ~ 'No nodes are registered' AS says_so;
SELECT FROM register_node('bare');
SELECT report() ~ 'all nodes.*Nothing is reserved.*1 of 1 free now' AS says_so;
SELECT set_available('bare', false, 'no power');
SELECT report() ~ 'No node is available' AS says_so;

INSERT INTO nodes (name, properties, capacity) VALUES
    ('a1', '{"rack": "a"}', 'cpus=8,memory=8GiB'), ('a2', '{"rack": "a"}', 'cpus=8,memory=8GiB'),
    ('a3', '{"rack": "a"}', 'cpus=8'), ('a4', '{"rack": "a"}', 'cpus=8'), ('a5', '{"rack": "a"}', 'cpus=8'),
    ('b1', '{"rack": "b"}', 'cpus=4'), ('b2', '{"rack": ["b", "c"]}', 'cpus=4'), ('c1', '{"rack": "c"}', 'cpus=4');
SELECT node FROM reserve('{"hosts": "a[1-2]", "nodes": 2, "per_node": "cpus=3,memory=1GiB", "duration": "infinity"}', 'web', 'ana');
SELECT node FROM reserve('{"hosts": "b1", "exclusive": ["rack"], "duration": "infinity"}', 'rack', 'bo');
SELECT node FROM reserve('{"hosts": "a3", "start": "2100-01-01", "duration": "1 hour", "every": "1 day", "until": "2100-01-03"}', 'nightly', 'ci');
SELECT maintenance('a4', '(, 2100-01-01)', 'new disks');
SELECT release(reservation) FROM reserve('{"hosts": "a5", "duration": "1 hour"}');
UPDATE nodes SET capacity = 'cpus=2,memory=8GiB' WHERE name = 'a2';
TABLE node_status;
SELECT id, name, state, starts <= now() AS begun, ends, nodes, hosts FROM reservation_status;
SELECT sum(free) + ('nodes=' || count(*) FILTER (WHERE state = 'idle'))::resources
       = capacity_at(capacity(), statement_timestamp()) AS agrees_with_capacity FROM node_status;
SELECT (regexp_matches(report(), '<h3><span>(.*?)</span><small>(.*?)</small>', 'g')) AS tiles;
SELECT (regexp_matches(report(ahead => '31 days'), '<b>(\w+)</b><br>([^<]*) free now', 'g')) AS charts;
SELECT bar[1] AS node, bar[2] AS state, bar[3] AS place, bar[4] AS title, bar[5] AS label
FROM regexp_matches(_report_node_rows('rack', '[2099-12-31 12:00, 2100-01-01 12:00)'),
                    '<b>(\w+)</b>[^\n]*<i class="(\w+)" style="([^"]*)" title="((?:&#9888;)?[^&]*)[^>]*>([^<]*)', 'g') AS bar;
SELECT row[1] AS rack, regexp_replace(row[2], '<path class=|"|/>', '', 'g') AS layers
FROM regexp_matches(_report_group_rows('rack', '[2099-12-31 12:00, 2100-01-01 12:00)'), '<b>([^<]*)</b></span><svg[^>]*>([^\n]*)</svg>', 'g') AS row;
-- A calendar may be very short and very far ahead.
\set late '[294276-12-31 23:59:59.999997Z, 294276-12-31 23:59:59.999999Z)'
SELECT DISTINCT first_column, end_column FROM _report_entries(:'late');
SELECT * FROM _report_changes(:'late', ARRAY(SELECT id FROM nodes WHERE name IN ('b1', 'b2')), '{0,0}') ORDER BY x;
SELECT report('rakc');
SELECT report(ahead => '1 minute');

-- History is not read.
SET session_replication_role = replica;
WITH made AS (INSERT INTO reservations (during) SELECT tstzrange(t, t + '1 hour')
              FROM generate_series(timestamptz '2001-01-01', '2001-07-01', '1 hour') t RETURNING *)
INSERT INTO allocations (reservation, node, node_id, during) SELECT id, 'a5', 6, during FROM made;
RESET session_replication_role;
ANALYZE nodes, reservations, allocations;
CREATE TEMP VIEW rows_read AS
SELECT sum(seq_tup_read + idx_tup_fetch) AS n FROM pg_stat_xact_user_tables WHERE relname IN ('allocations', 'reservations');
BEGIN;
SELECT n AS before FROM rows_read \gset
SELECT (SELECT count(s::text) FROM node_status s) AS nodes, (SELECT count(s::text) FROM reservation_status s) AS reservations;
SELECT n - :before BETWEEN 1 AND 100 AS read_few FROM rows_read;
COMMIT;
DROP VIEW rows_read;

-- Text stays text wherever it appears.
TRUNCATE nodes, reservations, allocations;
\set hostile '<x y="1" z=''2''>&lt;%s</style>'
SELECT FROM register_node(:'hostile', jsonb_build_object(:'hostile', :'hostile'), 'cpus=2');
SELECT FROM register_node('plain', jsonb_build_object(:'hostile', 'v'), jsonb_build_object(:'hostile', 1)::resources);
SELECT FROM reserve(jsonb_build_object('duration', '1 hour', 'labels', jsonb_build_object(:'hostile', :'hostile')), :'hostile', :'hostile');
SELECT FROM maintenance(:'hostile', '(,)', :'hostile');
SELECT page ~ '<x|y="1|z=''2|>&lt;%s</' AS leaks, page ~* '<script|src=|href=|url\(|@import' AS needs_more,
       regexp_count(page, '&lt;x y=&quot;1&quot; z=&#39;2&#39;&gt;&amp;lt;%s&lt;/style&gt;') AS escaped
FROM report() AS page;
SELECT report() ~ '\{&quot;&lt;x y=' AS shows_labels;
SELECT rows ~ '<x|y="1|z=''2' AS leaks, rows ~ '&lt;x y=' AS escaped FROM _report_group_rows(:'hostile', tstzrange(now(), now() + '1 day')) AS rows;
SELECT hosts FROM reservation_status;

-- A large fleet makes a small page, even with a group for each node.
TRUNCATE nodes, reservations, allocations;
INSERT INTO nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('pdu', i / 40, 'serial', i), 'cpus=8' FROM generate_series(0, 9999) i;
SELECT count(*) FROM generate_series(1, 30) i, reserve(request(nodes => i, duration => '1 hour'));
SELECT page ~ 'Nodes by pdu' AS by_pdu, page ~ 'The 24 largest of 30' AS cut, length(page) < 100000 AS small FROM report() AS page;
SELECT page ~ 'all others</em></span><small>\d+/9600' AS lumped, length(page) < 100000 AS small FROM report('Serial') AS page;
SELECT regexp_count(page, 'viewBox="0 0 240 20"') AS rows, substring(page FROM '<b>(\d+ &ndash; \d+)</b>') AS first FROM report() AS page;

-- Groups come by their text before any digit, then by the first 18 digits that follow, and then by all their text.
TRUNCATE nodes, reservations, allocations;
INSERT INTO nodes (name, properties, available)
SELECT 'n' || i, jsonb_strip_nulls(jsonb_build_object('shelf', value)), i % 2 = 1
FROM jsonb_array_elements('["r10", null, "r", "r9b", "r9", "r09", "r-1", ["r2", "a"], 10, 9, "r9", "R3", null,
                           "r99999999999999999999", "r100000000000000000000"]') WITH ORDINALITY AS listed (value, i);
SELECT place, value, cardinality(ids) AS nodes, cardinality(available_ids) AS available FROM _report_groups('shelf');

-- A node is booked from before it was registered, beside one with the largest id and a past.
TRUNCATE nodes, reservations, allocations;
INSERT INTO nodes (id, name) OVERRIDING SYSTEM VALUE VALUES (9223372036854775807, 'last');
UPDATE nodes SET capacity = 'cpus=2';
SELECT clock_timestamp() AS since \gset
INSERT INTO nodes (id, name) OVERRIDING SYSTEM VALUE VALUES (1000000, 'late');
WITH made AS (INSERT INTO reservations (during) VALUES ('[2001-01-01,)') RETURNING *)
INSERT INTO allocations (reservation, node, during) SELECT id, 'late', during FROM made;
SELECT node, lower(during) = '2001-01-01' AS is_backdated FROM _node_states(:'since') WHERE upper_inf(during) ORDER BY node;

DROP EXTENSION nodegroup;
