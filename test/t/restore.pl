# Every table comes back from a dump, in whatever order it is loaded.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = fleet_server('restore');
my $contents = fill_every_table($server);
my $folder = PostgreSQL::Test::Utils::tempdir;
my @restore = ('pg_restore', '--exit-on-error', '--dbname');

$server->command_ok([ 'pg_dump', '-Fd', '-j2', '-f', "$folder/dump", 'postgres' ], 'a parallel dump');
$server->safe_psql('postgres', "CREATE DATABASE $_") for qw(concurrent script untriggered);

$server->command_ok([ @restore, 'concurrent', '-j4', "$folder/dump" ], 'a parallel restore');
works_as_before($server, 'concurrent', $contents);

# A parallel restore may load the tables in any order, so this one takes the reverse.
my @entries = split /^/, (run_command([ 'pg_restore', '--list', "$folder/dump" ]))[0] . "\n";
my @data = grep { / TABLE DATA / } @entries;
append_to_file("$folder/reversed", join '', map { / TABLE DATA / ? pop @data : $_ } @entries);
$server->command_ok([ 'pg_restore', '-L', "$folder/reversed", '-f', "$folder/script", "$folder/dump" ],
    'a script with the tables in reverse');
$server->command_ok([ 'psql', '-Xq1', '-v', 'ON_ERROR_STOP=1', '-f', "$folder/script", 'script' ],
    'a restore in one transaction');
works_as_before($server, 'script', $contents);

$server->command_ok([ @restore, 'untriggered', '--schema-only', "$folder/dump" ], 'the schema alone');
my $session = session($server, 'untriggered');
is(run($session, 'SELECT count(*) FROM nodegroup.pick(1)'), 0, 'has an empty index');
$server->command_ok([ @restore, 'untriggered', '--data-only', '--disable-triggers', "$folder/dump" ],
    'the data with --disable-triggers');
like(error_of($session, 'SELECT plain.check()'), qr/\AWARNING: .*not all enabled.*enable_index\(\)\.\z/s,
    'gives right answers and a warning');
run($session, 'SELECT nodegroup.enable_index()');
works_as_before($server, 'untriggered', $contents);

# A site's additions to the tables are in no dump. This is the manual's recipe.
my $columns = 'ALTER TABLE nodegroup.nodes ADD COLUMN asset_tag text';
$server->stop;
$server = fleet_server('added', columns => $columns);
fill_every_table($server);
my $others = <<'SQL';
CREATE INDEX by_asset_tag ON nodegroup.nodes (asset_tag);
CREATE TRIGGER frozen BEFORE INSERT ON nodegroup.dags FOR EACH ROW EXECUTE FUNCTION public.refuse();
ALTER PUBLICATION fleet SET TABLE nodegroup.nodes;
SQL
$server->safe_psql('postgres', <<"SQL");
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no more DAGs''; END';
CREATE PUBLICATION fleet;
$others
UPDATE nodegroup.nodes SET asset_tag = 'tag of ' || name;
CREATE ROLE keeper LOGIN;
CREATE ROLE other_root LOGIN SUPERUSER;
ALTER DATABASE postgres OWNER TO keeper;
ALTER SCHEMA nodegroup OWNER TO other_root;
GRANT CREATE ON SCHEMA nodegroup TO keeper;
CREATE DATABASE added;
SQL
my @dump = ('pg_dump', '-U', 'keeper', '-Fc', '-f', "$folder/added", 'postgres');
$server->command_fails_like(\@dump, qr/permission denied/, 'the owner of the database cannot dump it');
$server->safe_psql('postgres', 'GRANT pg_read_all_data TO keeper');
$server->command_ok(\@dump, 'but can with pg_read_all_data');

$server->command_ok([ @restore, 'added', '--section=pre-data', "$folder/added" ],
    'the extension, in a schema of another superuser that has grants');
$server->safe_psql('added', $columns);
$server->command_ok([ @restore, 'added', '--section=data', '--section=post-data', "$folder/added" ],
    'the rest, after the added column');
$server->safe_psql('added', $others);
$contents = $server->safe_psql('postgres', 'SELECT * FROM plain.contents()');
works_as_before($server, 'added', $contents);

$server->command_ok([ 'pg_dump', '-f', "$folder/added.sql", 'postgres' ], 'the same in plain SQL');
$server->safe_psql('postgres', 'CREATE DATABASE added_plain');
$server->safe_psql('added_plain', "CREATE EXTENSION nodegroup; $columns");
my (undef, $errors) = run_command([ 'psql', '-Xq', '-f', "$folder/added.sql", $server->connstr('added_plain') ]);
is(join('', $errors =~ /ERROR: +(.*)/g), 'schema "nodegroup" already exists', 'fails only to create the schema');
$server->safe_psql('added_plain', $others);
works_as_before($server, 'added_plain', $contents);

done_testing();
