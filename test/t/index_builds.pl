# Builds that are cancelled or find no room, and what must not cause one.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $server = fleet_server('builds', nodes => 40_000, init => [ allows_streaming => 1 ]);
my $session = session($server);
my $ranked = q{SELECT count(*) FROM nodegroup.pick('{"nodes": 2, "same": ["rack"], "rank": "load_avg"}')};

# Each try is a new connection, whose timeout is far shorter than a build.
sub succeeds_in_the_end {
    my ($name) = @_;
    my $hasty = qq{SELECT 'cpus=1'::nodegroup.resources, nodegroup._now(); SET statement_timeout = 20; $ranked};
    for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
        return pass($name) if $server->psql('postgres', $hasty) == 0;
        usleep(100_000);
    }
    return fail($name);
}

succeeds_in_the_end('a hasty role gets its index');
my $build = run($session, 'SELECT plain.build()');
run($session, 'GRANT TEMPORARY ON DATABASE postgres TO PUBLIC; ALTER DATABASE postgres CONNECTION LIMIT 99');
is(run($session, "$ranked; SELECT plain.build()"), "2\n$build", 'a change to the database keeps it');
run($session, q{SELECT nodegroup.maintenance('n[1-30000]', '[2100-01-01,2100-01-02)')});
succeeds_in_the_end('and gets it again after maintenance on most nodes');

$server->append_conf('postgresql.conf', 'max_worker_processes = 0');
$server->restart;
succeeds_in_the_end('also where no worker can start');
$session = session($server);
run($session, 'DELETE FROM nodegroup.reservations; DELETE FROM nodegroup.nodes WHERE id > 2000; VACUUM nodegroup.nodes');
agrees($session, 'the index is right');

# With room for the nodes but not for their metrics, the index stays.
run($session, <<'SQL');
UPDATE nodegroup.metrics SET metrics = metrics || (SELECT jsonb_object_agg('m' || i, i) FROM generate_series(1, 200) i);
SET nodegroup.shared_memory = '100kB'; SELECT FROM nodegroup.pick(1);
SET nodegroup.shared_memory = '2MB'; SELECT FROM nodegroup.pick(2, '{rack}')
SQL
$build = run($session, 'SELECT plain.build()');
ok($build, 'an index without metrics fits');
is(run($session, "$ranked; $ranked; SELECT plain.build()"), "2\n2\n$build", 'and ranked picks leave it there');
run($session, q{SELECT nodegroup.report_load('n7', '{"load_avg": -1}'), plain.move('n7', 'r0')});
agrees($session, 'while they see every change');

# Once a build has found no room, the next does not hold the index's lock. This one stops in mid-build.
my ($blocker, $other) = map { session($server) } 1 .. 2;
run($_, q{SET nodegroup.shared_memory = '100kB'; SELECT FROM nodegroup.pick(1)}) for $session, $other;
run($session, <<'SQL');
UPDATE nodegroup.metrics SET metrics = (SELECT jsonb_object_agg('m' || md5(i::text), i) FROM generate_series(1, 400) i)
WHERE node_id = 1
SQL
my $toast = run($session, q{SELECT indexrelid::regclass FROM pg_index, pg_class c
                            WHERE c.oid = 'nodegroup.metrics'::regclass AND indrelid = reltoastrelid});
run($blocker, "BEGIN; REINDEX INDEX $toast");
send_sql($session, $ranked);
await_waiter($server);
is(run($other, 'SELECT count(*) FROM nodegroup.pick(1)'), 1, 'a doomed build holds nobody up');
run($blocker, 'COMMIT');
is(run($session, 'RESET nodegroup.shared_memory'), 2, 'and gives its answer');

run($session, <<'SQL');
UPDATE nodegroup.metrics SET metrics = '{"load_avg": 1}';
CREATE PROCEDURE rename_metrics(first int, last int) LANGUAGE plpgsql AS $$
BEGIN
    FOR round IN first .. last LOOP
        UPDATE nodegroup.metrics SET metrics = jsonb_build_object('load_avg', 1, 'job_' || round, 1) WHERE node_id = 1;
        COMMIT;
        PERFORM FROM nodegroup.pick(jsonb_build_object('rank', 'job_' || round));
    END LOOP;
END $$
SQL
my ($early, $late) = map { run($session, "CALL rename_metrics($_); SELECT bytes_in_use FROM nodegroup.shared_indexes") } '1, 20', '21, 99';
is($late, $early, 'metrics that are gone take no memory');
agrees($session, 'and the others stay');

# Before some minor releases, a standby exported this snapshot without the transaction that is open on the primary.
my $standby = fleet_standby($server, 'standby');
run($session, q{BEGIN; SELECT count(*) FROM generate_series(1, 70) i,
                nodegroup.reserve(jsonb_build_object('hosts', 'n' || i, 'duration', '1 hour'))});
run($other, q{SELECT plain.move('n100', 'moved')});
$server->wait_for_catchup($standby);
my ($exporter, $importer) = map { session($standby) } 1 .. 2;
my $snapshot = run($exporter, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
run($importer, "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'; SELECT FROM nodegroup.pick(1); COMMIT");
run($session, 'COMMIT');
$server->wait_for_catchup($standby);
agrees($importer, 'an imported snapshot leaves the index of a standby right');

done_testing();
