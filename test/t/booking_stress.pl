# Bookers at every level race with each other, with plain SQL, and with a crash.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('bookings', nodes => 16);

$server->safe_psql('postgres', <<'SQL');
CREATE FUNCTION hour(n int) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz '2100-01-01 00:00Z' + n * interval '1 hour';

-- The name tells how many nodes the reservation must have.
CREATE FUNCTION book(nodes int, rules jsonb) RETURNS bigint LANGUAGE sql AS $$
    SELECT min(reservation) FROM nodegroup.try_reserve(
        jsonb_build_object('nodes', nodes, 'duration', '2 hours') || rules, nodes || ' ' || gen_random_uuid())
$$;

CREATE FUNCTION some_reservation(n int) RETURNS SETOF bigint LANGUAGE sql AS $$
    SELECT id FROM nodegroup.reservations WHERE upper(during) > statement_timestamp() ORDER BY id OFFSET n LIMIT 1
$$;

-- An earliest start may lie after the given end, which extend would refuse.
CREATE FUNCTION prolong(reservation bigint, until timestamptz) RETURNS void LANGUAGE sql AS $$
    SELECT nodegroup.extend(id, greatest(until, upper(during))) FROM nodegroup.reservations WHERE id = reservation
$$;

CREATE PROCEDURE unless_busy(command text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
EXCEPTION WHEN SQLSTATE 'NG002' OR object_not_in_prerequisite_state THEN
END $$;

CREATE VIEW faults AS
    SELECT 'overbooked: ' || node AS fault FROM plain.overbooked
    UNION ALL
    SELECT 'partial: ' || id FROM nodegroup.reservations r LEFT JOIN nodegroup.allocations ON reservation = id
    GROUP BY id HAVING count(node) <> CASE WHEN isempty(r.during) THEN 0 ELSE split_part(name, ' ', 1)::int END
    UNION ALL
    SELECT 'in a held rack: ' || b.node
    FROM nodegroup.allocations a JOIN plain.nodes x ON x.id = a.node_id JOIN plain.nodes y USING (rack)
    JOIN nodegroup.allocations b ON b.node_id = y.id AND b.during && a.during AND b.reservation <> a.reservation
    WHERE a.exclusive_groups IS NOT NULL;
SQL

my $draw = "\\set n random(1, 4)\n\\set h random(0, 5)\n\\set k random(1, 16)\n";
my $start = "jsonb_build_object('start', hour(:h))";
my $whole = qq{SELECT book(:n, $start || '{"same": ["site"]}');\n};
my $share = qq{SELECT book(:n, $start || '{"per_node": "cpus=:n"}');\n};
my $release = "SELECT nodegroup.release(some_reservation(:k - 1));\n";
my $pause = "\\sleep :h ms\n";

my %read_committed = (
    'whole@3'    => "BEGIN;\n$whole${pause}COMMIT;\n",
    'share@3'    => $share,
    'rack@1'     => qq{SELECT book(1, $start || '{"exclusive": ["rack"]}');\n},
    'earliest@1' => "SELECT book(:n, jsonb_build_object('start', 'earliest', 'not_before', hour(:h)));\n",
    'rollback@1' => "BEGIN;\n$whole${pause}ROLLBACK;\n",
    'prepared@1' => "BEGIN;\n${share}PREPARE TRANSACTION 'p:client_id';\n${pause}COMMIT PREPARED 'p:client_id';\n",
    'release@8'  => $release,
    'extend@2'   => "CALL unless_busy('SELECT prolong(some_reservation(:k), hour(:h + 6))');\n",
    'insert@2'   => <<'SQL',
CALL unless_busy($$
    WITH made AS (INSERT INTO nodegroup.reservations (name, during)
                  VALUES ('1 ' || gen_random_uuid(), tstzrange(hour(:h), hour(:h + 1))) RETURNING id, during)
    INSERT INTO nodegroup.allocations (reservation, node, share, during) SELECT id, 'n:k', 'cpus=2', during FROM made
$$);
SQL
    'update@1' => "UPDATE nodegroup.nodes SET reason = ':h' WHERE name = 'n:k';\n",
    'audit@2'  => "DO \$\$ BEGIN ASSERT NOT EXISTS (TABLE faults), (SELECT min(fault) FROM faults); END \$\$;\n",
);
my %higher_levels = (
    'repeatable@3'   => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\n$pause$whole${pause}COMMIT;\n",
    'serializable@3' => "BEGIN ISOLATION LEVEL SERIALIZABLE;\nSELECT 1;\n$pause$share${pause}COMMIT;\n",
    'release@2'      => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n${release}COMMIT;\n",

    # These begin at once, so they change what the index says of the present.
    'now@1' => qq{SELECT book(1, '{"per_node": "cpus=1"}');\nSELECT plain.check(false);\n},
);
$_ = $draw . $_ for values %read_committed, values %higher_levels;

my $transactions = $ENV{STRESS_TRANSACTIONS} // 150;
my $connection = $server->connstr('postgres');
my @options = ("-t$transactions", '--failures-detailed');
my @runs = (run_scripts($connection, [ '-c6', @options ], %read_committed),
    run_scripts($connection, [ '-c3', @options ], %higher_levels));
my @outputs;
for my $run (@runs) {
    my ($status, $output) = $run->();
    is($status, 0, 'no error and no fault along the way') or diag $output;
    like($output, qr/^number of deadlock failures: 0 /m, 'no deadlock');
    push @outputs, $output;
}
like($outputs[0], qr/^number of serialization failures: 0 /m, 'no serialization failure under READ COMMITTED');
is($server->safe_psql('postgres', 'TABLE faults'), '', 'no fault at the end');

# The bookings for the earliest start alone come to this many, however the races go.
cmp_ok($server->safe_psql('postgres', 'SELECT count(*) FROM nodegroup.reservations'),
    '>', $transactions / 10, 'of many bookings');
agrees($server, 'the index has followed');

# Eight clients that hold two nodes at most always leave each other room among sixteen.
$server->safe_psql('postgres', 'DELETE FROM nodegroup.reservations');
my ($status, $output) = run_scripts($connection, [ '-c8', '-t' . int($transactions / 4) ], tight => <<'SQL')->();
BEGIN;
SELECT min(reservation) AS id FROM nodegroup.reserve(
    jsonb_build_object('nodes', 2, 'start', hour(0), 'duration', '1 hour')) \gset
COMMIT;
SELECT nodegroup.release(:id);
SQL
is($status, 0, 'no refusal while a placement exists') or diag $output;
like($output, qr/^number of failed transactions: 0 /m, 'and no failure');

done_testing();
