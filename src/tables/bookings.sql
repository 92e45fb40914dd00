-- The tables of reservations stand here because the index mirrors them. src/reservation has
-- their triggers and functions.
CREATE TABLE nodegroup.reservations (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text,
    kind text NOT NULL DEFAULT 'booking' CHECK (kind IN ('booking', 'maintenance')),
    owner text NOT NULL DEFAULT CURRENT_USER,
    request jsonb,
    during tstzrange NOT NULL,
    reason text,
    choice integer NOT NULL DEFAULT 0,
    holds_name boolean NOT NULL DEFAULT true,
    series_start timestamptz,
    series_every interval,
    series_duration interval,
    series_until timestamptz,
    series_time_zone text
);
CREATE UNIQUE INDEX reservations_name_key ON nodegroup.reservations (owner, name)
    WHERE name IS NOT NULL AND holds_name;
COMMENT ON TABLE nodegroup.reservations IS 'bookings and maintenance, finished ones included';
COMMENT ON COLUMN nodegroup.reservations.name IS 'unique per owner among unfinished reservations';
COMMENT ON COLUMN nodegroup.reservations.kind IS 'booking or maintenance';
COMMENT ON COLUMN nodegroup.reservations.request IS 'as it was given to reserve';
COMMENT ON COLUMN nodegroup.reservations.during IS 'from the first allocation to the end of the last; empty if none is left';
COMMENT ON COLUMN nodegroup.reservations.reason IS 'why nodes are closed for maintenance';
COMMENT ON COLUMN nodegroup.reservations.choice IS '0, or the number of the otherwise patch that served';
COMMENT ON COLUMN nodegroup.reservations.holds_name IS 'false once it has finished and another has taken its name';
COMMENT ON COLUMN nodegroup.reservations.series_start IS 'the origin of a recurring reservation''s occurrences';
COMMENT ON SEQUENCE nodegroup.reservations_id_seq IS 'numbers reservations';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.reservations', '');
SELECT pg_catalog.pg_extension_config_dump('nodegroup.reservations_id_seq', '');

CREATE TABLE nodegroup.allocations (
    reservation bigint NOT NULL,
    node text COLLATE "C" NOT NULL,
    share nodegroup.resources NOT NULL DEFAULT '',
    during tstzrange NOT NULL,
    exclusive boolean NOT NULL DEFAULT false,
    node_id bigint NOT NULL,
    maintenance boolean NOT NULL DEFAULT false,
    exclusive_groups text[],
    part integer NOT NULL DEFAULT 1,
    tasks integer,
    group_key jsonb,
    PRIMARY KEY (reservation, node_id, part, during)
);
CREATE INDEX allocations_by_end ON nodegroup.allocations
    (coalesce(pg_catalog.upper(during), 'infinity'));
COMMENT ON TABLE nodegroup.allocations IS 'what each reservation holds: a row per part, node and occurrence';
COMMENT ON COLUMN nodegroup.allocations.node IS 'the node''s name, which stays as history when the node is gone';
COMMENT ON COLUMN nodegroup.allocations.exclusive IS 'no other reservation may use the node';
COMMENT ON COLUMN nodegroup.allocations.node_id IS 'the id in nodegroup.nodes';
COMMENT ON COLUMN nodegroup.allocations.maintenance IS 'closes the node, even over other reservations';
COMMENT ON COLUMN nodegroup.allocations.exclusive_groups IS 'properties: no other reservation may use a node that shares a value with this one';
COMMENT ON COLUMN nodegroup.allocations.group_key IS 'the values that the node was chosen for';
SELECT pg_catalog.pg_extension_config_dump('nodegroup.allocations', '');

