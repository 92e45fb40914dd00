# The deployment loop, run by a launcher.
use strict;
use warnings;
use FindBin;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;

my $server = fleet_server('deploy', nodes => 4, conf => ['nodegroup.notify = on']);
my $admin = session($server);
run($admin, q{SET search_path = nodegroup; CREATE ROLE imager LOGIN; SELECT grant_access('imager', 'launcher')});

my ($output, $errors) = ('', '');
sub start_loop {
    my ($program) = @_;
    local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($server->host, $server->port, 'postgres', 'imager');
    return IPC::Run::start([ $ENV{PYTHON}, "$FindBin::Bin/../../examples/deploy.py", 'imaging', $^X, '-e', $program ],
        '>', \$output, '2>', \$errors, IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
}

sub next_lines {
    my ($loop, $count) = @_;
    $loop->pump until $output =~ tr/\n// >= $count;
    return substr $output, 0, length $output, '';
}

run($admin, q{SELECT reserve('{"nodes": 2, "duration": "1 hour", "labels": {"image": "$(id); x"}}', owner => 'ana')});
start_loop('exit 1')->finish;
is($errors, "The start of reservation 1 has failed.\n", 'a command that fails stops the loop');

run($admin, q{SELECT grant_access('imager', 'booker')});
start_loop('exit 0')->finish;
like($errors, qr/\Apermission denied for function poll_events\n\z/, 'a level that is too low gets one line');
run($admin, q{SELECT grant_access('imager', 'launcher')});

my $loop = start_loop('print "@ARGV $ENV{OWNER} $ENV{LABELS}\n"');
is(next_lines($loop, 1), qq{start 1 n1 n2 ana {"image": "\$(id); x"}\n}, 'the next run repeats it, and labels stay text');

run($admin, <<'SQL');
SELECT maintenance('n4', tstzrange(now(), NULL));
SELECT reserve(jsonb_build_object('hosts', 'n3', 'start', now() + '1 second', 'duration', '100 ms'), owner => 'bo');
SQL
is(next_lines($loop, 2), "start 3 n3 bo {}\nend 3 n3 bo {}\n", 'the clock brings a start and an end, and maintenance neither');
run($admin, q{SELECT release(1), reserve('{"hosts": "n1", "duration": "1 hour"}', owner => 'cy')});
like(next_lines($loop, 2), qr/\Aend 1 n1 n2 ana .*\nstart 4 n1 cy \{\}\n\z/, 'a released node ends before it starts again');
$loop->kill_kill;

my $listener = session($server);
run($listener, 'LISTEN nodegroup');
sub is_notified_by {
    my ($sql) = @_;
    run($admin, $sql);
    return run($listener, 'SELECT') =~ /notification "nodegroup"/ ? 1 : 0;
}
is(is_notified_by('BEGIN; SELECT release(4); ROLLBACK'), 0, 'a rollback notifies nobody');
is(is_notified_by(q{SELECT set_available('n2', false)}), 1, 'a commit does');
is(is_notified_by(q{SET nodegroup.notify = off; BEGIN; SELECT release(4); PREPARE TRANSACTION 'p'; COMMIT PREPARED 'p'}),
    0, 'unless the setting is off, which allows prepared transactions');

done_testing();
