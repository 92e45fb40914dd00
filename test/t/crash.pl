# kill -9 loses no booking that was acknowledged, and leaves none half made.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(usleep);

my $server = fleet_server('crash', nodes => 16, conf => ['restart_after_crash = on']);
my $book = <<'SQL';
SELECT min(reservation) FROM nodegroup.reserve(
    '{"nodes": 3, "per_node": "cpus=3", "start": "earliest", "duration": "1 hour"}');
SQL
my $script = PostgreSQL::Test::Utils::tempdir . '/bookings.sql';

# More than a pipe holds of their ids, so no client can get to the end while another is awaited.
append_to_file($script, $book x 30_000);

sub crash_during_bookings {
    my ($kill) = @_;
    my @clients = map { { output => '', errors => '' } } 1 .. 3;
    $_->{psql} = IPC::Run::start([ 'psql', '-XAtq', '-f', $script, '-d', $server->connstr('postgres') ],
        '>', \$_->{output}, '2>', \$_->{errors}) for @clients;
    for my $client (@clients) {
        $client->{psql}->pump until $client->{output} =~ tr/\n// >= 20;
    }
    $kill->();
    $_->{psql}->finish for @clients;
    is(scalar(grep { $_->{errors} =~ /connection to server was lost/ } @clients), 3, 'the bookers were cut off');
    return join ',', map { split /\n/, $_->{output} } @clients;
}

# A postmaster cannot start while the processes of the last one are on their way out.
sub await_recovery {
    my ($victim) = @_;
    for (my $tries = 0; $victim eq 'postmaster' && $tries < 600; $tries++) {
        last if $server->start(fail_ok => 1);
        $server->stop('fast', fail_ok => 1);
        usleep(100_000);
    }
    $server->poll_query_until('postgres', 'SELECT true') or die 'the server has not come back';
}

my %kills = (
    backend => sub {
        kill 'KILL', $server->safe_psql('postgres',
            q{SELECT min(pid) FROM pg_stat_activity WHERE query LIKE 'SELECT min(reservation)%'});
    },
    postmaster => sub { $server->kill9 },
);

# Once with the registry in the server's spare shared memory, and once preloaded.
for my $case ([ backend => '' ], [ postmaster => 'nodegroup' ], [ backend => 'nodegroup' ]) {
    my ($victim, $preloaded) = @$case;
    my $node = "prepared-$victim-$preloaded";
    $server->append_conf('postgresql.conf', "shared_preload_libraries = '$preloaded'");
    $server->safe_psql('postgres', <<"SQL");
SELECT nodegroup.register_node('$node', capacity => 'cpus=1');
BEGIN;
SELECT nodegroup.reserve('{"hosts": "$node", "duration": "1 hour"}', '$node');
PREPARE TRANSACTION 'across';
SQL

    my $acknowledged = crash_during_bookings($kills{$victim});
    await_recovery($victim);

    is($server->safe_psql('postgres', <<"SQL"), '0|0|0', "kill -9 of a $victim: none lost, partial or overbooked");
SELECT (SELECT count(*) FROM unnest(ARRAY[$acknowledged]) id WHERE id NOT IN (SELECT r.id FROM nodegroup.reservations r)),
       (SELECT count(*) FROM nodegroup.reservations
        WHERE name IS NULL AND 3 <> (SELECT count(*) FROM nodegroup.allocations WHERE reservation = id)),
       (SELECT count(*) FROM plain.overbooked)
SQL
    agrees($server, '  the index is built again');

    my $rival = session($server);
    send_sql($rival, qq{SELECT count(*) FROM nodegroup.try_reserve('{"hosts": "$node", "duration": "1 hour"}')});
    await_waiter($server);
    $server->safe_psql('postgres', q{COMMIT PREPARED 'across'});
    is(run($rival, ''), 0, '  a prepared booking has kept its node');
    agrees($server, '  and reaches the index when it commits');
    $server->safe_psql('postgres', 'DELETE FROM nodegroup.reservations');
}

done_testing();
