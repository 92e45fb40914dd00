-- Rows that release 0.1.0 wrote into each of its tables, and two sources that it attached.
-- They are taken from its pg_dump, and are as frozen as its script.
CREATE TABLE public.broken (
    name text
);
CREATE TABLE public.hosts (
    name text NOT NULL,
    cpus integer
);
COPY nodegroup._attach_faults (source, error) FROM stdin;
public.broken	mapped column "cpus" does not exist
\.
COPY nodegroup._attached_rows (key, source, node_id, copies, error, name) FROM stdin;
unusable	public.hosts	\N	1	capacity must not be negative: cpus=-1	unusable
attached	public.hosts	13	1	\N	\N
broken	public.broken	14	1	\N	\N
\.
COPY nodegroup.aliases (name, term, unit, value, system, core, edition) FROM stdin;
cabinet	rack	\N	\N	\N	f	1
\.
COPY nodegroup.allocations (reservation, node, share, during, exclusive, node_id, maintenance, exclusive_groups, part, tasks, group_key) FROM stdin;
1	n12	cpus=4	["2025-01-01 23:27:49.270434+00","2126-12-08 23:27:49.270434+00")	t	12	f	\N	1	\N	{}
2	n1	cpus=3	["2025-01-01 23:27:49.271929+00",)	f	1	f	\N	1	\N	{}
3	n2	cpus=4	["2100-01-01 00:00:00+00","2100-01-02 00:00:00+00")	t	2	f	\N	1	\N	{}
4	n4	cpus=4	["2100-01-01 00:00:00+00","2100-01-02 00:00:00+00")	t	4	f	{rack}	1	\N	{}
5	n8	cpus=4	["2099-12-31 23:00:00+00","2100-01-01 00:00:00+00")	t	8	f	\N	1	\N	{}
5	n8	cpus=4	["2100-01-01 23:00:00+00","2100-01-02 00:00:00+00")	t	8	f	\N	1	\N	{}
5	n8	cpus=4	["2100-01-02 23:00:00+00","2100-01-03 00:00:00+00")	t	8	f	\N	1	\N	{}
5	n8	cpus=4	["2100-01-03 23:00:00+00","2100-01-04 00:00:00+00")	t	8	f	\N	1	\N	{}
6	n9	cpus=4	["2025-01-01 23:27:49.273161+00","2025-01-01 23:27:49.273345+00")	t	9	f	\N	1	\N	{}
7	n8		["2100-01-02 00:00:00+00","2100-01-03 00:00:00+00")	t	8	t	\N	1	\N	\N
\.
COPY nodegroup.attachments (source, mapping) FROM stdin;
public.hosts	{"name": "name", "capacity": {"cpus": "cpus"}}
public.broken	{"name": "name", "capacity": {"cpus": "cpus"}}
\.
COPY nodegroup.dags (name, priority, scheme) FROM stdin;
dag	0	explicit_plus_dag
\.
COPY nodegroup.dependencies (dag, parent, child, weak) FROM stdin;
dag	first	second	f
\.
COPY nodegroup.jobs (dag, name, priority, request, state, subdag, kind, id, reservation, reason) FROM stdin;
dag	second	0	\N	waiting	\N	job	2	\N	\N
dag	first	0	{"hosts": "n12", "duration": "36500 days"}	running	\N	job	1	1	\N
\.
COPY nodegroup.load_adjustments (metric, per_cpu, decay) FROM stdin;
np_load_avg	0.5	00:05:00
\.
COPY nodegroup.metrics (node_id, reported_at, metrics) FROM stdin;
1	2025-01-01 23:27:49.261375+00	{"load_avg": 1}
2	2025-01-01 23:27:49.261375+00	{"load_avg": 2}
3	2025-01-01 23:27:49.261375+00	{"load_avg": 3}
4	2025-01-01 23:27:49.261375+00	{"load_avg": 4}
5	2025-01-01 23:27:49.261375+00	{"load_avg": 5}
6	2025-01-01 23:27:49.261375+00	{"load_avg": 6}
7	2025-01-01 23:27:49.261375+00	{"load_avg": 0}
8	2025-01-01 23:27:49.261375+00	{"load_avg": 1}
10	2025-01-01 23:27:49.261375+00	{"load_avg": 3}
11	2025-01-01 23:27:49.261375+00	{"load_avg": 4}
12	2025-01-01 23:27:49.261375+00	{"load_avg": 5}
\.
COPY nodegroup.nodes (id, name, properties, capacity, load_scaling, available, reason) FROM stdin;
3	n3	{"rack": "r0", "site": "s1"}	cpus=4	{}	t	\N
4	n4	{"rack": "r1", "site": "s0"}	cpus=4	{}	t	\N
5	n5	{"rack": "r1", "site": "s1"}	cpus=4	{}	t	\N
6	n6	{"rack": "r1", "site": "s0"}	cpus=4	{}	t	\N
7	n7	{"rack": "r1", "site": "s1"}	cpus=4	{}	t	\N
8	n8	{"rack": "r2", "site": "s0"}	cpus=4	{}	t	\N
10	n10	{"rack": "r2", "site": "s0"}	cpus=4	{}	t	\N
11	n11	{"rack": "r2", "site": "s1"}	cpus=4	{}	t	\N
12	n12	{"rack": "r3", "site": "s0"}	cpus=4	{}	t	\N
13	attached	{}	cpus=2	{}	t	\N
14	broken	{}	cpus=1	{}	t	\N
1	n1	{"rack": "r0", "site": "s1"}	cpus=2	{}	t	\N
2	n2	{"rack": "r0", "site": "s0"}	cpus=4	{}	f	\N
15	small	{}	cpus=1,memory=64	{}	t	\N
\.
COPY nodegroup.reservations (id, name, kind, owner, request, during, reason, choice, holds_name, series_start, series_every, series_duration, series_until, series_time_zone) FROM stdin;
1	\N	booking	postgres	{"hosts": "n12", "start": "earliest", "duration": "36500 days"}	["2025-01-01 23:27:49.270434+00","2126-12-08 23:27:49.270434+00")	\N	0	t	\N	\N	\N	\N	\N
2	shrunk	booking	postgres	{"hosts": "n1", "duration": "infinity", "per_node": "cpus=3"}	["2025-01-01 23:27:49.271929+00",)	\N	0	t	\N	\N	\N	\N	\N
3	drained	booking	postgres	{"hosts": "n2", "start": "2100-01-01", "duration": "1 day"}	["2100-01-01 00:00:00+00","2100-01-02 00:00:00+00")	\N	0	t	\N	\N	\N	\N	\N
4	rack	booking	postgres	{"hosts": "n4", "start": "2100-01-01", "duration": "1 day", "exclusive": ["rack"]}	["2100-01-01 00:00:00+00","2100-01-02 00:00:00+00")	\N	0	t	\N	\N	\N	\N	\N
5	series	booking	postgres	{"every": "1 day", "hosts": "n8", "start": "2100-01-01", "until": "2100-01-05", "duration": "1 hour", "time_zone": "Europe/Paris"}	["2099-12-31 23:00:00+00","2100-01-04 00:00:00+00")	\N	0	t	2099-12-31 23:00:00+00	1 day	01:00:00	2100-01-04 23:00:00+00	Europe/Paris
6	\N	booking	postgres	{"hosts": "n9", "duration": "1 day"}	["2025-01-01 23:27:49.273161+00","2025-01-01 23:27:49.273345+00")	\N	0	t	\N	\N	\N	\N	\N
7	\N	maintenance	postgres	\N	["2100-01-02 00:00:00+00","2100-01-03 00:00:00+00")	\N	0	t	\N	\N	\N	\N	\N
\.
COPY nodegroup.terms (name, kind, unit, description, core, edition) FROM stdin;
rack	property	\N	\N	f	1
site	property	\N	\N	f	1
\.
COPY public.broken (name) FROM stdin;
broken
too late
\.
COPY public.hosts (name, cpus) FROM stdin;
attached	2
unusable	-1
\.
SELECT pg_catalog.setval('nodegroup.jobs_id_seq', 2, true);
SELECT pg_catalog.setval('nodegroup.nodes_id_seq', 15, true);
SELECT pg_catalog.setval('nodegroup.reservations_id_seq', 7, true);
ALTER TABLE ONLY public.hosts
    ADD CONSTRAINT hosts_pkey PRIMARY KEY (name);
CREATE TRIGGER nodegroup_rows AFTER INSERT OR DELETE OR UPDATE ON public.broken FOR EACH ROW EXECUTE FUNCTION nodegroup._mirror('{"name": "name", "capacity": {"cpus": "cpus"}}', 'name', 'cpus');
ALTER TRIGGER nodegroup_rows ON public.broken DEPENDS ON EXTENSION nodegroup;
CREATE TRIGGER nodegroup_rows AFTER INSERT OR DELETE OR UPDATE ON public.hosts FOR EACH ROW EXECUTE FUNCTION nodegroup._mirror('{"name": "name", "capacity": {"cpus": "cpus"}}', 'name', 'cpus');
ALTER TRIGGER nodegroup_rows ON public.hosts DEPENDS ON EXTENSION nodegroup;
CREATE TRIGGER nodegroup_statements AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.broken FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._mirror();
ALTER TRIGGER nodegroup_statements ON public.broken DEPENDS ON EXTENSION nodegroup;
CREATE TRIGGER nodegroup_statements AFTER INSERT OR DELETE OR UPDATE OR TRUNCATE ON public.hosts FOR EACH STATEMENT EXECUTE FUNCTION nodegroup._mirror();
ALTER TRIGGER nodegroup_statements ON public.hosts DEPENDS ON EXTENSION nodegroup;
