# Whatever its snapshot and its own writes, a reader sees what a scan would, and shares none of it.
use strict;
use warnings;
use Fleet;
use Test::More;

my $server = fleet_server('snapshots');
my ($one, $two, $writer) = map { session($server) } 1 .. 3;
my $picked = q{SELECT string_agg(node, ',') FROM nodegroup.pick};

sub lacks_host {
    my ($host, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    like(error_of($one, qq{SAVEPOINT asking; $picked('{"hosts": "$host"}'); ROLLBACK TO asking; RELEASE asking}),
        qr/unknown host/, $name);
}

agrees($one, 'a new index');
my $build = run($one, 'SELECT plain.build()');
ok($build, 'it is in shared memory');

# Another commit puts the open transaction's xid below the xmax of its own next snapshot.
run($one, q{BEGIN; SELECT plain.move('n1', 'own')});
run($writer, q{SELECT plain.move('n2', 'other')});
agrees($one, 'a transaction sees its own write');
agrees($two, 'and nobody else does');
run($one, 'COMMIT');
agrees($two, 'its commit is applied, although it moved the index while it was open');

# The index must fetch n3 for the commit, from a reader that has since changed n3 itself.
run($writer, q{SELECT plain.move('n3', 'committed'), nodegroup.report_load('n3', '{"load_avg": 40}')});
run($one, q{BEGIN; SELECT plain.move('n3', 'secret'), nodegroup.report_load('n3', '{"load_avg": 50}')});
agrees($one, 'an own write on top of a commit that the index lacks');
agrees($two, 'does not reach shared memory');
run($one, 'ROLLBACK');
agrees($one, 'and is gone after a rollback');

run($one, <<'SQL');
CREATE FUNCTION mismatch_now() RETURNS text LANGUAGE plpgsql AS 'BEGIN RETURN plain.mismatch(); END'
SQL
is( run($one, <<'SQL'), '12|0', 'a read within a statement sees the rows that it has changed so far');
WITH moved AS (UPDATE nodegroup.nodes SET properties = properties || jsonb_build_object('rack', 'm' || id % 3)
               RETURNING mismatch_now())
SELECT count(*), count(mismatch_now) FROM moved
SQL
is(run($one, <<'SQL'), '', 'but a stable read does not see its own statement');
WITH moved AS (UPDATE nodegroup.nodes SET available = id % 5 > 0 RETURNING plain.mismatch())
SELECT max(mismatch) FROM moved
SQL

run($one, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
run($writer, <<'SQL');
DELETE FROM nodegroup.nodes WHERE name = 'n4';
SELECT plain.add_nodes(13, 15), plain.move('n6', 'late'), nodegroup.report_load('n7', '{"load_avg": 9}');
SQL
agrees($two, 'a new snapshot moves the index');
agrees($one, 'an old one still sees the old nodes and loads');
lacks_host('n13', 'it does not find a later node by name');
run($one, q{SELECT plain.move('n8', 'mine')});
agrees($one, 'and its own writes on top');
agrees($two, 'which leaves the index as it was');
run($one, 'COMMIT');

run($one, q{BEGIN; UPDATE nodegroup.nodes SET name = 'renamed' WHERE name = 'n1'});
lacks_host('n1', 'a renamed node is not found by its old name');
is(run($one, qq{$picked('{"hosts": "renamed"}')}), 'renamed', 'but by its new one');
run($one, q{ROLLBACK; BEGIN; DELETE FROM nodegroup.nodes WHERE name = 'n1'; SELECT plain.add_nodes(16, 16)});
lacks_host('n1', 'a name does not pass to the node that takes its place');
run($one, 'ROLLBACK');

run($writer, q{SELECT nodegroup.report_load('n2', '{"load_avg": 11}'), plain.add_nodes(20, 21)});
run($one, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
run($writer, q{DELETE FROM nodegroup.nodes WHERE name IN ('n2', 'n20'); SELECT plain.add_nodes(22, 23)});
run($two, 'SELECT plain.check(false)');
agrees($one, 'a snapshot behind the nodes of the index and ahead of its metrics');
run($one, 'COMMIT');
agrees($two, 'and one ahead of both');

# A few own changes are laid over the shared index; many make the transaction copy it.
for my $rounds (1, 300) {
    run($one, <<"SQL");
BEGIN;
DECLARE early CURSOR FOR SELECT plain.mismatch() FROM generate_series(1, 2);
SELECT plain.move('n3', 'busy' || i) FROM generate_series(1, $rounds) i;
SQL
    agrees($one, "$rounds own writes");
    is(run($one, q{SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'nodegroup index'}),
        $rounds > 1 ? 1 : 0, '  only many need a private index');
    is(run($one, 'FETCH early'), '', '  a cursor from before them');
    run($one, q{SAVEPOINT s; DELETE FROM nodegroup.nodes WHERE name = 'n6'; SELECT plain.add_nodes(30, 31)});
    agrees($one, '  in a savepoint');
    run($one, 'ROLLBACK TO s');
    agrees($one, '  after it is rolled back');
    run($writer, qq{SELECT plain.move('n7', 'w$rounds'), nodegroup.report_load('n7', '{"load_avg": $rounds}')});
    agrees($one, "  after another's commit");
    is(run($one, 'FETCH early'), '', '  the cursor again');
    like(error_of($one, q{SELECT nodegroup.pick(1, '{misspelt}')}), qr/misspelt/, '  an error in mid-call');
    run($one, q{ROLLBACK TO s; DECLARE held CURSOR WITH HOLD FOR SELECT plain.mismatch()});
    run($one, q{SELECT plain.move('n9', 'last' || txid_current()); COMMIT});
    is(run($one, 'FETCH held; CLOSE held'), '', '  a cursor that runs at commit');
    agrees($two, '  all is applied afterwards');
}

run($one, q{BEGIN; SELECT plain.move('n3', 'prepared'); PREPARE TRANSACTION 'p'});
agrees($one, 'a prepared transaction is not seen, even by its session');
run($writer, q{COMMIT PREPARED 'p'});
agrees($one, 'until it commits');

my $snapshot = run($writer, 'BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT pg_export_snapshot()');
run($writer, q{SELECT plain.move('n3', 'exported'); SELECT plain.check()});
run($one, "BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$snapshot'");
run($writer, 'COMMIT');
agrees($two, 'the exporter of a snapshot commits');
agrees($one, 'and its importer does not see that');
run($one, 'COMMIT');

run($writer, <<'SQL');
SET session_replication_role = replica;
UPDATE nodegroup.nodes SET properties = '{"rack": "twice", "site": "s0"}' WHERE name = 'n3';
SELECT plain.check();
UPDATE nodegroup.nodes SET properties = '{"rack": "twice", "RACK": "twice"}' WHERE name = 'n3';
RESET session_replication_role;
SQL
agrees($one, 'a row written past the checks, with one key twice');

is(run($one, 'SELECT plain.build()'), $build, 'none of this built the index anew');

my $fetched = run($one, <<'SQL');
SELECT pg_stat_force_next_flush() \gset
BEGIN;
DO $$ BEGIN
    FOR i IN 1..1000 LOOP
        PERFORM nodegroup.register_node('q' || i, '{"rack": "q"}');
        PERFORM nodegroup.pick(1, '{rack}');
    END LOOP;
END $$;
SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relid = 'nodegroup.nodes'::regclass;
SQL
cmp_ok($fetched, '>=', 1000, 'a thousand rounds of writing and reading fetch each row');
cmp_ok($fetched, '<', 10_000, 'but not once for each round');
agrees($one, 'and end right');

done_testing();
