# While a transaction is being prepared, snapshots list it twice. That must not hide another's commit
# from a session that has just found no forced term.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('known_empty', nodes => 0, init => [ allows_streaming => 1 ],
    conf => [ q{synchronous_standby_names = 'absent'}, 'synchronous_commit = local' ]);
my ($admin, $preparer, $picker) = map { session($server) } 1 .. 3;

run($admin, q{INSERT INTO nodegroup.nodes (name, capacity) VALUES ('cpu', 'cpus=8'), ('gpu', 'cpus=8,gpus=2')});
run($admin, q{SELECT pg_advisory_lock(1); BEGIN; INSERT INTO nodegroup.forced_terms VALUES ('gpus')});
run($preparer, 'SET synchronous_commit = on; BEGIN; CREATE TABLE other ()');

# This commit puts both open transactions below xmax, which then stands still.
run($picker, <<'SQL');
CREATE FUNCTION picked() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
    RETURN string_agg(node, ',' ORDER BY node) FROM nodegroup.pick('{"nodes": "all"}');
END $$
SQL

# Both picks are in one statement, so that no time passes between them.
send_sql($picker, 'SELECT picked(), pg_advisory_lock(1), picked()');
await_waiter($server);

# The wait for a standby that never comes holds PREPARE TRANSACTION at that point.
send_sql($preparer, q{PREPARE TRANSACTION 'p'});
$server->poll_query_until('postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'SyncRep'})
  or die 'PREPARE TRANSACTION does not wait';
run($admin, 'COMMIT; SELECT pg_advisory_unlock(1)');
is(run($picker, ''), 'cpu,gpu||cpu', 'the second pick heeds the forced term');

done_testing();
