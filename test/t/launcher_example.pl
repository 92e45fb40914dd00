# The Python launcher, on real commands of two owners.
use strict;
use warnings;
use FindBin;
use Fleet;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes 'sleep';

my $server = fleet_server('launcher', nodes => 2);
my $admin = session($server);
my $folder = PostgreSQL::Test::Utils::tempdir();
my $patience = $PostgreSQL::Test::Utils::timeout_default;
run($admin, <<'SQL');
SET search_path = nodegroup;
CREATE ROLE runner LOGIN; CREATE ROLE ana; CREATE ROLE bo;
SELECT grant_access('runner', 'launcher'), grant_access('ana', 'booker'), grant_access('bo', 'booker');
SQL

# It logs its run, waits while its first argument names a file, and exits with its second.
append_to_file("$folder/step", <<'SH');
#!/bin/sh
echo "$OWNER $JOB ${HOSTS:-nowhere} $3" >> log
echo "${CUDA_VISIBLE_DEVICES-all}" > "$JOB.gpus"
echo $$ > "$JOB.pid"
while [ -e "$1" ]; do sleep 0.05; done
exit "$2"
SH
chmod 0755, "$folder/step" or die "Cannot make the step executable: $!\n";
append_to_file("$folder/$_", '') for qw(gate forever);

sub start_launcher {
    local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER)} = ($server->host, $server->port, 'postgres', 'runner');
    return IPC::Run::start(
        [ $ENV{PYTHON} // 'python3', "$FindBin::Bin/../../examples/launcher.py", '--interval=0.05', "$folder/spool" ],
        '2>>', "$folder/errors", init => sub { chdir $folder or die "Cannot enter $folder: $!\n" });
}

sub eventually {
    my ($what, $holds) = @_;
    my $end = time + $patience;
    sleep 0.05 while !$holds->() && time < $end;
    return ok($holds->(), $what);
}

sub log_lines { -e "$folder/log" ? sort(split /\n/, slurp_file("$folder/log")) : () }    ## no critic
sub states { run($admin, q{SELECT string_agg(job || '=' || state, ' ' ORDER BY job) FROM job_status}) }
sub pid_of { -s "$folder/$_[0].pid" ? 0 + slurp_file("$folder/$_[0].pid") : 0 }
sub is_alive { (eval { slurp_file("/proc/$_[0]/stat") } // '') =~ /\) [^Z]/ }

run($admin, <<'SQL');
SET ROLE ana;
SELECT import_dag('a', $$
JOB first s
JOB second s
PARENT first CHILD second
VARS first wait="gate" say="'it''s `id`; x'"
VARS second wait="none" say="done"
$$, jsonb_build_object('s', E'executable = step\narguments = "$(wait) 0 $(say)"\nrequest_cpus = 1\nqueue'));
SET ROLE bo;
SELECT import_dag('b', E'JOB flaky s\nRETRY flaky 1\nJOB after s\nPARENT flaky CHILD after',
                  jsonb_build_object('s', E'executable = step\narguments = gate 1 try$(RETRY)\nuniverse = local\nqueue'));
RESET ROLE;
SQL

my $launcher = start_launcher();
eventually('both owners have a command running', sub { pid_of('first') && pid_of('flaky') });
$launcher->signal('KILL');
$launcher->finish;

$launcher = start_launcher();
run($admin, q{SELECT add_dag('c', owner => 'cy'), add_job('c', 'empty')});
eventually('a new launcher goes on', sub { states() =~ /empty=succeeded/ });
is(scalar(my @lines = log_lines()), 2, 'and starts nothing twice');
$launcher->signal('KILL');
$launcher->finish;

unlink "$folder/gate";
eventually('commands end while there is no launcher', sub { !is_alive(pid_of('first')) && !is_alive(pid_of('flaky')) });
$launcher = start_launcher();
eventually('the next one reports them, and runs the rest',
    sub { states() eq 'after=blocked empty=succeeded first=succeeded flaky=failed second=succeeded' });
is_deeply([ log_lines() ],
    [ q{ana first n1 it's `id`; x}, 'ana second n1 done', 'bo flaky nowhere try0', 'bo flaky nowhere try1' ],
    'each attempt ran once, with its arguments as text');

run($admin, <<'SQL');
DELETE FROM dags;
SELECT add_dag('d'), add_job('d', 'cancelled', labels => '{"executable": "step", "arguments": "forever 0"}'),
       add_job('d', 'late', 0, '{"duration": "1 second"}', labels => '{"executable": "step", "arguments": "forever 0"}'),
       add_job('d', 'missing', labels => '{"executable": "no such program"}'),
       add_job('d', 'nowhere', labels => '{"executable": "step", "directory": "no such folder"}');
SQL
eventually('a command runs until it is stopped', sub { pid_of('cancelled') });
run($admin, q{SELECT cancel_job('d', 'cancelled')});
eventually('cancelling kills it', sub { !is_alive(pid_of('cancelled')) });
eventually('an overdue job fails, and so do those that cannot start',
    sub { states() eq 'cancelled=cancelled late=failed missing=failed nowhere=failed' });
eventually('the spool is left empty', sub { !(() = glob "$folder/spool/runs/*") });
is(run($admin, q{SELECT count(*) FROM allocations WHERE upper(during) > now()}), 0, 'and no node booked');

run($admin, <<'SQL');
DELETE FROM dags;
SELECT set_devices('gpus', 'n1', '[{"name": "x"}, {"name": "y"}]');
SELECT add_dag('e', owner => 'ana'),
       add_job('e', 'train', 0, '{"per_node": "gpus=2"}', labels => '{"executable": "step", "arguments": "forever 0"}');
SQL
eventually('a job with devices starts', sub { pid_of('train') });
is(slurp_file("$folder/train.gpus"), "x,y\n", 'and is told its GPUs');
is(slurp_file("$folder/cancelled.gpus"), "\n", 'while one that booked none was told so');
run($admin, q{INSERT INTO limits (name, at_once) VALUES ('lowered', '{"gpus": 1}')});

# The second of these starts only after a whole round has seen the limit.
run($admin, q{SELECT add_job('e', 'one'), add_job('e', 'two', parents => '{one}')});
eventually('a lowered limit leaves it running', sub { states() eq 'one=succeeded train=running two=succeeded' });
ok(is_alive(pid_of('train')), 'and it is not killed');
run($admin, q{UPDATE devices SET available = false WHERE name = 'x'});
eventually('a lost GPU does', sub { states() =~ /train=failed/ && !is_alive(pid_of('train')) });
$launcher->kill_kill;

done_testing();
