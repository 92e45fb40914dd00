-- After any statement the nodes equal the table, and a row that stays keeps its node.
CREATE EXTENSION nodegroup;
CREATE TABLE hosts (id int, name text, cpus int, site int) PARTITION BY LIST (site);
CREATE TABLE site_0 PARTITION OF hosts FOR VALUES IN (0);
CREATE TABLE site_1 PARTITION OF hosts FOR VALUES IN (1);
SELECT nodegroup.attach('hosts', '{"name": "name", "key": "id", "capacity": {"cpus": "cpus"}}');

CREATE FUNCTION pick(bound int) RETURNS int LANGUAGE sql RETURN floor(random() * bound);
DO $$
DECLARE
    command text;
    before jsonb;
    most bigint := 0;
BEGIN
    PERFORM setseed(0.5);
    FOR round IN 1..150 LOOP
        -- Statements on this one reach no statement trigger, and are mirrored row by row.
        IF round = 75 THEN
            CREATE TABLE site_2 PARTITION OF hosts DEFAULT;
        END IF;
        command := (ARRAY[
            'INSERT INTO hosts SELECT %1$s * 10 + n, ''n'' || %1$s * 10 + n, 1 + pick(9), pick(%3$s) FROM generate_series(1, 4) n',
            'DELETE FROM hosts WHERE id %% 7 = %2$s',
            'UPDATE hosts SET cpus = 1 + pick(9), site = pick(%3$s) WHERE id %% 7 <> %2$s AND %3$s = 2',
            'UPDATE hosts SET name = name || ''x'' WHERE id %% 7 = %2$s',
            'UPDATE hosts h SET name = o.name FROM (SELECT id, coalesce(lead(name) OVER w, first_value(name) OVER w) AS name
                 FROM hosts WHERE site < 2 WINDOW w AS (ORDER BY id)) o WHERE o.id = h.id AND %3$s = 2',
            'WITH twin AS (INSERT INTO hosts SELECT * FROM hosts WHERE id %% 7 = %2$s) SELECT;
             DELETE FROM hosts a USING hosts b WHERE a.id = b.id AND a.ctid < b.ctid'
        ])[1 + pick(6)];
        before := (SELECT jsonb_object_agg(h.id, n.id) FROM hosts h JOIN nodegroup.nodes n ON n.name = h.name);
        BEGIN
            EXECUTE format(command, round, pick(7), 2 + (round >= 75)::int);
            IF pick(5) = 0 THEN
                RAISE 'undone';
            END IF;
        EXCEPTION WHEN raise_exception THEN
        END;
        ASSERT NOT EXISTS (
            SELECT FROM hosts h FULL JOIN nodegroup.nodes n ON n.name = h.name
            WHERE h.cpus IS DISTINCT FROM nodegroup.amount(n.capacity, 'cpus') OR (before ->> h.id::text)::bigint <> n.id
        ), format('round %s differs after %s', round, command);
        ASSERT NOT EXISTS (TABLE nodegroup.attach_errors), format('round %s has errors', round);
        most := greatest(most, (SELECT count(*) FROM hosts));
    END LOOP;
    ASSERT most > 10;
END $$;

-- More rows than are written at once, with one to refuse among them.
TRUNCATE hosts;
ALTER TABLE nodegroup.nodes ADD CHECK (name <> 'm4321');
INSERT INTO site_0 SELECT n, 'm' || n, 1, 0 FROM generate_series(1, 4500) AS n;
SELECT count(*), (SELECT string_agg(key, ' ') FROM nodegroup.attach_errors) AS skipped FROM nodegroup.nodes;

DROP TABLE hosts;
DROP FUNCTION pick;
DROP EXTENSION nodegroup;
