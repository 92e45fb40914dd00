# No device is ever booked past 1, whoever races for it, a dump keeps who has which, and the example packs them.
use strict;
use warnings;
use FindBin;
use Fleet;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('devices');
$server->init;
$server->append_conf('postgresql.conf', "search_path = 'nodegroup, public'\nmax_connections = 20\njit = off\nlog_statement = none");
$server->start;

$server->safe_psql('postgres', <<'SQL');
CREATE EXTENSION nodegroup;
SELECT register_node('n' || i, capacity => 'gpus=3') FROM generate_series(1, 3) i;
SELECT set_devices('gpus', 'n[1-2]', '[{"link": "a"}, {"link": "a"}, {"link": "b"}]');

CREATE FUNCTION public.hour(n int) RETURNS timestamptz RETURN timestamptz '2100-01-01 00:00Z' + n * interval '1 hour';
CREATE FUNCTION public.some_reservation(n int) RETURNS SETOF bigint LANGUAGE sql AS $$
    SELECT DISTINCT reservation FROM allocations ORDER BY 1 OFFSET n LIMIT 1 $$;
CREATE PROCEDURE public.unless_busy(command text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE command;
EXCEPTION WHEN SQLSTATE 'NG001' OR SQLSTATE 'NG002' OR object_not_in_prerequisite_state THEN
END $$;

CREATE VIEW public.faults AS
    SELECT format('overbooked: %s %s', node, key) AS fault
    FROM allocations, generate_series(0, 12) h, jsonb_each(devices -> 'gpus')
    WHERE during @> hour(h) GROUP BY node, key, h HAVING sum(value::numeric) > 1
    UNION ALL
    SELECT 'without its devices: ' || a.node FROM allocations a JOIN nodes n ON n.id = a.node_id
    WHERE n.devices IS NOT NULL
      AND (SELECT sum(value::numeric) FROM jsonb_each(a.devices -> 'gpus')) IS DISTINCT FROM amount(share, 'gpus');
SQL

my $draw = "\\set tenths random(3, 14)\n\\set h random(0, 3)\n\\set k random(1, 3)\n\\set r random(0, 9)\n";
my $share = "jsonb_build_object('per_node', jsonb_build_object('gpus', :tenths / 10.0))";
my $book = "SELECT try_reserve($share || jsonb_build_object('start', hour(:h), 'duration', '2 hours')";
my $pause = "\\sleep :h ms\n";
my %scripts = (
    'share@4'      => "BEGIN;\n$book);\n${pause}COMMIT;\n",
    'linked@2'     => qq{$book || '{"nodes": 2, "devices": {"gpus": {"same": "link"}}}');\n},
    'repeatable@2' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\n$pause$book);\nCOMMIT;\n",
    'release@5'    => "SELECT release(some_reservation(:r));\n",
    'extend@1'     => "CALL unless_busy('SELECT extend(some_reservation(:r), hour(:h + 6))');\n",
    'amend@2'      => "CALL unless_busy(\$\$SELECT amend(id, $share) FROM some_reservation(:r) id "
      . "WHERE (SELECT request IS NOT NULL FROM reservations r WHERE r.id = id.id)\$\$);\n",
    'insert@2' => <<'SQL',
CALL unless_busy($$
    WITH made AS (INSERT INTO reservations (during) VALUES (tstzrange(hour(:h), hour(:h + 1))) RETURNING id, during)
    INSERT INTO allocations (reservation, node, share, during) SELECT id, 'n:k', 'gpus=0.6', during FROM made
$$);
SQL
    'make@1'   => "BEGIN;\nCALL unless_busy(\$\$SELECT set_devices('gpus', 'n3')\$\$);\n${pause}COMMIT;\n",
    'unmake@1' => "UPDATE nodes SET devices = NULL WHERE name = 'n3';\n",
    'audit@3'  => "DO \$\$ BEGIN ASSERT NOT EXISTS (TABLE faults), (SELECT min(fault) FROM faults); END \$\$;\n",
);
$_ = $draw . $_ for values %scripts;

my $transactions = $ENV{STRESS_TRANSACTIONS} // 150;
my ($status, $output) = run_scripts($server->connstr('postgres'), [ '-c6', "-t$transactions", '--failures-detailed' ], %scripts)->();
is($status, 0, 'no error and no fault along the way') or diag $output;
like($output, qr/^number of deadlock failures: 0 /m, 'no deadlock');
is($server->safe_psql('postgres', 'TABLE faults; TABLE conflicts; SELECT verify_index()'), '', 'no fault at the end');
cmp_ok($server->safe_psql('postgres', "SELECT count(*) FROM events WHERE action = 'reserve'"), '>', 20, 'many were booked');

$server->safe_psql('postgres', <<'SQL');
SELECT reserve('{"hosts": "n1", "per_node": "gpus=2.5", "start": "2100-02-01", "duration": "1 hour"}');
UPDATE devices SET available = false WHERE node = 'n1' AND name = '0';
SQL
my $contents = 'TABLE devices ORDER BY 1, 3; TABLE allocations ORDER BY reservation, node, during; TABLE conflicts ORDER BY 1, 2, 3';
my $expected = $server->safe_psql('postgres', $contents);
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$server->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
for my $jobs (1, 3) {
    $server->safe_psql('postgres', "CREATE DATABASE copy$jobs");
    $server->command_ok([ 'pg_restore', '--exit-on-error', '-j', $jobs, '-d', "copy$jobs", $dump ], "restore in $jobs jobs");
    is($server->safe_psql("copy$jobs", "$contents; SELECT verify_index()"), $expected, 'the same devices, holders and conflicts');
}

# Only the node "tight" is short of cpus, and only "broken" has a device with room for half of one.
$server->safe_psql('postgres', <<'SQL');
TRUNCATE reservations, allocations, nodes;
SELECT register_node(name, capacity => format('gpus=2,memory=64GiB,cpus=%s', cpus)::resources)
FROM (VALUES ('tight', 8), ('idle', 32), ('broken', 32)) AS listed (name, cpus);
SELECT set_devices('gpus');
SELECT reserve('{"hosts": "broken", "per_node": "gpus=0.5", "duration": "1 day"}');
SQL
my $picks = q{SELECT node FROM pick('{"per_node": "cpus=1,gpus=0.5"}'); SELECT node <> 'tight' FROM pick('{"per_node": "cpus=8,gpus=1"}');};
is($server->safe_psql('postgres', $picks), "tight\nf", 'without a rank, the first node serves');
is($server->safe_psql('postgres', slurp_file("$FindBin::Bin/../../examples/gpu_packing.sql") . $picks),
    "broken\nt", 'the example fills a broken device, and strands no GPU');
is($server->safe_psql('postgres', $picks), "broken\nt", 'also for later connections');

done_testing();
