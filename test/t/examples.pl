# The Grafana dashboard's queries and the booking client, each with the least access it needs.
use strict;
use warnings;

use FindBin;
use IPC::Run;
use JSON::PP qw(decode_json);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $examples = "$FindBin::Bin/../../examples";
my $server = PostgreSQL::Test::Cluster->new('examples');
$server->init;
$server->append_conf('postgresql.conf', "timezone = 'UTC'\ndatestyle = 'ISO'");
$server->start;
$server->safe_psql('postgres', <<'SQL');
CREATE EXTENSION nodegroup;
SET search_path = nodegroup;
CREATE ROLE grafana;
CREATE ROLE ana LOGIN;
SELECT grant_access('grafana', 'viewer'), grant_access('ana', 'booker');
SELECT register_node('n' || i, jsonb_build_object('rack', 'r' || i / 3), 'cpus=4') FROM generate_series(1, 4) i;
SELECT reserve('{"hosts": "n4", "start": "2100-01-01 06:00", "duration": "6 hours"}', 'later', 'bo');
SELECT set_available('n3', false, 'fan'), maintenance('n4', '[2100-01-01 09:00, 2100-01-01 12:00)');
SQL

my $dashboard = decode_json(slurp_file("$examples/grafana.json"));
my %macros = (
    '$__timeFrom()' => q{'2100-01-01T00:00:00Z'},
    '$__timeTo()' => q{'2100-01-02T00:00:00Z'},
    '${resource:sqlstring}' => q{'cpus'},
    '${property:sqlstring}' => q{'rack'});
my %queries = (
    (map { $_->{title} => $_->{targets}[0]{rawSql} } @{ $dashboard->{panels} }),
    (map { $_->{label} => $_->{query} } grep { $_->{type} eq 'query' } @{ $dashboard->{templating}{list} }));
my %answers = (
    'Resource' => qr/^cpus$/,
    'Property' => qr/^rack$/,
    'Nodes' => qr/^3\|0\|0\|0\|1$/,
    'Free and used nodes' => qr/06:00:00\+00\|free\|2\n.*\|used\|1\n.*2100-01-02 00:00:00\+00\|used\|0$/s,
    'Free and used ${resource}' => qr/^2100-01-01 00:00:00\+00\|free\|12\n.*06:00:00\+00\|free\|8\n/s,
    'Nodes by ${property}' => qr/^r0\|2\|0\|0\nr1\|1\|0\|1$/,
    'Reservations' => qr/^1\|later\|bo\|planned\|.*\n2\|.*\|maintenance\|/,
    'Closed nodes' => qr/^n3\|unavailable\|fan$/,
    'Conflicts' => qr/^1\|n4\|2100-01-01 09:00:00\+00\|/);
is_deeply([ sort keys %queries ], [ sort keys %answers ], 'every query has an expected answer');
foreach my $title (sort keys %queries) {
    my $query = $queries{$title};
    $query =~ s/\Q$_\E/$macros{$_}/g foreach keys %macros;
    my (undef, $rows, $errors) = $server->psql('postgres', "SET ROLE grafana; $query");
    like($errors || $rows, $answers{$title}, $title);
}

sub start_client {
    my @arguments = @_;
    local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER PGAPPNAME)} =
      ($server->host, $server->port, 'postgres', 'ana', 'client');
    my $output = '';
    my $client = IPC::Run::start([ $ENV{PYTHON}, "$examples/book.py", @arguments ], '>&', \$output);
    return sub { $client->finish; return ($client->full_result(0) >> 8) . " $output"; };
}
sub client { return start_client(@_)->(); }

my $name = q{x'); DROP TABLE nodegroup.nodes; --?};
my @pair = qw(1 --nodes 2 --same rack);
like(client(reserve => $name, @pair), qr/^0 3\tn1\t.*\n3\tn2\t/, 'it books');
like(client('list'), qr/^0 3\t\Q$name\E\tactive\t[^\n]*\t2\n$/, 'a name stays text, and only its own are listed');
like(client(reserve => $name, 1), qr/^1 .*already has/, 'a repeat does not book twice');
like(client(reserve => 'more', @pair), qr/^4 /, 'busy');
like(client(reserve => 'more', qw(1 --nodes 9)), qr/^3 .*\nHINT: /s, 'impossible');
like(client(reserve => 'more'), qr/^2 usage/, 'wrong usage');
like(client(release => 1), qr/^1 .*permission denied/, 'the reservation of another');
is(client(extend => 3, '2099-01-01'), '0 ', 'it extends');
like(client('list'), qr/\t2099-01-01 /, 'to the time given');

# The client's snapshot predates a commit that it has to wait for.
$server->safe_psql('postgres', q{ALTER ROLE ana SET default_transaction_isolation = 'repeatable read'});
my $input = "BEGIN; SELECT nodegroup.extend(3, '2098-01-01'); SET application_name = rival;\n";
my $rival = IPC::Run::start([ 'psql', '-Xq', '-o', '/dev/null', '-d', $server->connstr('postgres') ], '<', \$input);
$rival->pump while length $input;
my $activity = 'SELECT count(*) = 1 FROM pg_stat_activity WHERE application_name =';
ok($server->poll_query_until('postgres', "$activity 'rival'"), 'a rival holds the reservation');
my $finish = start_client(release => 3);
ok($server->poll_query_until('postgres', "$activity 'client' AND wait_event_type = 'Lock'"), 'the client waits');
$input = "COMMIT;\n\\q\n";
$rival->finish;
is($finish->(), '0 ', 'and succeeds');
like(slurp_file($server->logfile), qr/could not serialize/, 'after failing to serialize');
is(client('list'), '0 ', 'nothing is left');
like(client(reserve => qw(share 1.5 --hosts n2 n4 --per-node cpus=1 --start 2099-01-01)),
    qr/^0 \d+\tn2\t2099-01-01 00:00:00\+00\t2099-01-01 01:30:00\+00\n$/, 'a list of hosts, a share and a time');

done_testing();
