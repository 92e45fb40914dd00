# Every public function can be called from psycopg 3 and 2, and in the way of PostgREST.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('clients');
$server->init;
$server->append_conf('postgresql.conf', "timezone = 'UTC'\nlog_statement = none\njit = off");
$server->start;
$server->safe_psql('postgres', 'CREATE EXTENSION nodegroup');

local @ENV{qw(PGHOST PGPORT PGDATABASE)} = ($server->host, $server->port, 'postgres');
my ($output, $refusals) = run_command([ $ENV{PYTHON}, 'test/clients/every_function.py' ]);
my ($faults, $calls, $refused) = $output =~ /\A(.*?)^(\d+) calls, (\d+) refused\z/ms;
is($faults, '', 'each client gets what plain SQL gets') or diag($refusals);
cmp_ok($calls, '>', 140, 'the functions are found');
cmp_ok($refused, '<', $calls / 10, 'and the sample arguments suit nearly all') or diag($refusals);

my @keys = sort(slurp_file('src/core/model/request_rules.c') =~ /[.]name = "(\w+)"/g);
is($server->safe_psql('postgres', q{SELECT unnest(proargnames) COLLATE "C" FROM pg_proc WHERE proname = 'request' ORDER BY 1}),
    join("\n", @keys), 'request() has an argument for each key');

local $ENV{PGDATABASE} = 'manual';
$server->safe_psql('postgres', 'CREATE DATABASE manual');
$server->safe_psql('manual', q{CREATE EXTENSION nodegroup; SELECT nodegroup.register_node(nodegroup.hostlist('n[1-3]'))});
my ($program, $printed) = slurp_file('docs/clients.md') =~ /^```python\n(.*?)^```\s+```text\n(.*?)\n```/ms;
is(join('', run_command([ $ENV{PYTHON}, '-c', $program ])), $printed, "the manual's program prints what it says");

done_testing();
