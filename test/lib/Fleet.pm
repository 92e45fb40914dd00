# Servers that have the extension and plain.sql, and sessions that stay open on them.
package Fleet;
use strict;
use warnings;
use Carp;
use Exporter qw(import);
use File::Basename qw(dirname);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

our @EXPORT = qw(fleet_server fleet_standby fill_database session send_sql run error_of await_waiter
  agrees run_scripts empty_load fill_every_table works_as_before);

my $plain = slurp_file(dirname(__FILE__) . '/plain.sql');

sub fill_database {
    my ($server, $database, $nodes, $columns) = @_;
    $server->safe_psql($database, "CREATE EXTENSION nodegroup; $columns;" . empty_load('nodes')) if $columns;
    $server->safe_psql($database, "$plain SELECT plain.add_nodes(1, $nodes)");
}

# Options: nodes, conf (lines of postgresql.conf), columns (SQL that adds some to nodes),
# and new and init (arguments for those methods).
sub fleet_server {
    my ($name, %options) = @_;
    my $server = PostgreSQL::Test::Cluster->new($name, @{ $options{new} // [] });
    $server->init(@{ $options{init} // [] });
    $server->append_conf('postgresql.conf', $_)
      for 'max_prepared_transactions = 20', 'max_connections = 30', 'autovacuum = off',
      'log_statement = none', 'shared_buffers = 16MB', 'jit = off', @{ $options{conf} // [] };
    $server->start;
    fill_database($server, 'postgres', $options{nodes} // 12, $options{columns});
    return $server;
}

sub fleet_standby {
    my ($primary, $name) = @_;
    my $standby = PostgreSQL::Test::Cluster->new($name);
    $primary->backup($name);
    $standby->init_from_backup($primary, $name, has_streaming => 1);
    $standby->append_conf('postgresql.conf', "hot_standby_feedback = on\nmax_standby_streaming_delay = -1");
    $standby->start;
    return $standby;
}

my @sessions;

# The first argument is a server, or a connection string.
sub session {
    my ($server, $database) = @_;
    my $session = { input => '', output => '', errors => '' };
    $session->{timer} = IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default);
    $session->{psql} = IPC::Run::start(
        [ 'psql', '-XAtq', '-d', ref $server ? $server->connstr($database // 'postgres') : $server ],
        '<', \$session->{input}, '>', \$session->{output}, '2>', \$session->{errors}, $session->{timer});
    push @sessions, $session;
    return $session;
}

# Runs before the servers are stopped, which would otherwise wait for these.
END {
    local $? = 0;
    $_->{psql}->kill_kill(grace => 1) for @sessions;
}

# Sends SQL and does not wait for it. The session's next call does, and gets its output too.
sub send_sql {
    my ($session, $sql) = @_;
    $session->{timer}->start;
    $session->{input} .= "$sql\n;\n";
    $session->{psql}->pump_nb while length $session->{input};
}

sub output_and_errors {
    my ($session, $sql) = @_;
    send_sql($session, "$sql\n;\n\\echo <done>\n\\warn <done>");
    $session->{psql}->pump until 2 == grep { /<done>\n/ } @{$session}{qw(output errors)};
    my @texts = map { s/\n?<done>\n//r } @{$session}{qw(output errors)};
    @{$session}{qw(output errors)} = ('', '');
    return @texts;
}

# Returns the output. Dies of an error or a warning.
sub run {
    my ($output, $errors) = output_and_errors(@_);
    croak $errors if $errors;
    return $output;
}

# Returns the errors and warnings.
sub error_of {
    return (output_and_errors(@_))[1];
}

sub await_waiter {
    my ($server) = @_;
    $server->poll_query_until('postgres', 'SELECT count(*) > 0 FROM pg_locks WHERE NOT granted')
      or croak 'nobody waits for a lock';
}

# Checks a session's answers, or those of a new one on a server, against the tables.
sub agrees {
    my ($reader, $name, $database) = @_;
    my $sql = 'SELECT plain.mismatch(); SELECT nodegroup.verify_index()';
    local $Test::Builder::Level = $Test::Builder::Level + 1;
    my $faults = ref $reader eq 'HASH' ? run($reader, $sql) : $reader->safe_psql($database // 'postgres', $sql);
    return is($faults, '', $name);
}

# Starts pgbench on scripts given as "name@weight" => text. The result waits for it and returns
# its exit status and output.
sub run_scripts {
    my ($connection, $options, %scripts) = @_;
    my $folder = PostgreSQL::Test::Utils::tempdir;
    my ($output, $errors) = ('', '');
    append_to_file("$folder/" . s/@.*//r, $scripts{$_}) for keys %scripts;
    my $pgbench = IPC::Run::start(
        [ 'pgbench', '--no-vacuum', '--random-seed=1', @$options,
            (map { "--file=$folder/$_" } sort keys %scripts), $connection ],
        '>', \$output, '2>', \$errors);
    return sub { $pgbench->finish; return ($pgbench->full_result(0), $output . $errors) };
}

# SQL that restores no rows into these tables, which opens them after a column has been added.
sub empty_load {
    return q{SET check_function_bodies = false; SELECT set_config('search_path', '', false);}
      . join('', map { "COPY nodegroup.$_ FROM '/dev/null';" } @_)
      . 'RESET check_function_bodies; RESET search_path;';
}

# Returns what works_as_before expects.
sub fill_every_table {
    my ($server) = @_;
    $server->safe_psql('postgres', slurp_file(dirname(__FILE__) . '/everything.sql'));
    is($server->safe_psql('postgres', q{SELECT name FROM plain.contents() WHERE contents IS NULL AND name !~ '_additions|_commit_queue'}),
        '', 'every table has rows to dump');
    is($server->safe_psql('postgres', 'SELECT node FROM plain.overbooked'), 'n1', 'a shrunken node is overbooked');
    return $server->safe_psql('postgres', 'SELECT * FROM plain.contents()');
}

sub works_as_before {
    my ($server, $database, $contents) = @_;
    my $session = session($server, $database);
    local $Test::Builder::Level = $Test::Builder::Level + 1;

    is(run($session, 'SELECT * FROM plain.contents()'), $contents, '  the same rows and sequences');
    agrees($session, '  the same answers');
    my $build = run($session, 'SELECT plain.build()');
    like(error_of($session, q{SELECT nodegroup.reserve('{"hosts": "n5", "start": "2100-01-01", "duration": "1 hour"}')}) .
          error_of($session, q{UPDATE nodegroup.allocations SET share = 'cpus=4' WHERE node = 'n1'}),
        qr/\AERROR: .*ERROR: .* has no room/s, '  bookings and guards still hold');
    run($session, q{SELECT nodegroup.reserve('{"duration": "1 hour"}'); INSERT INTO hosts VALUES ('added', 1)});
    agrees($session, '  new writes are followed');
    is(run($session, q{SELECT plain.build() FROM nodegroup.pick('{"hosts": "added"}')}),
        $build || 'a build', '  in shared memory');
    is(run($session, q{UPDATE nodegroup.nodes SET properties = '{"rack": "r1"}' WHERE name = 'n10';
                       SELECT node FROM nodegroup.allocations WHERE node = 'n10' AND maintenance}),
        'n10', '  a node that joins a closed rack is closed');
}

1;
