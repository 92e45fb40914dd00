-- Random changes of every kind agree with a plain model of who holds what when.
CREATE EXTENSION nodegroup;
SET search_path = nodegroup, model;
SET timezone = 'UTC';
SET jit = off;
SET nodegroup.turnaround = '1 hour';
\pset format unaligned
\pset tuples_only on

CREATE SCHEMA model;
CREATE TABLE model.hosts (node text, wipe interval);
-- Each node has 4 cpus. Whoever takes it whole, as maintenance does, counts for all of them.
CREATE TABLE model.pieces (id bigint, node text, cpus int, state text, owner text, during tstzrange);
CREATE TABLE model.readiness (node text, at timestamptz);
CREATE TABLE model.outcomes (kind text, accepted boolean);
CREATE VIEW model.holds AS
SELECT p.*, tstzrange(lower(during), least(upper(during) + CASE state WHEN 'maintenance' THEN '0' ELSE wipe END,
                                           (SELECT min(at) FROM readiness r WHERE r.node = p.node AND at >= upper(during)))) AS held
FROM pieces p JOIN hosts USING (node);

CREATE FUNCTION model.draw(n int) RETURNS int LANGUAGE sql RETURN floor(random() * n);
CREATE FUNCTION model.hour(n int) RETURNS timestamptz LANGUAGE sql RETURN timestamptz '2130-01-01' + n * interval '1 hour';
CREATE FUNCTION model.future() RETURNS tstzrange LANGUAGE sql RETURN tstzrange(statement_timestamp(), NULL);
CREATE FUNCTION model.expect(holds boolean, what text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF holds IS NOT TRUE THEN
        RAISE 'the model differs: %', what;
    END IF;
END $$;

-- Whether others leave so many cpus throughout a time. A reservation holds its largest share there.
CREATE FUNCTION model.leaves(asker bigint, host text, wanted int, span tstzrange, minds_maintenance boolean)
RETURNS boolean LANGUAGE sql AS $$
    WITH others AS (SELECT * FROM holds WHERE node = host AND id <> asker AND held && span
                                          AND (minds_maintenance OR state <> 'maintenance'))
    SELECT NOT EXISTS (SELECT FROM others probe
                       WHERE wanted + (SELECT sum(most) FROM (SELECT max(cpus) FROM others WHERE held @> lower(probe.held * span)
                                                              GROUP BY id) AS each (most)) > 4) $$;
CREATE FUNCTION model.has_room(asker bigint, host text, wanted int, span tstzrange) RETURNS boolean LANGUAGE sql
RETURN (SELECT leaves(asker, host, wanted, tstzrange(lower(span), upper(span) + wipe), true) FROM hosts WHERE node = host);

CREATE FUNCTION model.cut(whose bigint, host text, stretch tstzrange) RETURNS void LANGUAGE sql AS $$
    WITH old AS (DELETE FROM pieces WHERE id = whose AND node = coalesce(host, node) RETURNING *)
    INSERT INTO pieces SELECT id, node, cpus, state, owner, unnest(multirange(during) - multirange(stretch * future())) FROM old $$;

-- Takes a returned placement for the reservation's future.
CREATE FUNCTION model.adopt(whose bigint, who text, call text) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM cut(whose, NULL, future());
    EXECUTE format($sql$INSERT INTO pieces
                        SELECT $1, node, cpus, CASE cpus WHEN 4 THEN 'exclusive' ELSE 'shared' END, $2, during * future()
                        FROM %s, CAST(share::jsonb ->> 'cpus' AS int) AS cpus$sql$, call) USING whose, who;
END $$;

CREATE FUNCTION model.cpus_at(whose bigint) RETURNS bigint[] LANGUAGE sql
RETURN ARRAY(SELECT (SELECT coalesce(sum(cpus), 0) FROM pieces WHERE id = whose AND during @> hour(h)) FROM generate_series(-1, 30) h);

CREATE FUNCTION model.compare() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    difference text;
BEGIN
    WITH expected AS (
        SELECT id, node, state, owner, range_agg(during) FROM pieces GROUP BY id, node, state, owner
        UNION ALL
        SELECT id, node, 'cleaning', NULL, range_agg(held) - range_agg(during) FROM holds
        GROUP BY id, node HAVING range_agg(held) <> range_agg(during)
        UNION ALL
        SELECT id, node, cpus::text, NULL, range_agg(during) FROM pieces WHERE state <> 'maintenance' GROUP BY id, node, cpus
    ), shown AS (
        SELECT reservation, node, state, CASE WHEN state IN ('shared', 'exclusive') THEN owner END, range_agg(tstzrange(starts, ends))
        FROM calendar('(,)') GROUP BY 1, 2, 3, 4
        UNION ALL
        SELECT reservation, node COLLATE "default", share::jsonb ->> 'cpus', NULL, range_agg(during) FROM allocations WHERE NOT maintenance GROUP BY 1, 2, 3)
    SELECT string_agg(d::text, E'\n') INTO difference
    FROM ((SELECT 'missing', * FROM expected EXCEPT SELECT 'missing', * FROM shown)
          UNION ALL (SELECT 'extra', * FROM shown EXCEPT SELECT 'extra', * FROM expected)) d;
    PERFORM expect(difference IS NULL, difference);
    PERFORM expect(bool_and(leaves(id, node, cpus, held, false)) IS NOT FALSE, 'overbooked') FROM holds WHERE state <> 'maintenance';
    PERFORM expect(NOT EXISTS (SELECT FROM conflicts), 'conflicts');
    PERFORM expect(abs(coalesce((u.hours::jsonb ->> 'cpus')::numeric, 0) - coalesce(m.hours, 0)) < 0.01, 'usage')
    FROM usage(tstzrange(hour(0), hour(99))) u
         FULL JOIN (SELECT owner, sum(cpus * extract(epoch FROM upper(within) - lower(within)) / 3600) AS hours
                    FROM pieces, LATERAL (SELECT during * tstzrange(hour(0), hour(99))) AS w (within)
                    WHERE state <> 'maintenance' GROUP BY owner) m USING (owner);
END $$;

-- Makes one change in both. `fits` is whether it must succeed, where the model can tell.
CREATE FUNCTION model.step() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    kinds constant text[] := '{reserve,reserve,reserve,reserve,release,release_nodes,extend,extend,amend nodes,amend end,amend start,
                               amend share,replace_nodes,repair,try_repair,transfer,node_ready}';
    kind text := kinds[1 + draw(cardinality(kinds))];
    first constant int := draw(16);
    span tstzrange := tstzrange(hour(first), hour(first + 1 + draw(4)));
    size constant int := 1 + draw(3);
    amount constant int := (ARRAY[1, 2, 3, 4, 4])[1 + draw(5)];
    share constant jsonb := jsonb_build_object('per_node', CASE WHEN amount < 4 THEN 'cpus=' || amount END);
    at_once constant boolean := draw(4) = 0;
    choice constant float8 := random();
    last pieces;
    starts timestamptz;
    before bigint[];
    fits boolean;
    accepted boolean := true;
    made bigint;
BEGIN
    SELECT * INTO last FROM pieces p WHERE state <> 'maintenance' AND during && future()
       AND upper(during) = (SELECT max(upper(during)) FROM pieces WHERE id = p.id)
    ORDER BY md5(choice || node || id) LIMIT 1;
    kind := CASE WHEN last.id IS NULL THEN 'reserve' ELSE kind END;
    starts := min(lower(during)) FROM pieces WHERE id = last.id;
    before := cpus_at(last.id);
    BEGIN
        CASE kind
        WHEN 'reserve' THEN
            span := CASE WHEN at_once THEN tstzrange(statement_timestamp(), hour(size)) ELSE span END;
            fits := count(*) >= size FROM hosts WHERE has_room(0, node, amount, span);
            SELECT min(reservation) INTO made
            FROM reserve(share || jsonb_build_object('nodes', size, 'start', lower(span), 'end', upper(span)), owner => 'ann');
            PERFORM adopt(made, 'ann', '(SELECT * FROM allocations WHERE reservation = $1) a');
            PERFORM expect(count(*) = size AND bool_and(during = span AND cpus = amount), kind) FROM pieces WHERE id = made;
        WHEN 'release', 'release_nodes' THEN
            fits := true;
            span := CASE WHEN size = 1 THEN span ELSE '(,)' END;
            PERFORM CASE kind WHEN 'release' THEN release(last.id, span) ELSE release_nodes(last.id, last.node, span) END;
            PERFORM cut(last.id, CASE kind WHEN 'release_nodes' THEN last.node END, span);
        WHEN 'extend' THEN
            span := tstzrange(upper(last.during), upper(last.during) + size * interval '1 hour');
            fits := bool_and(has_room(id, node, cpus, span)) FROM pieces WHERE id = last.id AND upper(during) = lower(span);
            PERFORM extend(last.id, upper(span));
            UPDATE pieces SET during = during + span WHERE id = last.id AND upper(during) = lower(span);
        WHEN 'amend nodes' THEN
            PERFORM adopt(last.id, last.owner, format('amend($1, %L)', jsonb_build_object('nodes', size)));
            PERFORM expect(count(DISTINCT node) = size, kind) FROM pieces WHERE id = last.id AND upper(during) = upper(last.during);
        WHEN 'amend end' THEN
            PERFORM adopt(last.id, last.owner, format('amend($1, %L)', jsonb_build_object('end', upper(last.during) + '1 hour')));
            PERFORM expect(max(upper(during)) = upper(last.during) + '1 hour', kind) FROM pieces WHERE id = last.id;
        WHEN 'amend start' THEN
            fits := starts > statement_timestamp()
                AND (SELECT count(*) FROM hosts WHERE has_room(last.id, node, last.cpus, span))
                    >= (SELECT count(*) FROM pieces WHERE id = last.id AND upper(during) = upper(last.during));
            PERFORM adopt(last.id, last.owner, format('amend($1, %L)', jsonb_build_object('start', lower(span), 'end', upper(span))));
            PERFORM expect(bool_and(during = span), kind) FROM pieces WHERE id = last.id;
        WHEN 'amend share' THEN
            PERFORM adopt(last.id, last.owner, format('amend($1, %L)', share));
            PERFORM expect(bool_and(cpus = amount), kind) FROM pieces WHERE id = last.id AND upper(during) = upper(last.during);
        WHEN 'replace_nodes' THEN
            PERFORM adopt(last.id, last.owner, format('replace_nodes($1, %L)', last.node));
            PERFORM expect(cpus_at(last.id) = before
                           AND NOT EXISTS (SELECT FROM pieces WHERE (id, node) = (last.id, last.node) AND during && future()), kind);
        WHEN 'repair', 'try_repair' THEN
            span := tstzrange(upper(last.during) - interval '1 hour', upper(last.during));
            INSERT INTO pieces VALUES (maintenance(last.node, span), last.node, 4, 'maintenance', NULL, span);
            FOR last IN SELECT DISTINCT ON (id) * FROM pieces
                        WHERE node = last.node AND during && span AND state <> 'maintenance' ORDER BY id, during DESC LOOP
                before := cpus_at(last.id);
                PERFORM adopt(last.id, (SELECT owner FROM pieces WHERE id = last.id ORDER BY upper(during) DESC LIMIT 1), kind || '($1)');
                IF NOT EXISTS (SELECT FROM pieces WHERE id = last.id AND during && future()) THEN
                    RAISE SQLSTATE 'NG002';
                END IF;
                PERFORM expect(cpus_at(last.id) = before, kind);
            END LOOP;
        WHEN 'transfer' THEN
            fits := true;
            PERFORM transfer(last.id, 'owner' || size);
            INSERT INTO pieces SELECT id, node, cpus, state, NULL, during * future() FROM pieces WHERE id = last.id AND during && future();
            UPDATE pieces SET during = during - future() WHERE id = last.id AND owner IS NOT NULL;
            DELETE FROM pieces WHERE isempty(during);
            UPDATE pieces SET owner = 'owner' || size WHERE id = last.id AND owner IS NULL;
        WHEN 'node_ready' THEN
            fits := true;
            PERFORM node_ready('n[1-3]');
            INSERT INTO readiness SELECT hostlist('n[1-3]'), statement_timestamp();
        END CASE;
    EXCEPTION WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' OR object_not_in_prerequisite_state THEN
        accepted := false;
    END;
    PERFORM expect(accepted = coalesce(fits, accepted), format('%s of %s in %s: accepted is %s', kind, last, span, accepted));
    INSERT INTO outcomes VALUES (kind, accepted);
    PERFORM compare();
END $$;

CREATE FUNCTION model.new_fleet() RETURNS void LANGUAGE sql AS $$
    DELETE FROM reservations; DELETE FROM nodes; DELETE FROM hosts; DELETE FROM pieces; DELETE FROM readiness;
    INSERT INTO nodes (name, capacity, turnaround) SELECT host, 'cpus=4', (ARRAY[NULL, '0', '2 hours']::interval[])[1 + draw(3)]
    FROM hostlist('n[1-5]') host;
    INSERT INTO hosts SELECT name, coalesce(turnaround, '1 hour') FROM nodes $$;

-- Each step is a statement of its own, so that bookings come to have a past.
SELECT FROM setseed(0.19);
\set ECHO none
SELECT CASE WHEN step = 0 THEN 'SELECT FROM new_fleet()' WHEN step = 41 THEN 'SELECT * FROM verify_index()' ELSE 'SELECT FROM step()' END
FROM generate_series(1, 25) fleet, generate_series(0, 41) step ORDER BY fleet, step \gexec
\set ECHO all
SELECT kind, count(*) FILTER (WHERE accepted) > 10 AS often_accepted, bool_or(NOT accepted) AS refused
FROM outcomes GROUP BY kind ORDER BY kind COLLATE "C";

SET client_min_messages = warning;
DROP SCHEMA model CASCADE;
DROP EXTENSION nodegroup;
