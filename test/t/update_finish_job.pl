# The update replaces finish_job, among others. It stops for what depends on it, and keeps a site's privileges.
use strict;
use warnings;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = PostgreSQL::Test::Cluster->new('update_finish_job');
$server->init;
$server->start;
$server->safe_psql('postgres', <<'SQL');
CREATE EXTENSION nodegroup VERSION '0.1.0';
CREATE ROLE "Launcher";
CREATE ROLE manager;
CREATE ROLE bystander;
REVOKE EXECUTE ON FUNCTION nodegroup.finish_job FROM PUBLIC;
GRANT EXECUTE ON FUNCTION nodegroup.finish_job TO "Launcher";
GRANT EXECUTE ON FUNCTION nodegroup.finish_job TO manager WITH GRANT OPTION;
ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO bystander;
CREATE VIEW finisher AS SELECT 1 AS one FROM nodegroup.finish_job('d', 'j');
CREATE FUNCTION fail(job text) RETURNS void BEGIN ATOMIC SELECT nodegroup.finish_job('d', job, false); END;
SQL

my $update = 'ALTER EXTENSION nodegroup UPDATE';
my (undef, undef, $error) = $server->psql('postgres', $update);
like($error, qr/finish_job must be replaced, .*: function public\.fail\(text\), view public\.finisher\nHINT: +Save/,
    'the update names what depends on finish_job');
unlike($error, qr/CASCADE/, 'and does not advise losing it');
is($server->safe_psql('postgres', q{SELECT extversion FROM pg_extension WHERE extname = 'nodegroup'}),
    '0.1.0', 'and changes nothing');

my $privileges = q{SELECT proacl FROM pg_proc WHERE proname = 'finish_job'};
my $before = $server->safe_psql('postgres', $privileges);
$server->safe_psql('postgres', "DROP VIEW finisher; DROP FUNCTION fail; $update");
is($server->safe_psql('postgres', $privileges), $before, 'the new function has the privileges of the old');

my ($dump) = run_command([ 'pg_dump', '--schema-only', $server->connstr('postgres') ]);
is(join("\n", map { s/ ON FUNCTION .*\)//r } grep { /ON FUNCTION nodegroup\.finish_job/ } split /\n/, $dump),
    qq{REVOKE ALL FROM PUBLIC;\nGRANT ALL TO "Launcher";\nGRANT ALL TO manager WITH GRANT OPTION;}, 'a dump holds them');
is($server->psql('postgres', 'REVOKE ALL ON FUNCTION nodegroup.finish_job FROM "Launcher"; DROP ROLE "Launcher"'),
    0, 'and nothing else remembers a grantee');

done_testing();
