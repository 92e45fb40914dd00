# A database of 0.1.0, whether updated or restored from its dump, keeps its rows and equals a new one.
use strict;
use warnings;
use Fleet;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $folder = PostgreSQL::Test::Utils::tempdir;
my $server = PostgreSQL::Test::Cluster->new('update');
$server->init;
$server->append_conf('postgresql.conf', "log_statement = none\njit = off\nautovacuum = off");
$server->start;
$server->safe_psql('postgres', "CREATE ROLE $_") for qw(former viewer booker portal admin);

my $columns = <<'SQL';
ALTER TABLE nodegroup.nodes ADD COLUMN asset_tag text DEFAULT 'untagged';
ALTER TABLE nodegroup.reservations ADD COLUMN cost_center integer DEFAULT 7;
SQL

# What a site adds to the tables is in no dump of 0.1.0.
my $additions = <<'SQL';
ALTER TABLE nodegroup.nodes ENABLE ROW LEVEL SECURITY, ADD CONSTRAINT short_name CHECK (length(name) < 20);
CREATE POLICY not_secret ON nodegroup.nodes USING (name <> 'n11');
ALTER TABLE nodegroup.reservations ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON nodegroup.reservations USING (owner = current_user);
CREATE INDEX by_reason ON nodegroup.nodes (reason);
CREATE TRIGGER sites_own BEFORE UPDATE ON nodegroup.dags FOR EACH ROW EXECUTE FUNCTION suppress_redundant_updates_trigger();
SQL

my $grants = <<'SQL';
SELECT nodegroup.grant_access(role, role) FROM unnest('{viewer,booker,portal,admin}'::text[]) role;
SELECT nodegroup.grant_access('former', 'admin'), nodegroup.grant_access('former', 'none');
SELECT nodegroup.grant_access('public', 'viewer');
SQL

# The new library refuses to serve the old triggers, so they are off while the rows load.
sub create_old {
    my ($database, $added_columns) = @_;
    $server->safe_psql('postgres', "CREATE DATABASE $database");
    $server->safe_psql($database, "CREATE EXTENSION nodegroup VERSION '0.1.0'; $added_columns");
    my $each_trigger = q{FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE relnamespace = 'nodegroup'::regnamespace};
    my $disable = $server->safe_psql($database,
        "SELECT format('ALTER TABLE %s DISABLE TRIGGER %I;', tgrelid::regclass, tgname) $each_trigger");
    my $enable = $server->safe_psql($database,
        "SELECT format('ALTER TABLE %s ENABLE %s TRIGGER %I;', tgrelid::regclass,
                       CASE tgenabled WHEN 'A' THEN 'ALWAYS' END, tgname) $each_trigger");
    $server->safe_psql($database, $disable . slurp_file('test/released/rows--0.1.0.sql') . $enable);
}

create_old('narrow', '');
create_old('wide', $columns);

# A view and a function on each public object. finish_job cannot be kept, and has its own test below.
my $dependents = 'CREATE SCHEMA site;' . $server->safe_psql('narrow', <<'SQL');
WITH queries (name, query) AS (
    SELECT relname::text, format('SELECT %s FROM %s', string_agg(quote_ident(attname), ', ' ORDER BY attnum), c.oid::regclass)
    FROM pg_class c JOIN pg_attribute ON attrelid = c.oid AND attnum > 0
    WHERE relnamespace = 'nodegroup'::regnamespace AND relkind IN ('r', 'v') AND relname !~ '^_'
    GROUP BY c.oid
    UNION ALL
    SELECT proname || '_' || row_number() OVER (PARTITION BY proname ORDER BY oid),
           format('SELECT 1 AS one FROM (SELECT nodegroup.%I(%s)) call', proname, (
               SELECT string_agg(CASE WHEN provariadic <> 0 AND n = pronargs THEN 'VARIADIC ' ELSE '' END || 'NULL::' ||
                                 CASE typtype WHEN 'p' THEN 'text' ELSE type::regtype::text END, ', ' ORDER BY n)
               FROM unnest(proargtypes) WITH ORDINALITY a (type, n) JOIN pg_type t ON t.oid = type))
    FROM pg_proc
    WHERE pronamespace = 'nodegroup'::regnamespace AND proname !~ '^_'
      AND proname NOT IN ('add_dag', 'add_job', 'import_dag', 'schedule', 'finish_job', 'request')
)
SELECT format('CREATE VIEW site.%1$I AS %2$s; CREATE FUNCTION site.%1$I() RETURNS void BEGIN ATOMIC %2$s; END;', name, query)
FROM queries;
SELECT 'CREATE VIEW site.all_columns AS SELECT p.* FROM nodegroup.pick(''{}''::jsonb) p;
        CREATE TABLE site.kept (a nodegroup.placement, b nodegroup.booked_placement, c nodegroup.timeline);';
SQL
cmp_ok(scalar(() = $dependents =~ /CREATE VIEW/g), '>', 90, 'the site has a view on every public object');

# Returns a query for what a dump of 0.1.0 holds. It names the columns, so it serves both versions.
sub query_for_rows {
    my ($database) = @_;
    return $server->safe_psql($database, <<'SQL');
SELECT format('SELECT %1$L, (%2$s)::text COLLATE "C" FROM %1$s %3$s ORDER BY 2;', id::regclass,
              string_agg(quote_ident(attname), ', ' ORDER BY attnum), condition)
FROM pg_extension, unnest(extconfig, extcondition) dumped (id, condition)
JOIN pg_attribute ON attrelid = id AND attnum > 0 AND attname <> 'log_cnt'
GROUP BY id, condition ORDER BY id::regclass::text
SQL
}

sub same_text {
    my ($actual, $expected, $name) = @_;
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    return if ok($actual eq $expected, $name);
    unlink "$folder/expected", "$folder/actual";
    append_to_file("$folder/expected", "$expected\n");
    append_to_file("$folder/actual", "$actual\n");
    diag((run_command([ 'diff', '--unified=1', '--show-function-line=: definition: ', "$folder/expected", "$folder/actual" ]))[0]);
}

sub objects_of {
    my ($database) = @_;
    return $server->safe_psql($database, slurp_file('test/lib/objects.sql'));
}

sub dumped_grants {
    my ($database) = @_;
    my ($dump) = run_command([ 'pg_dump', '--schema-only', $server->connstr($database) ]);
    my @grants = sort grep { /^(?:GRANT|REVOKE) / } split /\n/, $dump;
    return @grants;
}

sub serves_bookings {
    my ($database) = @_;
    my $session = session($server, $database);
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    is(run($session, q{SET ROLE booker; SELECT reservation, node FROM nodegroup.reserve('{"hosts": "n3", "duration": "1 day"}'); RESET ROLE}),
        '8|n3', '  a booker books');
    like(error_of($session, q{SELECT nodegroup.reserve('{"hosts": "n5", "start": "2100-01-01", "duration": "1 hour"}')}),
        qr/\AERROR: /, '  but not in a rack that 0.1.0 gave away');
    like(error_of($session, q{UPDATE nodegroup.allocations SET share = 'cpus=4' WHERE node = 'n1'}),
        qr/\AERROR: .* has no room/, '  the guard holds');
    is(run($session, q{INSERT INTO hosts VALUES ('added', 1); SELECT node FROM nodegroup.pick('{"hosts": "added"}')}),
        'added', '  the source is mirrored');
    is(run($session, q{SELECT nodegroup.finish_job('dag', 'first'); SELECT job FROM nodegroup.schedule()}),
        "\nsecond", '  the workflow goes on');
    run($session, q{UPDATE nodegroup.nodes SET capacity = 'cpus=9' WHERE name = 'n7'});
    is(run($session, q{SET ROLE viewer; SELECT capacity, lower_inf(during) FROM nodegroup.node_history WHERE node = 'n7' ORDER BY during;
                       SELECT nodegroup.capacity_at(nodegroup.capacity('name = ''n7''', '(,)', 'total'), '2001-01-01'); RESET ROLE}),
        "cpus=4|t\ncpus=9|f\ncpus=4,nodes=1", '  a node keeps its past, which reaches back before the update');
    is(run($session, q{SET ROLE booker; SELECT actor, action FROM nodegroup.events WHERE reservation = 8; RESET ROLE;
                       SELECT action, nodes FROM nodegroup.poll_events('c') WHERE reservation = 8}),
        "booker|reserve\nstart|{n3}", '  the booking has its event and its start');
    run($session, q{SELECT nodegroup.transfer(8, 'heir')});
    is(run($session, q{SELECT owner FROM nodegroup.calendar('(,)') WHERE reservation = 8 ORDER BY starts}),
        "booker\nheir", '  past use stays with its owner');
    is(run($session, 'SELECT nodegroup.verify_index()'), '', '  the index is right');
}

my (%query, %rows, %objects);
for my $database (qw(narrow wide)) {
    $server->safe_psql($database, "$grants $dependents $additions");
    $query{$database} = query_for_rows($database);
    $rows{$database} = $server->safe_psql($database, $query{$database});
    $server->command_ok([ 'pg_dump', '-f', "$folder/$database.sql", $database ], "a plain dump of $database 0.1.0");
    $server->command_ok([ 'pg_dump', '-Fd', '-j2', '-f', "$folder/$database", $database ], 'and a parallel one');

    $server->safe_psql('postgres', "CREATE DATABASE new_$database");
    $server->safe_psql("new_$database", 'CREATE EXTENSION nodegroup;' . ($database eq 'wide' ? $columns . empty_load(qw(nodes reservations)) : '') . <<"SQL");
CREATE TABLE hosts (name text PRIMARY KEY, cpus integer);
SELECT nodegroup.attach('hosts', '{"name": "name", "capacity": {"cpus": "cpus"}}');
$grants $dependents $additions
SQL
    $objects{$database} = objects_of("new_$database");
}
my %filled = map { (split /[|]/)[0] => 1 } split /\n/, $rows{wide};
is(scalar keys %filled, scalar(() = $query{wide} =~ /^SELECT/gm), 'every table has rows');

# Before the update.
my $waiting = session($server, 'wide');
run($waiting, '\set VERBOSITY verbose');
my $outdated = qr/\AERROR:  55000: .* at version 0\.1\.0, .* at version 0\.2\.0\nHINT: .*ALTER EXTENSION nodegroup UPDATE.*reconnect/;
like(error_of($waiting, $_), $outdated, "outdated: $_")
  for 'SELECT nodegroup.pick(1)', q{SELECT nodegroup.reserve('{"duration": "1 hour"}')}, 'SELECT nodegroup.release(2)',
  q{SELECT nodegroup.extend(3, '2100-02-01')}, 'SELECT nodegroup.repair(3)', 'SELECT nodegroup.schedule()',
  q{SELECT nodegroup.explain('{}')}, q{SELECT nodegroup.register_node('n20')}, q{SELECT nodegroup.refresh('hosts')},
  q{SELECT nodegroup.report_load('n1', '{}')}, q{INSERT INTO nodegroup.jobs (dag, name, id) VALUES ('dag', 'third', 3)},
  'DELETE FROM nodegroup.allocations';

$server->safe_psql('postgres', 'CREATE DATABASE dropped TEMPLATE narrow');
is($server->psql('dropped', 'DROP EXTENSION nodegroup CASCADE'), 0, 'the old version can be dropped');

my $update = 'ALTER EXTENSION nodegroup UPDATE';

$server->safe_psql('postgres', 'CREATE DATABASE written TEMPLATE narrow');
is(($server->psql('written', q{INSERT INTO hosts VALUES ('late', 4); DELETE FROM hosts WHERE name = 'attached'}))[2],
    '', 'an attached table takes writes before the update');
$server->safe_psql('written', q{
    CREATE TABLE shelf (name text);
    CREATE VIEW spares AS TABLE shelf;
    INSERT INTO nodegroup.attachments VALUES ('spares', '{"name": "name"}')});
$server->safe_psql('written', $update);
is($server->safe_psql('written', q{
        SELECT nodegroup.refresh('spares');
        SELECT source, follows FROM nodegroup.attachments ORDER BY source::text;
        SELECT nodegroup.attach('spares', '{"name": "name"}') IS NULL;
        INSERT INTO shelf VALUES ('spare');
        SELECT name FROM nodegroup.nodes WHERE name = 'spare'}),
    "0\nbroken|t\nhosts|t\nspares|f\nf\nspare", '  a view follows once it is attached again');
is($server->safe_psql('written', q{SELECT name, capacity FROM nodegroup.nodes WHERE name IN ('late', 'attached')}),
    'late|cpus=4', '  and the update mirrors them');

like(error_of($waiting, "BEGIN; GRANT CREATE ON SCHEMA nodegroup TO booker; $update; ROLLBACK"),
    qr/not controlled by superusers alone.*HINT:  Move/s, 'the update refuses a schema that others create in');
run($waiting, "BEGIN; SET LOCAL client_min_messages = error; $update; SELECT nodegroup.pick(1); ROLLBACK");
like(error_of($waiting, 'SELECT nodegroup.pick(1)'), $outdated, 'an update that is rolled back leaves the library refusing');

# A function that gains an argument must be dropped, which the site's objects on it forbid.
run($waiting, <<'SQL');
CREATE FUNCTION site.fail(job text) RETURNS void BEGIN ATOMIC SELECT nodegroup.finish_job('dag', job, false); END;
CREATE VIEW site.finishing AS SELECT 1 AS one FROM nodegroup.finish_job('dag', 'first');
SQL
my $objects_before = objects_of('wide');
like(error_of($waiting, $update), qr/\AERROR:  2BP01: .*finish_job.*function site\.fail\(text\), view site\.finishing/,
    "the update stops at the site's objects on finish_job, and names them");
same_text(objects_of('wide'), $objects_before, 'and has changed nothing');
run($waiting, 'DROP FUNCTION site.fail; DROP VIEW site.finishing');

# The nodes' sequence is replaced too, by one with what the site has set and granted.
$server->safe_psql('postgres', 'CREATE DATABASE numbered TEMPLATE narrow');
$server->safe_psql('numbered', <<'SQL');
ALTER SEQUENCE nodegroup.nodes_id_seq RESTART 5000 INCREMENT 10;
GRANT USAGE ON nodegroup.nodes_id_seq TO former;
GRANT SELECT ON nodegroup.nodes_id_seq TO viewer WITH GRANT OPTION;
CREATE VIEW site.position AS SELECT last_value FROM nodegroup.nodes_id_seq;
SQL
like(($server->psql('numbered', $update))[2], qr/nodes_id_seq must be replaced.*DETAIL:  view site\."position" .*HINT:  Save/s,
    "the update stops at the site's objects on the nodes' sequence, and names them");
my @sequence_grants = grep { /nodes_id_seq TO (former|viewer)/ } dumped_grants('numbered');
is($server->safe_psql('numbered', <<"SQL"), "5000\n5010\n0", 'without them it keeps the numbering');
DROP VIEW site.position;
$update;
INSERT INTO nodegroup.nodes (name) VALUES ('numbered'), ('next') RETURNING id;
SELECT count(*) FROM pg_default_acl;
SQL
is_deeply([ sort grep { /nodes_id_seq TO (former|viewer)/ } dumped_grants('numbered') ], [ sort @sequence_grants[ 0, 1 ] ],
    '  and a dump has the grants on it');

# The update. It also carries the privileges over to the new finish_job.
$server->safe_psql($_, 'REVOKE ALL ON FUNCTION nodegroup.finish_job FROM PUBLIC; GRANT ALL ON FUNCTION nodegroup.finish_job TO admin')
  for qw(wide new_wide);
my @grants_before = dumped_grants('wide');
$server->safe_psql('wide', $update);
same_text($server->safe_psql('wide', $query{wide}), $rows{wide}, 'the update keeps every row');
same_text(objects_of('wide'), objects_of('new_wide'), 'and leaves the objects of a new installation');
is($server->safe_psql('wide', q{SELECT string_agg(name, ' ' ORDER BY name) FROM nodegroup.site_additions WHERE NOT missing}),
    'asset_tag cost_center enabled enabled not_secret own short_name sites_own', "and records the site's additions, and none of ours");
is($server->safe_psql('wide', q{SELECT num_nonnulls(to_regclass('nodegroup._node_changes_by_xid'),
                                                    to_regclass('nodegroup._metric_changes_by_xid'))}),
    0, "and lacks the indexes without which 0.1.0's library neither picks nor books");
my @grants_after = dumped_grants('wide');
same_text(join("\n", @grants_after), join("\n", dumped_grants('new_wide')), 'a dump has the same grants as a new one');
my %kept = map { $_ => 1 } @grants_after;
is(join("\n", grep { !$kept{s/(finish_job.*)\)/$1, reservation bigint, exit_status integer)/r =~ s/\(request text/(request_text text/r} } @grants_before), '', 'and all that it had before');
is(run($waiting, q{SELECT node FROM nodegroup.pick('{"hosts": "n3"}')}), 'n3', 'a session that was refused is served');
serves_bookings('wide');

# A site's column stands where a new installation has past_owner or turnaround.
create_old('behind', $columns . "ALTER TABLE nodegroup.allocations ADD COLUMN grace interval DEFAULT '9 days'");
$server->safe_psql('behind', $update);
is($server->safe_psql('behind', <<'SQL'), "1\ncleaning\n1\nidle\nann|9 days\nbob|9 days", "the later columns work behind the site's own");
INSERT INTO nodegroup.nodes (name, turnaround) VALUES ('wiped', '1 hour');
SELECT reservation AS id FROM nodegroup.reserve('{"hosts": "wiped", "duration": "1 day"}', owner => 'ann') \gset
SELECT count(*) FROM nodegroup.transfer(:id, 'bob');
SELECT FROM nodegroup.release(:id);
SELECT state FROM nodegroup.node_status WHERE node = 'wiped';
SELECT nodegroup.node_ready('wiped');
SELECT state FROM nodegroup.node_status WHERE node = 'wiped';
SELECT coalesce(past_owner, 'bob'), grace FROM nodegroup.allocations WHERE reservation = :id ORDER BY during;
SQL

# The dumps. Added columns must be there before the rows, and an admin is granted its level again, as the manual says.
for my $old (qw(narrow wide)) {
    for my $way (qw(plain parallel)) {
        my $database = "${way}_$old";
        my @restore = ('pg_restore', '--exit-on-error', '-j4', '--dbname', $database, "$folder/$old");

        $server->safe_psql('postgres', "CREATE DATABASE $database");
        if ($way eq 'plain') {
            $server->safe_psql($database, "CREATE EXTENSION nodegroup; $columns") if $old eq 'wide';
            my (undef, $errors) = run_command([ 'psql', '-Xq', '-f', "$folder/$old.sql", $server->connstr($database) ]);
            is(join('', grep { /ERROR/ && !/schema "nodegroup" already exists/ } split /^/, $errors), '', "a plain restore of $old");
        } elsif ($old eq 'wide') {
            $server->command_ok([ @restore, '--section=pre-data' ], 'the schema of wide');
            $server->safe_psql($database, $columns);
            $server->command_ok([ @restore, '--section=data', '--section=post-data' ], 'and the rest, in parallel');
        } else {
            $server->command_ok(\@restore, 'a parallel restore of narrow');
        }
        $server->safe_psql($database, $additions . join('', grep { /grant_access/ } split /^/, $grants));
        same_text($server->safe_psql($database, $query{$old}), $rows{$old}, '  has every row');
        $server->safe_psql($database, q{SELECT nodegroup.refresh('hosts')});
        same_text(objects_of($database), $objects{$old}, '  and the objects of a new installation');
        serves_bookings($database);
    }
}

$server->safe_psql('postgres', 'CREATE DATABASE migrated');
$server->safe_psql('migrated', slurp_file("$folder/narrow.sql"));
is($server->safe_psql('migrated', q{
        DROP TABLE hosts;
        CREATE TABLE hosts AS SELECT 'new' AS name;
        SELECT nodegroup.attach('hosts', '{"name": "name"}') IS NOT NULL;
        SELECT name FROM nodegroup.nodes WHERE name IN ('attached', 'new')}),
    "t\nnew", 'a source that is made again after such a restore takes over its nodes');

done_testing();
