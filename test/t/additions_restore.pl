# However a dump is restored, the tables that lack the site's additions are closed until it decides.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = fleet_server('additions');
my $folder = PostgreSQL::Test::Utils::tempdir;
fill_every_table($server);
$server->safe_psql('postgres', <<'SQL');
CREATE ROLE tenant;
SELECT nodegroup.grant_access('tenant', 'admin');
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no more DAGs''; END';
CREATE TRIGGER frozen BEFORE INSERT ON nodegroup.dags FOR EACH ROW EXECUTE FUNCTION refuse();
ALTER TABLE nodegroup.allocations ADD CONSTRAINT not_n3 CHECK (node <> 'n3');
ALTER TABLE nodegroup.metrics ADD CONSTRAINT calm CHECK (NOT metrics ? 'panic');
ALTER TABLE nodegroup.nodes ENABLE ROW LEVEL SECURITY;
CREATE POLICY not_n1 ON nodegroup.nodes USING (name <> 'n1');
SQL
my $contents = $server->safe_psql('postgres', 'SELECT * FROM plain.contents()');
my $additions = $server->safe_psql('postgres', 'TABLE nodegroup.site_additions');
$server->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/dump", 'postgres' ], 'an archive');
$server->command_ok([ 'pg_dump', '-f', "$folder/plain", 'postgres' ], 'a script');
$server->command_ok([ 'pg_dump', '--inserts', '-f', "$folder/inserts", 'postgres' ], 'and one with INSERT');

my @restore = ('pg_restore', '--exit-on-error', "$folder/dump");
my @psql = ('psql', '-Xq', '-v', 'ON_ERROR_STOP=1');
my %ways = (
    plain => [ [ @psql, '-f', "$folder/plain" ] ],
    inserts => [ [ @psql, '-f', "$folder/inserts" ] ],
    replica => [ [ @psql, '-c', 'SET session_replication_role = replica', '-f', "$folder/plain" ] ],
    parallel => [ [ @restore, '-j4' ] ],
    sections => [ map { [ @restore, "--section=$_" ] } qw(pre-data data post-data) ],
    transaction => [ [ @restore, '--single-transaction' ] ],
    untriggered => [ [ @restore, '--schema-only' ], [ @restore, '--data-only', '--disable-triggers', '-j4' ],
        [ @psql, '-c', 'SELECT nodegroup.enable_index()' ] ]);

my @reads = ('SELECT name FROM nodegroup.nodes', 'SELECT node FROM nodegroup.allocations',
    q{SELECT node FROM nodegroup.pick('{"nodes": "all"}')}, 'SELECT node FROM nodegroup.node_status');
my @writes = (q{SELECT nodegroup.add_dag('forbidden')}, q{SELECT nodegroup.report_load('n3', '{"panic": 1}')},
    q{SELECT nodegroup.reserve('{"hosts": "n3", "duration": "1 day"}')});
my $recreate = 'SELECT definition FROM nodegroup.site_additions WHERE missing \gexec';
my $safeguards = q{SELECT tgname FROM pg_trigger WHERE tgname = 'nodegroup_closed'
                   UNION SELECT polname FROM pg_policy WHERE polname = 'nodegroup_closed'};

sub restore {
    my ($database, @commands) = @_;
    $server->safe_psql('postgres', "CREATE DATABASE $database");
    $server->command_ok([ @$_, '--dbname', $database ], "restore: $database") for @commands;
    return session($server, $database);
}

sub refusals {
    my ($session, $role, @statements) = @_;
    my $errors = error_of($session, join ';', "SET ROLE $role", @statements, 'RESET ROLE');
    return scalar(() = $errors =~ /^ERROR: .* is closed, because a restore/mg);
}

for my $way (sort keys %ways) {
    my $session = restore($way, @{ $ways{$way} });
    is(run($session, 'SELECT * FROM plain.contents()'), $contents, '  loses no row');
    is(refusals($session, 'tenant', @reads, @writes), @reads + @writes, '  a tenant can neither read nor write');
    is(refusals($session, 'NONE', @writes), @writes, '  nor can the owner write');

    run($session, $recreate);
    is(run($session, "$safeguards; TABLE nodegroup.site_additions"), $additions, '  the definitions open the tables');
    is(run($session, q{SET ROLE tenant; SELECT count(*), count(*) FILTER (WHERE name = 'n1') FROM nodegroup.nodes;
                       SELECT count(*) FROM nodegroup.allocations WHERE node = 'n1'}), "13|0\n0", '  and hide what they hid');
    like(error_of($session, join ';', @writes), qr/no more DAGs.*"calm".*"not_n3"/s, '  and refuse what they refused');
    run($session, '\connect postgres');
}

my $session = restore('partly', @{ $ways{plain} });
like(error_of($session, $writes[0]), qr/table nodegroup.dags is closed.*It lacks: trigger "frozen".*confirm_restore/s,
    'the error says what is missing and what to do');
run($session, 'CREATE POLICY not_n1 ON nodegroup.nodes USING (name <> \'n1\'); ALTER TABLE nodegroup.nodes DISABLE ROW LEVEL SECURITY');
is(refusals($session, 'tenant', @reads), @reads, 'a policy without its row security opens nothing');
like(error_of($session, 'SET ROLE tenant; SELECT nodegroup.confirm_restore(); RESET ROLE'), qr/must be owner/,
    'an admin cannot confirm');

$server->command_ok([ 'pg_dump', '-f', "$folder/again", 'partly' ], 'a closed database can be dumped');
is(refusals(restore('again', [ @psql, '-f', "$folder/again" ]), 'tenant', @reads, @writes), @reads + @writes,
    '  and is restored closed');

is(run($session, 'SELECT count(*) FROM nodegroup.confirm_restore()'), 4, 'the owner gives up the rest');
is(error_of($session, join ';', 'SET ROLE tenant', @reads, @writes, 'RESET ROLE'), '', '  which opens the tables');
is(run($session, 'SELECT polname FROM pg_policy; SELECT name FROM nodegroup.site_additions'), "not_n1\nnot_n1",
    '  and leaves only what the site made');

# A worker holds one table and goes on to another while the record of the additions is being loaded.
my $worker = restore('racing', [ @restore, '--section=pre-data' ]);
my $loader = session($server, 'racing');
run($worker, 'BEGIN; LOCK nodegroup.allocations IN ROW EXCLUSIVE MODE');
send_sql($loader, q{INSERT INTO nodegroup._additions VALUES ('nodegroup.nodes', 'row security', 'enabled', '')});
await_waiter($server);
is(error_of($worker, 'LOCK nodegroup.nodes IN ROW EXCLUSIVE MODE NOWAIT; COMMIT'), '', 'closing holds no table while it waits');
is(run($loader, $safeguards), 'nodegroup_closed', '  and then closes');

# A column that the site had before is allowed back, and its table is closed until then.
$server->safe_psql('postgres', 'CREATE DATABASE wide');
$server->safe_psql('wide', 'CREATE EXTENSION nodegroup; ALTER TABLE nodegroup.dags ADD COLUMN team text;'
      . empty_load('dags') . q{INSERT INTO nodegroup.dags (name, team) VALUES ('dag', 'red'); SELECT nodegroup.register_node('n1')});
$server->command_ok([ 'pg_dump', '-Fc', '-f', "$folder/wide", 'wide' ], 'a dump with a column');
$server->safe_psql('postgres', 'CREATE DATABASE narrow');
$server->command_fails_like([ 'pg_restore', '-d', 'narrow', "$folder/wide" ], qr/column "team"/, 'a restore without it');
$session = session($server, 'narrow');
is(refusals($session, 'NONE', $writes[0]), 1, '  closes the table');
run($session, $recreate);
$server->command_ok([ 'pg_restore', '-d', 'narrow', '--data-only', '-t', 'dags', "$folder/wide" ], '  until it is back');
is(run($session, "$writes[0]; SELECT team FROM nodegroup.dags WHERE name = 'dag'"), "\nred", '  with its values');

done_testing();
