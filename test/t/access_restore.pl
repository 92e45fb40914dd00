# Access levels come back from a dump.
use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('access_restore');
$server->init;
$server->start;
$server->safe_psql('postgres', q{CREATE EXTENSION nodegroup; SELECT nodegroup.register_node('n1')});
$server->safe_psql('postgres', "CREATE ROLE a_$_; SELECT nodegroup.grant_access('a_$_', '$_')")
  foreach qw(viewer booker portal admin);

my $privileges = <<'SQL';
SELECT name, grantee::regrole::text, privilege_type FROM (
    SELECT relname::text, relacl FROM pg_class
    UNION ALL SELECT attname, attacl FROM pg_attribute
    UNION ALL SELECT oid::regprocedure::text, proacl FROM pg_proc) AS objects (name, acl), aclexplode(acl)
ORDER BY 1, 2, 3
SQL
my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';
$server->safe_psql('postgres', 'CREATE DATABASE restored');
$server->command_ok([ 'pg_dump', '-Fc', '-f', $dump, 'postgres' ], 'dump');
$server->command_ok([ 'pg_restore', '--exit-on-error', '-j', 2, '-d', 'restored', $dump ], 'restore');
is($server->safe_psql('restored', $privileges), $server->safe_psql('postgres', $privileges), 'same privileges');
is($server->safe_psql('restored',
        q{SET ROLE a_portal; SELECT node FROM nodegroup.reserve('{"duration": "1 hour"}', owner => 'ana')}),
    'n1', 'a portal still books for others');

done_testing();
