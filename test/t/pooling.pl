# Clients of PgBouncer in transaction mode take turns on backends, and none sees another's state.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my ($program) = grep { -x } map { "$_/pgbouncer" } split(/:/, $ENV{PATH}), '/usr/sbin';
plan skip_all => 'pgbouncer is not installed' unless $program;

my $server = fleet_server('pooling');
my $folder = PostgreSQL::Test::Utils::tempdir_short;
my ($host, $port, $user) = ($server->host, $server->port, $server->safe_psql('postgres', 'SELECT current_user'));

# An empty listen_addr leaves only the socket in this test's folder.
append_to_file("$folder/users", qq{"$user" ""\n});
append_to_file("$folder/pgbouncer.ini", <<"INI");
[databases]
one = host=$host port=$port dbname=postgres pool_size=1
three = host=$host port=$port dbname=postgres pool_size=3
[pgbouncer]
listen_addr =
listen_port = $port
unix_socket_dir = $folder
auth_type = trust
auth_file = $folder/users
pool_mode = transaction
INI
my $pooler = IPC::Run::start([ $program, "$folder/pgbouncer.ini" ], '>&', "$folder/log");
END { local $? = 0; $pooler->kill_kill if $pooler }
my $pool = "host=$folder port=$port user=$user dbname";
for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default) {
    last if run_log([ 'pg_isready', '--dbname', "$pool=one" ]);
    usleep(100_000);
}

my ($one, $two) = map { session("$pool=one") } 1 .. 2;
is(run($one, 'SELECT pg_backend_pid()'), run($two, 'SELECT pg_backend_pid()'), 'two clients share a backend');
run($one, q{BEGIN; SELECT plain.move('n1', 'r' || i) FROM generate_series(1, 300) i; SELECT plain.check(); ROLLBACK});
agrees($two, "a private index does not outlive its client's transaction");
run($one, q{SELECT nodegroup.reserve('{"nodes": 2, "duration": "1 day"}')});
agrees($two, "one client sees the other's booking");
run($one, 'DISCARD ALL');
run($two, 'SELECT nodegroup.release(1)');
agrees($one, 'also after DISCARD ALL');
is(run($two, q{SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'}), 0, 'no lock outlives a transaction');

my ($status, $output) = run_scripts("$pool=three", [ '-c6', '-t20' ], book => <<'SQL')->();
SELECT min(reservation) AS id FROM nodegroup.reserve(
    '{"nodes": 2, "per_node": "cpus=3", "start": "earliest", "duration": "1 hour"}') \gset
SELECT plain.check(false);
SELECT nodegroup.release(:id);
SQL
is($status, 0, 'six clients book, read and release over three backends') or diag $output;
is($server->safe_psql('postgres', 'TABLE plain.overbooked'), '', 'and overbook nothing');

done_testing();
