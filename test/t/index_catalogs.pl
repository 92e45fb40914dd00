# Whatever could hide a change from the log has the index built anew.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('catalogs');
my ($old, $reader, $writer) = map { session($server) } 1 .. 3;
my $build = sub { run($reader, 'SELECT plain.build()') };
my $refill = 'TRUNCATE nodegroup.nodes; SELECT plain.add_nodes';

agrees($reader, 'a new index');
run($writer, "$refill(20, 29)");
agrees($reader, 'after TRUNCATE');
run($writer, 'TRUNCATE nodegroup.metrics');
agrees($reader, 'after TRUNCATE of the metrics');

run($writer, "BEGIN; $refill(1, 5)");
agrees($writer, 'within the transaction that truncates');
run($writer, "$refill(6, 9)");
agrees($writer, 'and truncates the new file in place');
run($writer, "SAVEPOINT s; $refill(10, 19); SELECT plain.check(); ROLLBACK TO s");
agrees($writer, 'and rolls a third back');
run($writer, 'ROLLBACK');
agrees($writer, 'and then all');

for my $rewrite ("$refill(1, 12)", 'ALTER TABLE nodegroup.nodes ALTER load_scaling TYPE jsonb USING jsonb_strip_nulls(load_scaling)',
    'VACUUM FULL nodegroup.nodes')
{
    run($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    run($writer, $rewrite);
    agrees($old, "a snapshot from before $rewrite");
    agrees($reader, '  has not built the shared index');
    agrees($old, '  nor does it use the new one');
    run($old, 'COMMIT');
}

for my $command ('VACUUM FULL pg_class, pg_trigger', 'REINDEX TABLE CONCURRENTLY nodegroup.nodes',
    'VACUUM FREEZE', 'REFRESH MATERIALIZED VIEW nodegroup._node_changes', 'VACUUM FULL nodegroup._node_changes')
{
    run($writer, "SELECT plain.move('n1', 'r' || txid_current()); $command");
    agrees($reader, "after $command");
}

# The old snapshot holds REINDEX up after it has filled the new btree, and before it swaps that in.
for my $log (qw(_node_changes _metric_changes)) {
    run($old, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
    send_sql($writer, "REINDEX TABLE CONCURRENTLY nodegroup.$log");
    await_waiter($server);
    run($reader, "SELECT plain.move('n1', '$log'), nodegroup.report_load('n2', jsonb_build_object('load_avg', txid_current()))");
    run($old, 'COMMIT');
    run($writer, 'SELECT 1');
    agrees($reader, "changes that were logged during REINDEX CONCURRENTLY of $log");
}

my $disable = 'ALTER TABLE nodegroup.nodes DISABLE TRIGGER ALL';
my $enable = 'ALTER TABLE nodegroup.nodes ENABLE TRIGGER ALL';
run($writer, "$disable; SELECT plain.move('n2', 'unlogged'); $enable");
like(error_of($reader, 'SELECT plain.check()'), qr/\AWARNING: .*not all enabled\n.*\nHINT: .*enable_index.*\z/,
    'without its triggers the answers are right, with one warning');
run($writer, 'SELECT nodegroup.enable_index()');
agrees($reader, 'enable_index repairs that');

run($writer, <<"SQL");
BEGIN;
DECLARE early CURSOR FOR SELECT plain.mismatch();
$disable; SELECT plain.move('n3', 'unlogged'); $enable; SELECT nodegroup.enable_index();
SQL
agrees($writer, 'a transaction sees what it wrote with the triggers off');
is(run($writer, 'FETCH early'), '', 'and a cursor from before does not');
run($writer, 'COMMIT');
agrees($reader, 'others see it once it commits');

# A commit is visible a moment before its invalidation. Writing the catalog directly sends none.
my $set_triggers = q{UPDATE pg_trigger SET tgenabled = '%s' WHERE tgname = 'nodegroup_capture_update'};
$server->safe_psql('postgres', $_)
  for sprintf($set_triggers, 'D'), q{SELECT plain.move('n4', 'unheard')}, sprintf($set_triggers, 'A');
agrees($reader, 'a reader that has not heard that the triggers were off');

run($writer, 'ALTER MATERIALIZED VIEW nodegroup._metric_changes RENAME TO hidden');
like(error_of($writer, q{SELECT plain.move('n5', 'lost')}), qr/missing or has been altered/,
    'a write that cannot be logged is refused');
run($writer, 'ALTER MATERIALIZED VIEW nodegroup.hidden RENAME TO _metric_changes');
agrees($reader, 'so the index has missed nothing');

# REINDEX waits for no reader of the table, but a reader that catches up waits for REINDEX.
run($writer, q{SELECT plain.move('n6', 'reindexed'); BEGIN; REINDEX INDEX nodegroup.nodes_pkey});
send_sql($reader, 'SELECT FROM nodegroup.pick(1)');
await_waiter($server);
is(error_of($writer, 'SELECT nodegroup.pick(1); COMMIT') . error_of($reader, 'SELECT'),
    '', 'a reader does not hold the index while it waits for a relation');

my $churn = <<'SQL';
DO $$ BEGIN
    FOR i IN 1..1000 LOOP
        PERFORM plain.move('n7', 'churn' || i);
        COMMIT;
    END LOOP;
END $$;
SQL
my $before = $build->();
run($writer, "SET nodegroup.log_retention = 0; SELECT plain.move('n8', 'pruned'); $churn");
run($writer, 'VACUUM nodegroup._node_changes');
cmp_ok(run($writer, 'SELECT count(*) FROM nodegroup._node_changes'), '<', 1000, 'writers prune the log');
agrees($reader, 'an index that fell behind the pruning');
isnt($build->(), $before, 'was built anew');

$before = $build->();
run($writer, "RESET nodegroup.log_retention; $churn");
agrees($reader, 'an index that is as far behind within the retention');
is($build->(), $before, 'was not');
run($writer, 'SELECT plain.add_nodes(100, 1200)');
agrees($reader, 'an index that lacks most nodes');
isnt($build->(), $before, 'was built anew');

# Both templates have the same tables and files, and their logs end before the first copy's index.
$server->safe_psql('postgres', 'CREATE DATABASE first');
fill_database($server, 'first', 8);
$server->safe_psql('postgres', 'CREATE DATABASE second TEMPLATE first');
$server->safe_psql('second', q{SELECT plain.move('n1', 'second')});
for my $template (qw(first second)) {
    $server->safe_psql('template1', "CREATE DATABASE copy OID 50000 TEMPLATE $template");
    agrees($server, "the $template database with one OID", 'copy');
    $server->safe_psql('template1', 'DROP DATABASE copy');
}

done_testing();
