-- Random fleets, changes and requests for oracle.sql, which must be loaded first. They follow
-- setseed() alone, never the order in which a table is scanned. Scores are sums of powers of two,
-- so that no order of addition rounds them differently.
INSERT INTO nodegroup.terms (name, kind)
SELECT unnest('{rack,switch,site,tags,gen,shelf,ssd}'::text[]), 'property'
UNION ALL VALUES ('best_fit', 'metric')
ON CONFLICT DO NOTHING;

CREATE FUNCTION oracle.draw(bound int) RETURNS int LANGUAGE sql
RETURN floor(random() * bound);

CREATE FUNCTION oracle.chance(percent int) RETURNS boolean LANGUAGE sql
RETURN random() * 100 < percent;

CREATE FUNCTION oracle.one_of(options jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN options -> oracle.draw(jsonb_array_length(options));
END $$;

CREATE FUNCTION oracle.sometimes(percent int, key text, value anyelement) RETURNS jsonb
LANGUAGE plpgsql AS $$
BEGIN
    RETURN CASE WHEN oracle.chance(percent) THEN jsonb_build_object(key, value) ELSE '{}' END;
END $$;

-- `spread` is how many racks and switches there are. They cross each other.
CREATE FUNCTION oracle.random_properties(spread int) RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN oracle.sometimes(92, 'rack', 'r' || oracle.draw(spread) * 5 / 2)
        || oracle.sometimes(90, 'switch', CASE WHEN oracle.chance(15)
               THEN jsonb_build_array('s' || oracle.draw(spread), 's' || oracle.draw(spread))
               ELSE to_jsonb('s' || oracle.draw(spread)) END)
        || oracle.sometimes(95, 'site', oracle.one_of('["a", "a", "a", "B", "ab", "é", "", null]'))
        || oracle.sometimes(80, 'tags', oracle.one_of(
               '["a", ["a"], ["a", "b"], ["b", "c", "a"], ["b", "b"], ["c"], []]'))
        || oracle.sometimes(90, 'gen', oracle.one_of('[1, 1.0, "1", 2, 10, 2.50, true, [1, 10]]'))
        || oracle.sometimes(90, 'shelf', oracle.one_of('[-1, 0, 2, 2.0, 10]'))
        || oracle.sometimes(85, 'ssd', oracle.chance(60));
END $$;

CREATE FUNCTION oracle.random_capacity() RETURNS nodegroup.resources LANGUAGE plpgsql AS $$
BEGIN
    RETURN oracle.sometimes(95, 'cpus', oracle.one_of('[2, 4, 4, 8, 8, 16]'))
        || oracle.sometimes(90, 'memory', oracle.one_of(
               '["1GiB", "2GiB", 2147483649, "4GiB", 4294967295, "8GiB"]'))
        || oracle.sometimes(30, 'gpus', oracle.one_of('[0.5, 1, 2]'))
        || oracle.sometimes(10, 'slots', 1 + oracle.draw(3));
END $$;

CREATE FUNCTION oracle.random_metrics() RETURNS jsonb LANGUAGE plpgsql AS $$
BEGIN
    RETURN oracle.sometimes(85, 'load_avg', oracle.draw(16) / 4.0)
        || oracle.sometimes(85, 'best_fit', oracle.chance(50))
        || oracle.sometimes(5, 'np_load_avg', oracle.draw(4) / 4.0);
END $$;

CREATE FUNCTION oracle.random_scaling(percent int) RETURNS jsonb LANGUAGE sql
RETURN oracle.sometimes(percent, 'load_avg', oracle.one_of('[0.5, 2, 1.25]'));

-- Adds those of n<first> to n<last> that are missing.
CREATE FUNCTION oracle.add_nodes(first int, last int, spread int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    added bigint;
BEGIN
    FOR i IN first .. last LOOP
        INSERT INTO nodegroup.nodes (name, properties, capacity, load_scaling, available)
        VALUES ('n' || i, oracle.random_properties(spread), oracle.random_capacity(),
                oracle.random_scaling(15), oracle.chance(92))
        ON CONFLICT DO NOTHING RETURNING id INTO added;
        IF oracle.chance(90) AND added IS NOT NULL THEN
            PERFORM nodegroup.report_load('n' || i, oracle.random_metrics());
        END IF;
    END LOOP;
END $$;

-- One change to one of n1 to n<size>.
CREATE FUNCTION oracle.change_node(size int, spread int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    number int := 1 + oracle.draw(size);
    node text := 'n' || number;
    other text := 'n' || 1 + oracle.draw(size);
    patch jsonb;
BEGIN
    IF NOT EXISTS (SELECT FROM nodegroup.nodes WHERE name = node) THEN
        PERFORM oracle.add_nodes(number, number, spread);
        RETURN;
    END IF;
    CASE oracle.draw(10)
    WHEN 0 THEN
        DELETE FROM nodegroup.nodes WHERE name = node;
    WHEN 1, 2 THEN
        PERFORM nodegroup.register_node(node, properties => oracle.random_properties(spread));
    WHEN 3 THEN
        patch := jsonb_build_object('rack', oracle.random_properties(spread) -> 'rack');
        UPDATE nodegroup.nodes SET properties = properties || patch WHERE name = node;
    WHEN 4 THEN
        PERFORM nodegroup.register_node(node, capacity => oracle.random_capacity());
    WHEN 5 THEN
        PERFORM nodegroup.set_available(node, oracle.chance(70));
    WHEN 6, 7 THEN
        PERFORM nodegroup.report_load(node, '{"load_avg": null}' || oracle.random_metrics());
    WHEN 8 THEN
        patch := oracle.random_scaling(60);
        UPDATE nodegroup.nodes SET load_scaling = patch WHERE name = node;
    ELSE
        UPDATE nodegroup.nodes SET name = other
        WHERE name = node AND NOT EXISTS (SELECT FROM nodegroup.nodes WHERE name = other);
    END CASE;
END $$;

CREATE FUNCTION oracle.random_same() RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    same jsonb := '[]';
BEGIN
    FOR i IN 1 .. oracle.one_of('[0, 1, 1, 1, 2, 2, 2, 3, 4]')::int LOOP
        same := same || oracle.one_of(
            '["rack", "rack", "switch", "switch", "site", "tags", "gen", "shelf", "ssd"]');
    END LOOP;
    RETURN same;
END $$;

CREATE FUNCTION oracle.random_filter() RETURNS jsonb LANGUAGE sql
RETURN oracle.one_of($$[
    "cpus >= 4", "cpus < 4", "used(cpus) = 0", "total(cpus) = 8", "memory > 2GiB or ssd",
    "load_avg < 2", "not load_avg < 2", "load_avg is null", "rack <> 'r1'", "rack in ('r0', 'r10')",
    "tags = 'a'", "tags <> 'a'", "shelf > 1", "name like 'n%1'", "ssd"]$$);

CREATE FUNCTION oracle.random_rank() RETURNS jsonb LANGUAGE sql
RETURN oracle.one_of('[
    "load_avg", "-load_avg", "np_load_avg", "slots", "gpus", "-memory", "used(cpus)", "ssd",
    "load_avg - cpus", "shelf * num_proc", "coalesce(load_avg, 1.5)",
    "slots*best_fit+slots*(best_fit-1)", "1"]');

CREATE FUNCTION oracle.random_share() RETURNS jsonb LANGUAGE sql
RETURN oracle.sometimes(85, 'cpus', oracle.one_of('[1, 2, 2, 3, 4, 0.5]'))
    || oracle.sometimes(30, 'memory', oracle.one_of('["1GiB", "2GiB", 2147483649, "4GiB"]'))
    || oracle.sometimes(8, 'gpus', oracle.one_of('[0.5, 1]'));

-- For up to `most` of n1 to n<size>, with no time keys.
CREATE FUNCTION oracle.random_request(size int, most int) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    request jsonb := jsonb_build_object('nodes', 1 + oracle.draw(most), 'same', oracle.random_same());
    host int := 1 + oracle.draw(size);
BEGIN
    request := request || oracle.sometimes(45, 'fit', oracle.one_of('["tightest", "largest"]'));
    IF oracle.chance(20) THEN
        RETURN request;
    END IF;
    request := request
        || oracle.sometimes(15, 'match', oracle.one_of('[
               {"site": "a"}, {"site": ["B", "é", "nowhere"]}, {"tags": ["b", "c"]}, {"gen": 1.00},
               {"gen": ["1", 2.5, true]}, {"ssd": true, "tags": "a"}, {"rack": ["r0", "r2"]}]'))
        || oracle.sometimes(25, 'filter', oracle.random_filter())
        || oracle.sometimes(5, 'filter', '[]' || oracle.random_filter() || oracle.random_filter())
        || oracle.sometimes(10, 'hosts', concat_ws(',',
               (SELECT name FROM nodegroup.nodes WHERE name = 'n' || host),
               format('n[%s-%s]', (host + 1) / 2, size)))
        || oracle.sometimes(50, 'per_node', oracle.random_share())
        || oracle.sometimes(45, 'rank', oracle.random_rank());
    IF oracle.chance(12) THEN
        request := request || oracle.sometimes(70, 'prefer', 'most'::text)
            || jsonb_build_object('nodes', format('[%s,%s]', 1 + oracle.draw(2), 2 * most))
            || oracle.sometimes(40, 'nodes', 'all'::text);
    ELSIF oracle.chance(15) THEN
        request := request || jsonb_build_object('otherwise', jsonb_build_array(
            jsonb_build_object('same', oracle.random_same()),
            oracle.one_of('[{"nodes": 1}, {"filter": null, "match": null, "per_node": null}]')));
    END IF;
    IF (request ? 'rank' OR current_setting('nodegroup.default_rank', true) <> '') THEN
        request := request || oracle.sometimes(15, 'fit', 'rank'::text);
    END IF;
    RETURN request;
END $$;

-- Sequences, since a count in a table would not survive a rollback.
CREATE SEQUENCE oracle.fitted MINVALUE 0;
CREATE SEQUENCE oracle.fell_back MINVALUE 0;
CREATE SEQUENCE oracle.refused MINVALUE 0;

-- The first nodes with their bookings, to go with a mismatch.
CREATE FUNCTION oracle.state() RETURNS text LANGUAGE sql STABLE
RETURN (SELECT string_agg(concat_ws(E'\n    ', n, (SELECT string_agg(a::text, E'\n    ' ORDER BY during)
                                                   FROM nodegroup.allocations a WHERE a.node = n.name)), E'\n')
        FROM (SELECT * FROM nodegroup.nodes ORDER BY id LIMIT 20) AS n);

CREATE FUNCTION oracle.check(request jsonb) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    compared record := oracle.compare(request);
BEGIN
    IF compared.mismatch IS NOT NULL THEN
        RAISE '%', compared.mismatch USING DETAIL = oracle.state();
    END IF;
    PERFORM nextval(CASE WHEN compared.expected = '[]' THEN 'oracle.refused'
                         WHEN compared.expected -> 0 -> 5 = '0' THEN 'oracle.fitted'
                         ELSE 'oracle.fell_back' END::regclass);
    RETURN compared.expected;
END $$;

CREATE FUNCTION oracle.take_count(counter regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    counted bigint := nextval(counter);
BEGIN
    PERFORM setval(counter, 0, false);
    RETURN counted;
END $$;

-- How the requests checked since the last look came out.
CREATE VIEW oracle.tally AS
SELECT oracle.take_count('oracle.fitted') AS fitted,
       oracle.take_count('oracle.fell_back') AS fell_back,
       oracle.take_count('oracle.refused') AS refused;

CREATE FUNCTION oracle.check_index() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    fault text := (SELECT min(line) FROM nodegroup.verify_index() AS line);
BEGIN
    IF fault IS NOT NULL THEN
        RAISE 'verify_index: %', fault;
    END IF;
END $$;
