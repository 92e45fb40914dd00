# Nodes move between racks while racks are closed and opened, and while others book.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('moving', nodes => 16);

$server->safe_psql('postgres', <<'SQL');
CREATE FUNCTION hours(first int, count int) RETURNS tstzrange LANGUAGE sql STABLE
RETURN tstzrange('2100-01-01 00:00Z'::timestamptz + first * interval '1 hour',
                 '2100-01-01 00:00Z'::timestamptz + (first + count) * interval '1 hour');

CREATE FUNCTION unfinished(wanted text, n int) RETURNS SETOF bigint LANGUAGE sql AS $$
    SELECT id FROM nodegroup.reservations WHERE kind = wanted AND NOT isempty(during) ORDER BY id OFFSET n LIMIT 1
$$;

-- The booker still holds its nodes when it looks, so no maintenance can have come to them since.
CREATE PROCEDURE book(hour int) LANGUAGE plpgsql AS $$
DECLARE
    booked text[] := ARRAY(SELECT node FROM nodegroup.try_reserve(jsonb_build_object(
        'nodes', 2, 'per_node', 'cpus=1', 'start', lower(hours(hour, 1)), 'duration', '1 hour')));
BEGIN
    ASSERT NOT EXISTS (SELECT FROM nodegroup.allocations WHERE node = ANY (booked) AND maintenance AND during && hours(hour, 1));
END $$;

-- Another session may have ended or deleted the maintenance since it was chosen.
CREATE PROCEDURE unless_gone(command text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
EXCEPTION WHEN object_not_in_prerequisite_state OR invalid_parameter_value THEN
END $$;

-- Its reason names the rack that a maintenance is for.
CREATE VIEW faults AS
WITH wanted AS (
    SELECT r.id, n.id, during FROM nodegroup.reservations r JOIN nodegroup.nodes n ON properties ->> 'rack' = r.reason
    WHERE NOT isempty(during)
), closed AS (
    SELECT reservation, node_id, during FROM nodegroup.allocations WHERE maintenance
)
SELECT 'left open: ' || d AS fault FROM (TABLE wanted EXCEPT ALL TABLE closed) d
UNION ALL SELECT 'left closed: ' || d FROM (TABLE closed EXCEPT ALL TABLE wanted) d
UNION ALL SELECT 'a gap or an overlap in the past of ' || node FROM (
    SELECT node, upper(during) IS DISTINCT FROM lead(lower(during)) OVER (PARTITION BY node_id ORDER BY during) AS is_odd
    FROM nodegroup.node_history WHERE node ~ '^n') h WHERE is_odd;
SQL

my $draw = "\\set h random(0, 5)\n\\set k random(1, 16)\n\\set r random(0, 3)\n";
my $move = "UPDATE nodegroup.nodes SET properties = properties || '{\"rack\": \"r:r\"}' WHERE name = 'n:k';\n";
my $close = "SELECT nodegroup.group_maintenance('{\"rack\": \"r:r\"}', hours(:h, 1), 'r:r');\n";
my $pause = "\\sleep :r ms\n";

my %read_committed = (
    'move@4'     => $move,
    'slow@2'     => "BEGIN;\n$move${pause}COMMIT;\n",
    'rollback@1' => "BEGIN;\n$move${pause}ROLLBACK;\n",
    'add@1'      => "SELECT nodegroup.register_node('x:k', '{\"rack\": \"r:r\"}');\n",
    'remove@1'   => "DELETE FROM nodegroup.nodes WHERE name = 'x:k';\n",
    'close@2'    => "BEGIN;\n$close${pause}COMMIT;\n",
    'open@1'     => "CALL unless_gone(\$\$SELECT nodegroup.release(unfinished('maintenance', :r))\$\$);\n",
    'prolong@1'  => "CALL unless_gone(\$\$SELECT nodegroup.extend(unfinished('maintenance', :r), upper(hours(:h, 6)))\$\$);\n",
    'delete@1'   => "DELETE FROM nodegroup.reservations WHERE id = (SELECT unfinished('maintenance', :r));\n",
    'book@4'     => "CALL book(:h);\n",
    'release@3'  => "SELECT nodegroup.release(unfinished('booking', :r));\n",
    'audit@2'    => "DO \$\$ BEGIN ASSERT NOT EXISTS (TABLE faults), (SELECT min(fault) FROM faults); END \$\$;\n",
);
my %higher_levels = (
    'repeatable@2'   => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\n$pause${move}COMMIT;\n",
    'serializable@2' => "BEGIN ISOLATION LEVEL SERIALIZABLE;\nSELECT 1;\n$pause${move}COMMIT;\n",
    'close@1'        => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\n$pause${close}COMMIT;\n",
);
$_ = $draw . $_ for values %read_committed, values %higher_levels;

my $transactions = $ENV{STRESS_TRANSACTIONS} // 150;
my $connection = $server->connstr('postgres');
my @options = ("-t$transactions", '--failures-detailed');
my @runs = (run_scripts($connection, [ '-c6', @options ], %read_committed),
    run_scripts($connection, [ '-c2', @options ], %higher_levels));
my @outputs;
for my $run (@runs) {
    my ($status, $output) = $run->();
    is($status, 0, 'no error and no fault along the way') or diag $output;
    like($output, qr/^number of deadlock failures: 0 /m, 'no deadlock');
    push @outputs, $output;
}
like($outputs[0], qr/^number of serialization failures: 0 /m, 'no serialization failure under READ COMMITTED');
is($server->safe_psql('postgres', 'TABLE faults'), '', 'no fault at the end');
cmp_ok($server->safe_psql('postgres', 'SELECT count(*) FROM nodegroup.node_history'), '>', $transactions, 'of many moves');
agrees($server, 'the index has followed');

done_testing();
