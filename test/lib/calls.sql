-- A small site, and a call of everything that reads or writes its tables. The calls use no
-- operator and no unqualified name, so that they mean the same under any search_path.
CREATE SCHEMA trial;
GRANT USAGE ON SCHEMA trial TO PUBLIC;
CREATE ROLE regress_user;

INSERT INTO nodegroup.nodes (name, properties, capacity)
SELECT 'n' || i, jsonb_build_object('rack', 'r' || i % 2, 'row', 'w'), 'cpus=4' FROM generate_series(1, 8) i;
SELECT nodegroup.report_load('n1', '{"load_avg": 1}');
INSERT INTO nodegroup.load_adjustments VALUES ('load_avg', 1, '5 minutes');
SELECT FROM nodegroup.reserve('{"duration": "1 hour", "start": "2100-01-01"}', 'own', 'regress_user');
SELECT FROM nodegroup.reserve('{"duration": "1 hour", "start": "2100-01-01"}', 'other', 'somebody');
SELECT nodegroup.maintenance('n[1-2]', '[2100-01-01, 2100-01-02)');
SELECT nodegroup.add_dag('d'), nodegroup.add_job('d', 'j', 0, '{"duration": "1 hour"}');
SELECT nodegroup.add_job('d', 'k', 0, '{"duration": "1 hour"}', '{j}');
INSERT INTO nodegroup.jobs (dag, name, state) VALUES ('d', 'started', 'running');
CREATE TABLE trial.attached AS SELECT 'a1' AS name, 2 AS cpus;
CREATE TABLE trial.loose AS SELECT 'l1' AS name, 2 AS cpus;
ALTER TABLE trial.attached OWNER TO regress_user;
ALTER TABLE trial.loose OWNER TO regress_user;
SELECT nodegroup.attach('trial.attached', '{"name": "name", "capacity": {"cpus": "cpus"}}');

CREATE TABLE trial.calls (place serial, label text, command text);
INSERT INTO trial.calls (label, command)
SELECT split_part(line, ': ', 1), substr(line, strpos(line, ': ') + 2)
FROM string_to_table(btrim($$
request: SELECT nodegroup.request(nodes => 2, duration => '1 hour')
read_nodes: SELECT * FROM nodegroup.read_nodes('x1 : rack=r1')
read_nodes, JSON: SELECT * FROM nodegroup.read_nodes('{"kind": "Node", "metadata": {"name": "k"}, "status": {"allocatable": {"cpu": "2"}}}', 'kubernetes')
translate_job: SELECT nodegroup.translate_job('#SBATCH -N 2')
pick: SELECT * FROM nodegroup.pick('{"same": ["rack"], "rank": "load_avg"}')
groups: SELECT * FROM nodegroup.groups(2, '{rack}')
rank_nodes: SELECT * FROM nodegroup.rank_nodes('load_avg')
explain: SELECT * FROM nodegroup.explain('{"nodes": 5, "same": ["rack"]}')
pick, supposing: SELECT * FROM nodegroup.pick('{"suppose": {"released": [1], "unavailable": "n1"}}')
openings: SELECT nodegroup.openings('{"nodes": 8, "duration": "1 hour"}', '[2100-01-01, 2100-01-03)')
capacity: SELECT nodegroup.capacity()
capacity, past: SELECT nodegroup.capacity('load_avg > 0', '(,)')
group_usage: SELECT * FROM nodegroup.group_usage('[2100-01-01, 2100-01-02)', '{rack}')
usage: SELECT * FROM nodegroup.usage('[2000-01-01, 2100-01-02)')
calendar: SELECT * FROM nodegroup.calendar('(,)', 'load_avg > 0')
_claimed_times: SELECT * FROM nodegroup._claimed_times(NULL, NULL)
node_history: SELECT node FROM nodegroup.node_history
node_history, delete: DELETE FROM nodegroup.node_history RETURNING node
_node_states: SELECT node FROM nodegroup._node_states('2100-01-01')
_hides_nodes: SELECT nodegroup._hides_nodes()
topology: SELECT * FROM nodegroup.topology()
job_priorities: SELECT * FROM nodegroup.job_priorities('d')
fair_shares: SELECT account, fair_share FROM nodegroup.fair_shares()
job_status: SELECT job, state FROM nodegroup.job_status ORDER BY job
dag_status: SELECT dag, jobs FROM nodegroup.dag_status
verify_index: SELECT nodegroup.verify_index()
report: SELECT nodegroup.report()
node_status: TABLE nodegroup.node_status
reservation_status: TABLE nodegroup.reservation_status
conflicts: TABLE nodegroup.conflicts
bucket_heaps: SELECT FROM nodegroup.bucket_heaps LIMIT 0
_bucket_heaps: SELECT pg_catalog.pg_typeof(pg_catalog.count(*)) FROM nodegroup._bucket_heaps()
_shared_indexes: SELECT pg_catalog.pg_typeof(pg_catalog.count(*)) FROM nodegroup._shared_indexes()
_find_conflicts: SELECT * FROM nodegroup._find_conflicts(1, 1)
_unfinished_group_maintenance: SELECT * FROM nodegroup._unfinished_group_maintenance()
_claimed_node: SELECT * FROM nodegroup._claimed_node(1)
_nestings: SELECT * FROM nodegroup._nestings()
_property_counts: SELECT * FROM nodegroup._property_counts()
_owners_of: SELECT nodegroup._owners_of('{1,2}')
_reason_of: SELECT nodegroup._reason_of(1)
_report_grouping: SELECT nodegroup._report_grouping()
_report_map: SELECT nodegroup._report_map('rack')
_report_groups: SELECT * FROM nodegroup._report_groups('rack')
_report_entries: SELECT * FROM nodegroup._report_entries('[2100-01-01, 2100-01-02)')
_report_changes: SELECT * FROM nodegroup._report_changes('[2100-01-01, 2100-01-02)', '{1,2}', '{0,0}')
_report_node_rows: SELECT nodegroup._report_node_rows('rack', '[2100-01-01, 2100-01-02)')
_report_group_rows: SELECT nodegroup._report_group_rows('rack', '[2100-01-01, 2100-01-02)')
_report_reservations: SELECT nodegroup._report_reservations('[2100-01-01, 2100-01-02)')
_report_capacity: SELECT nodegroup._report_capacity('[2100-01-01, 2100-01-02)')
reserve: SELECT node FROM nodegroup.reserve('{"duration": "1 hour"}', 'new')
try_reserve: SELECT node FROM nodegroup.try_reserve('{"duration": "1 hour", "exclusive": ["rack"]}')
release: SELECT nodegroup.release(1)
extend: SELECT nodegroup.extend(1, '2100-01-01 00:30')
repair: SELECT node FROM nodegroup.repair(1)
try_repair: SELECT node FROM nodegroup.try_repair(1)
amend: SELECT node FROM nodegroup.amend(1, '{"labels": {"ticket": 7}}')
release_nodes: SELECT nodegroup.release_nodes(1, 'n1')
replace_nodes: SELECT node FROM nodegroup.replace_nodes(1, 'n1')
node_ready: SELECT nodegroup.node_ready('n1')
transfer: SELECT nodegroup.transfer(1, current_user)
transfer, to another: SELECT nodegroup.transfer(1, 'somebody')
amend, another's: SELECT node FROM nodegroup.amend(2, '{"labels": {"ticket": 7}}')
reserve, for another: SELECT node FROM nodegroup.reserve('{"duration": "1 hour"}', owner => 'somebody')
try_reserve, for another: SELECT node FROM nodegroup.try_reserve('{"duration": "1 hour"}', owner => 'somebody')
release, another's: SELECT nodegroup.release(2)
extend, another's: SELECT nodegroup.extend(2, '2100-01-01 00:30')
repair, another's: SELECT node FROM nodegroup.repair(2)
register_node: SELECT FROM nodegroup.register_node('n9', '{"rack": "r1"}', 'cpus=1', '{"load_avg": 2}')
register_node, again: SELECT nodegroup.register_node('n3', capacity => 'cpus=1')
unregister_node: SELECT nodegroup.unregister_node('n8')
report_loads: SELECT * FROM nodegroup.report_loads('{"n1": {"load_avg": 2}}')
report_load: SELECT nodegroup.report_load('n1', '{"load_avg": 2}')
set_available: SELECT nodegroup.set_available('n[3-4]', false)
_lock_hosts: SELECT nodegroup._lock_hosts('n3')
_named_nodes: SELECT nodegroup._named_nodes('n3')
import_nodes: SELECT nodegroup.import_nodes('x1 : rack=r1')
import_nodes, with files: SELECT nodegroup.import_nodes('Include a', files => '{"a": "NodeName=x[1-2]\nPartitionName=p Nodes=x1"}')
maintenance: SELECT FROM nodegroup.maintenance('n3', '[2100-01-01,)')
group_maintenance: SELECT FROM nodegroup.group_maintenance('{"rack": "r1"}', '[2100-01-01,)')
attach: SELECT nodegroup.attach('trial.loose')
refresh: SELECT nodegroup.refresh('trial.attached')
detach: SELECT nodegroup.detach('trial.attached')
attach_errors: TABLE nodegroup.attach_errors
add_dag: SELECT nodegroup.add_dag('e')
add_job: SELECT nodegroup.add_job('d', 'l', request => '{"per_node": "cpus=1"}', parents => '{k}')
import_dag: SELECT nodegroup.import_dag('e', 'JOB a a.sub')
schedule: SELECT job, outcome FROM nodegroup.schedule()
finish_job: SELECT nodegroup.finish_job('d', 'started')
hold_job: SELECT nodegroup.hold_job('d', 'k')
requeue_job: SELECT nodegroup.requeue_job('d', 'started')
cancel_job: SELECT nodegroup.cancel_job('d', 'k')
cancel_dag: SELECT nodegroup.cancel_dag('d')
delete_dag: SELECT nodegroup.delete_dag('d')
poll_events: SELECT action FROM nodegroup.poll_events('c')
next_event: SELECT nodegroup.next_event()
events, delete: DELETE FROM nodegroup.events RETURNING action
terms, insert: INSERT INTO nodegroup.terms (name, kind) VALUES ('Pdu', 'property') RETURNING name
aliases, insert: INSERT INTO nodegroup.aliases (name, term) VALUES ('Kerne', 'cpus') RETURNING name
forced_terms, insert: INSERT INTO nodegroup.forced_terms VALUES ('vlan') RETURNING name
nodes, update: UPDATE nodegroup.nodes SET name = pg_catalog.upper(name) RETURNING name
dags, update: UPDATE nodegroup.dags SET name = 'e' RETURNING name
dags, delete: DELETE FROM nodegroup.dags RETURNING name
reservations, delete: DELETE FROM nodegroup.reservations RETURNING name
allocations, insert: INSERT INTO nodegroup.allocations (reservation, node, share, during) VALUES (1, 'n5', 'cpus=4', '[2100-01-01,)') RETURNING node
enable_index: SELECT nodegroup.enable_index()
grant_access: SELECT nodegroup.grant_access('regress_user', 'admin')
$$, E'\n'), E'\n') AS line;

-- The rows that a command gives, or its error. It changes nothing.
CREATE FUNCTION trial.attempt(command text, who text, path text DEFAULT 'pg_catalog') RETURNS text
LANGUAGE plpgsql SET client_min_messages = warning SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    query text := format('WITH t AS (%s) SELECT pg_catalog.array_agg(t)::pg_catalog.text FROM t', command);
    result text;
BEGIN
    EXECUTE format('SET LOCAL ROLE %I; SET LOCAL search_path = %s', who, path);
    EXECUTE query INTO result;
    RAISE SQLSTATE 'UNDO0';
EXCEPTION
    WHEN SQLSTATE 'UNDO0' THEN RETURN coalesce(result, '{}');
    WHEN OTHERS THEN RETURN SQLSTATE || ' ' || SQLERRM;
END $$;
