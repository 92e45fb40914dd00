# The scheduling cycle, on an idle fleet and on a full one with a long queue.
package Bench::Queue;

use strict;
use warnings;

use Exporter 'import';

use Bench::Picks 'load_fleet';
use Bench::Timing;

our @EXPORT = qw(scheduling_cycle long_queue);

my $CYCLE = 'SELECT count(*) FROM schedule()';

sub add_jobs {
    my ($dag, $jobs, $request) = @_;
    query("SELECT add_dag('$dag')", <<~"SQL", 'SELECT FROM pick(1)');
        INSERT INTO jobs (dag, name, priority, request)
        SELECT '$dag', 'j' || i, i % 97, jsonb_build_object($request) FROM generate_series(1, $jobs) i
        SQL
}

sub expect_jobs {
    my ($state, $count) = @_;
    query("SELECT count(*) FROM jobs WHERE state = '$state'") == $count or die "Not $count jobs are $state.\n";
}

sub scheduling_cycle {
    heading('A scheduling cycle on 10000 nodes');
    my ($few, $many) = map { cycle_over($_) } 1000, 10_000;
    costs('10000 ready jobs', $many, '1000 jobs', $few, 12);
}

sub cycle_over {
    my ($jobs) = @_;
    load_fleet(10_000, idle => 'true');
    add_jobs('ready', $jobs, <<~'SQL');
        'nodes', 1 + i % 4, 'same', '["switch"]'::jsonb, 'per_node', 'cpus=' || 16 * (1 + i % 3),
        'duration', 10 + i % 50 || ' minutes'
        SQL
    my $time = once($CYCLE);
    query('SELECT count(*) FROM reservations') == $jobs or die "The cycle did not book every job.\n";
    return $time;
}

# A cycle in a session that has run one before, as a launcher's has.
sub later_cycle {
    my @changes = @_;
    return once('BEGIN', 'SELECT FROM schedule(1)', 'ROLLBACK', @changes, $CYCLE);
}

sub long_queue {
    heading('A cycle on 1200 full nodes, with 3000 unlike jobs planned');
    load_fleet(1200, idle => 'true');
    add_jobs('running', 600, q{'nodes', 2, 'duration', 60 + i * 7 % 600 || ' minutes'});
    query($CYCLE);
    expect_jobs(running => 600);
    add_jobs('queued', 3000, <<~'SQL');
        'nodes', 1 + i % 4, 'same', '["switch"]'::jsonb, 'per_node', 'cpus=' || 16 * (1 + i % 3),
        'duration', 1800 + i * 37 % 3000 * 7 || ' seconds'
        SQL
    my $first = once($CYCLE);
    expect_jobs(planned => 3000);
    query('VACUUM ANALYZE', $CYCLE);

    my $quiet = fastest_of(3, \&later_cycle);
    costs('nothing has changed', $quiet, 'planning all', $first, 0.1);
    my (undef, $before, undef, $after) =
      split /\n/, query($CYCLE, 'SELECT pg_current_wal_insert_lsn()', $CYCLE, 'SELECT pg_current_wal_insert_lsn()');
    my $kilobytes = query("SELECT round((pg_lsn '$after' - '$before') / 1000)");
    note('  its WAL', sprintf '%6d kB   (target 100%s)', $kilobytes, $kilobytes < 100 ? '' : ', MISSED');

    my @early = sort { $a->{median} <=> $b->{median} } map { later_cycle("SELECT finish_job('running', 'j$_')") } 100, 250, 400;
    costs('a job has ended early', $early[1], 'planning all', $first, 0.33);

    $quiet = fastest_of(3, \&later_cycle);
    query(<<~'SQL', 'VACUUM ANALYZE');
        INSERT INTO dags (name) SELECT 'done' || i FROM generate_series(0, 999) i;
        INSERT INTO jobs (dag, name, state)
        SELECT CASE WHEN i % 2 = 0 THEN 'queued' ELSE 'done' || i % 1000 END, 'old' || i, 'succeeded'
        FROM generate_series(1, 1000000) i
        SQL
    costs('with 1000000 finished jobs', fastest_of(3, \&later_cycle), 'without', $quiet, 1.5);
}

1;
