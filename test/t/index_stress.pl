# Writers of every kind race with readers at every level, on a primary and its standby.
use strict;
use warnings;
use Fleet;
use Test::More;

my $primary = fleet_server(
    'primary',
    nodes => 40,
    init  => [ allows_streaming => 1 ],
    conf  => [ 'deadlock_timeout = 20ms', 'nodegroup.log_retention = 20', 'nodegroup.heap_cache_size = 30kB' ]);
my $standby = fleet_standby($primary, 'standby');

my $draw = "\\set a random(1, 40)\n\\set b random(1, 40)\n\\set c random(41, 60)\n\\set r random(0, 9)\n";
my $check = "SELECT plain.check(:r % 2 = 0);\n";
my $move = "SELECT plain.move('n:a', 'r:r');\n";
my $report = qq{SELECT nodegroup.report_load('n:b', '{"load_avg": :a}');\n};
my $toggle = "UPDATE nodegroup.nodes SET available = NOT available, capacity = 'cpus=1:r' WHERE name = 'n:b';\n";
my $register = qq{SELECT nodegroup.register_node('n:c', '{"rack": "r:r", "site": "s0"}', 'cpus=2', '{"load_avg": :r}');\n};
my $pause = "\\sleep :r ms\n";

my %writers = (
    'move@3'     => $move,
    'report@3'   => $report,
    'register@2' => $register,
    'remove@2'   => "DELETE FROM nodegroup.nodes WHERE name = 'n:c';\n",
    'rollback@1' => "BEGIN;\n$move$report$check${pause}ROLLBACK;\n",
    'savepoint@2' => "BEGIN;\n${move}SAVEPOINT s;\n$toggle$register${check}ROLLBACK TO s;\n$check${report}COMMIT;\n",
    'prepared@2' =>
      "BEGIN;\n$toggle$report${check}PREPARE TRANSACTION 'p:client_id';\n${pause}COMMIT PREPARED 'p:client_id';\n",
    'repeatable@1' => "BEGIN ISOLATION LEVEL REPEATABLE READ;\n$move$pause${check}COMMIT;\n",
    'serializable@1' => "BEGIN ISOLATION LEVEL SERIALIZABLE;\n$check$toggle$pause${check}COMMIT;\n",

    # Enough to overflow the snapshots' lists of subtransactions, and to need a private index.
    'large@1' => <<"SQL" . "$check$pause${check}COMMIT;\n",
BEGIN;
DO \$\$ BEGIN FOR i IN 1..140 LOOP
    BEGIN PERFORM plain.move('n:a', 'r' || (:r + i) % 10); EXCEPTION WHEN division_by_zero THEN END;
END LOOP; END \$\$;
$check
SQL
);
my %readers = (
    'committed@6' => $check,
    'old@3'       => "BEGIN ISOLATION LEVEL REPEATABLE READ;\nSELECT 1;\n$pause$check$pause${check}COMMIT;\n",
    'verify@1'    => "DO \$\$ BEGIN ASSERT NOT EXISTS (SELECT nodegroup.verify_index()); END \$\$;\n",
);
$_ = $draw . $_ for values %writers, values %readers;

my $transactions = $ENV{STRESS_TRANSACTIONS} // 150;
my %runs = (
    primary => run_scripts($primary->connstr('postgres'), [ '-c6', "-t$transactions", '--max-tries=3' ], %writers, %readers),
    standby => run_scripts($standby->connstr('postgres'), [ '-c4', "-t$transactions" ], %readers),
);
for my $server (sort keys %runs) {
    my ($status, $output) = $runs{$server}->();
    is($status, 0, "no mismatch on the $server") or diag $output;
    my ($done) = $output =~ /actually processed: (\d+)/;
    cmp_ok($done, '>', 3 * $transactions, '  in most of the transactions asked for');
}
$primary->wait_for_catchup($standby);
agrees($_, $_->name . ' ends right') for $primary, $standby;

# A standby's snapshot lists a running transaction only among the subtransactions.
my ($writer, $reader) = (session($primary), session($standby));
run($writer, q{BEGIN; SELECT plain.move('n1', 'slow'); UPDATE nodegroup.nodes SET available = true WHERE name = 'n1'});
$primary->safe_psql('postgres', q{SELECT plain.move('n2', 'quick')});
$primary->wait_for_catchup($standby);
agrees($reader, 'the standby moves its index past a running transaction');
my $build = run($reader, 'SELECT plain.build()');
run($writer, 'COMMIT');
$primary->wait_for_catchup($standby);
agrees($reader, 'and applies it when it commits');

run($writer, q{BEGIN; SELECT plain.move('n3', 'prepared'); PREPARE TRANSACTION 'across'});
run($writer, q{BEGIN; SELECT plain.move('n4', 'lost')});
$primary->safe_psql('postgres', q{SELECT plain.move('n5', 'last')});
$primary->wait_for_catchup($standby);
run($reader, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT plain.check()');
$primary->stop('immediate');
$standby->promote;
agrees($standby, 'after promotion');
$standby->safe_psql('postgres', q{COMMIT PREPARED 'across'; SELECT plain.move('n4', 'promoted')});
agrees($standby, 'its own commits are applied');
agrees($reader, 'a snapshot from before still holds');
is($standby->safe_psql('postgres', 'SELECT plain.build()'), $build, 'all with the index that it had as a standby');

done_testing();
