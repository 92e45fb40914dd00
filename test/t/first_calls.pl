# Every function works as the first call of a session, when none of its caches is loaded yet.
use strict;
use warnings;
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('first_calls');
$server->init;
$server->start;
$server->safe_psql('postgres', 'CREATE EXTENSION nodegroup;' . slurp_file(dirname(__FILE__) . '/../lib/calls.sql'));

my @calls = split /\n/, $server->safe_psql('postgres', 'SELECT command FROM trial.calls ORDER BY place');
my @failed = grep {
    my ($status, undef, $errors) = $server->psql('postgres', "\\set VERBOSITY sqlstate\nBEGIN; $_; ROLLBACK");
    $status && $errors !~ /ERROR: +[^X ]/;
} @calls;

cmp_ok(scalar @calls, '>', 60, 'there are calls to try');
is(join("\n", @failed), '', 'none crashes or meets an internal error');

done_testing();
