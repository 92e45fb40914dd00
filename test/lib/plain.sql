-- A few requests beside their meaning in plain SQL, cheap enough to run at every step of a race.
-- All functions are STABLE, so both sides read under the snapshot of the calling statement.
CREATE EXTENSION IF NOT EXISTS nodegroup;
CREATE SCHEMA plain;
INSERT INTO nodegroup.terms (name, kind) VALUES ('rack', 'property'), ('site', 'property');

CREATE FUNCTION plain.add_nodes(first int, last int) RETURNS void LANGUAGE sql AS $$
    INSERT INTO nodegroup.nodes (name, properties, capacity)
    SELECT 'n' || i, jsonb_build_object('rack', 'r' || i / 4, 'site', 's' || i % 2), 'cpus=4'
    FROM generate_series(first, last) i;
    INSERT INTO nodegroup.metrics (node_id, metrics)
    SELECT id, jsonb_build_object('load_avg', i % 7)
    FROM generate_series(first, last) i JOIN nodegroup.nodes ON name = 'n' || i;
$$;

CREATE FUNCTION plain.move(node text, rack text) RETURNS void LANGUAGE sql AS $$
    UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object('rack', rack)
    WHERE name = node
$$;

CREATE VIEW plain.nodes AS
    SELECT n.id, n.name, properties ->> 'rack' COLLATE "C" AS rack,
           properties ->> 'site' COLLATE "C" AS site, held.node_id IS NULL AS idle,
           CASE WHEN closed THEN 0
                ELSE greatest((capacity::jsonb -> 'cpus')::float8 - coalesce(cpus, 0), 0) END AS free
    FROM nodegroup.nodes n LEFT JOIN (
        SELECT node_id, bool_or(exclusive OR maintenance) AS closed,
               sum((share::jsonb -> 'cpus')::float8) AS cpus
        FROM nodegroup.allocations WHERE during @> statement_timestamp() GROUP BY node_id
    ) held ON held.node_id = n.id
    WHERE available;

CREATE FUNCTION plain.differ(what text, actual text[], expected text[]) RETURNS text LANGUAGE sql
RETURN CASE WHEN actual <> expected THEN format('%s gave %s, not %s', what, actual, expected) END;

-- NULL if all is well.
CREATE FUNCTION plain.mismatch(with_metrics boolean DEFAULT true) RETURNS text
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    found text := coalesce(
        plain.differ('groups',
            ARRAY(SELECT concat_ws(' ', group_key ->> 'rack', group_key ->> 'site', eligible, nodes[1])
                  FROM nodegroup.groups(1, '{rack,site}')),
            ARRAY(SELECT concat_ws(' ', rack, site, count(*), (array_agg(name ORDER BY id))[1])
                  FROM plain.nodes WHERE idle AND rack IS NOT NULL AND site IS NOT NULL
                  GROUP BY rack, site ORDER BY count(*), rack, site)),
        plain.differ('pick',
            ARRAY(SELECT node FROM nodegroup.pick(2, '{rack}')),
            ARRAY(SELECT unnest(names[:2]) FROM (
                SELECT array_agg(name ORDER BY id) AS names FROM plain.nodes
                WHERE idle AND rack IS NOT NULL GROUP BY rack HAVING count(*) >= 2
                ORDER BY count(*), rack LIMIT 1) tightest)),
        plain.differ('rank_nodes by cpus',
            ARRAY(SELECT concat(node, ' ', score) FROM nodegroup.rank_nodes('cpus')),
            ARRAY(SELECT concat(name, ' ', free) FROM plain.nodes ORDER BY free, id)));
BEGIN
    IF found IS NOT NULL OR NOT with_metrics THEN
        RETURN found;
    END IF;
    RETURN plain.differ('rank_nodes by load',
        ARRAY(SELECT concat(node, ' ', score) FROM nodegroup.rank_nodes('load_avg')),
        ARRAY(SELECT concat(name, ' ', (metrics -> 'load_avg')::float8)
              FROM nodegroup.nodes LEFT JOIN nodegroup.metrics ON node_id = id
              WHERE available ORDER BY (metrics -> 'load_avg')::float8, id));
END $$;

CREATE FUNCTION plain.check(with_metrics boolean DEFAULT true) RETURNS void
    LANGUAGE plpgsql STABLE AS $$
DECLARE
    found text := plain.mismatch(with_metrics);
BEGIN
    IF found IS NOT NULL THEN
        RAISE '%', found;
    END IF;
END $$;

CREATE FUNCTION plain.build() RETURNS bigint LANGUAGE sql AS $$
    SELECT build FROM nodegroup.shared_indexes s JOIN pg_database d ON d.oid = s.database
    WHERE datname = current_database()
$$;

-- Each instant at which a node has more booked than it has, or an exclusive booking has company.
CREATE VIEW plain.overbooked AS
    SELECT a.node, lower(a.during) AS at
    FROM nodegroup.allocations a JOIN nodegroup.nodes n ON n.id = a.node_id, LATERAL (
        SELECT sum((b.share::jsonb -> 'cpus')::numeric) AS cpus, bool_or(b.exclusive) AS exclusive,
               count(DISTINCT b.reservation) AS reservations
        FROM nodegroup.allocations b
        WHERE b.node_id = a.node_id AND b.during @> lower(a.during) AND NOT b.maintenance) held
    WHERE held.cpus > (n.capacity::jsonb -> 'cpus')::numeric OR held.exclusive AND reservations > 1;
