CREATE TABLE public.sites (id int PRIMARY KEY, name text);
CREATE TABLE public.racks (id int PRIMARY KEY, name text, site_id int);
CREATE TABLE public.models (id int PRIMARY KEY, cpus int);
CREATE TABLE public.hosts (id int PRIMARY KEY, name text, rack_id int, model_id int, os int, visits int) WITH (fillfactor = 90);
CREATE TABLE public.cables (host_id int PRIMARY KEY, switch text);
INSERT INTO sites SELECT i, 's' || i FROM generate_series(0, 9) i;
INSERT INTO racks SELECT i, 'r' || i, i % 10 FROM generate_series(0, :n / 40) i;
INSERT INTO models SELECT i, 16 * (i + 1) FROM generate_series(0, 4) i;
INSERT INTO hosts SELECT i, 'h' || i, i / 40, i % 5, 0, 0 FROM generate_series(1, :n) i;
INSERT INTO cables SELECT i, 'sw' || i / 20 FROM generate_series(1, :n) i;
CREATE INDEX ON hosts (rack_id);
CREATE TABLE public.unattached (LIKE hosts INCLUDING ALL) WITH (fillfactor = 90);
INSERT INTO unattached TABLE hosts;
CREATE VIEW public.fleet AS
SELECT h.*, r.name AS rack, s.name AS site, m.cpus, c.switch
FROM hosts h JOIN racks r ON r.id = h.rack_id JOIN sites s ON s.id = r.site_id JOIN models m ON m.id = h.model_id
LEFT JOIN cables c ON c.host_id = h.id;
ANALYZE;
SELECT attach('fleet', '{"name": "name", "key": "id", "capacity": {"cpus": "cpus"},
    "properties": {"rack": "rack", "site": "site", "switch": "switch", "os": "os"},
    "via": {"hosts": {"id": "id"}, "cables": {"host_id": "id"}, "racks": {"id": "rack_id"}}}');
VACUUM (FREEZE, ANALYZE);
CHECKPOINT;
